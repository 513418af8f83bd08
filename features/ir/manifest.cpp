// Collects what a module's counters mean. features/profile/counts.cpp reads this format.
#include "features/ir/manifest.hpp"

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/xxhash.h>

#include "features/ir/source_loops.hpp"
#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

std::string as_text(StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

json::Object to_json(const Item& item) {
  switch (item.kind) {
    case Item::Kind::operation: {
      json::Object object{{"kind", "operation"},
                          {"dtype", std::string(name(item.operation.dtype))},
                          {"op", std::string(name(item.operation.op))},
                          {"width_bits", item.operation.width_bits}};
      if (item.operation.accumulator) {
        object["accumulator"] = std::string(name(*item.operation.accumulator));
      }
      return object;
    }
    case Item::Kind::bytes_read:
      return json::Object{{"kind", "read"}};
    case Item::Kind::bytes_written:
      return json::Object{{"kind", "written"}};
    case Item::Kind::math_call:
      return json::Object{{"kind", "math"}, {"name", as_text(item.name)}};
    case Item::Kind::call:
      return json::Object{{"kind", "call"},
                          {"name", as_text(source_name(item.name))},
                          {"symbol", as_text(item.name)}};
    case Item::Kind::uncounted:
      break;
  }
  return json::Object{{"kind", "uncounted"}, {"name", as_text(item.name)}};
}

}  // namespace

KernelId Manifest::add_kernel(const KernelPlace& place) {
  const std::string identity = formatv("{0}\n{1}\n{2}:{3}:{4}", place.name, place.file, place.line,
                                       place.column, place.is_loop);
  // The top bit is clear, since JSON numbers here are signed.
  const KernelId id = (xxh3_64bits(identity) >> 1U) & abi::kIdMask;
  if (known_.insert(id).second) {
    kernels_.push_back(json::Object{{"id", static_cast<std::int64_t>(id)},
                                    {"name", as_text(place.name)},
                                    {"file", as_text(place.file)},
                                    {"line", place.line},
                                    {"is_loop", place.is_loop}});
  }
  return id;
}

unsigned Manifest::add_counter(const CounterMeaning& meaning) {
  json::Array entries;
  for (const auto& [key, each] : meaning) {
    json::Object entry = to_json(key.second);
    entry["kernel"] = static_cast<std::int64_t>(key.first);
    entry["each"] = each;
    entries.push_back(std::move(entry));
  }
  counters_.push_back(std::move(entries));
  return counters_.size() - 1;
}

void Manifest::add_definition(StringRef symbol) {
  definitions_.push_back(as_text(symbol));
}

std::string Manifest::text() const {
  return formatv("{0}", json::Value(json::Object{{"kernels", json::Array(kernels_)},
                                                 {"counters", json::Array(counters_)},
                                                 {"definitions", json::Array(definitions_)}}));
}

}  // namespace roofline::ir
