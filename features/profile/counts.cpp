// Turns a finished program's counters into features. features/ir/manifest.cpp writes their meaning.
#include "features/profile/counts.hpp"

#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "roofline/parse.hpp"

namespace roofline::profile {
namespace {

using nlohmann::json;

/// The counters of each module, summed over threads.
std::map<abi::Offset, std::vector<std::uint64_t>> sum_counters(const Mapping& mapping) {
  std::map<abi::Offset, std::vector<std::uint64_t>> sums;
  std::set<abi::Offset> seen;
  for (const abi::Slot& slot : mapping.used_slots()) {
    for (abi::Offset offset = slot.first_counters; offset != 0 && seen.insert(offset).second;) {
      const abi::Counters& block = mapping.view<abi::Counters>(offset).front();
      const auto values = mapping.view<std::uint64_t>(
          offset + sizeof(abi::Counters),
          mapping.view<abi::ModuleRecord>(block.record).front().counter_count);
      std::vector<std::uint64_t>& sum = sums[block.record];
      sum.resize(values.size());
      for (std::size_t i = 0; i < values.size(); ++i) {
        sum[i] += values[i];
      }
      offset = block.next;
    }
  }
  return sums;
}

json read_manifest(const Mapping& mapping, abi::Offset record) {
  const auto text =
      mapping.view<char>(record + sizeof(abi::ModuleRecord),
                         mapping.view<abi::ModuleRecord>(record).front().manifest_bytes);
  return json::parse(text.begin(), text.end());
}

OpKind op_kind(const json& entry) {
  OpKind kind{.dtype = parse<DType>(entry.at("dtype").get<std::string>(), "dtype"),
              .op = parse<Op>(entry.at("op").get<std::string>(), "op"),
              .width_bits = entry.at("width_bits")};
  if (entry.contains("accumulator")) {
    kind.accumulator = parse<DType>(entry.at("accumulator").get<std::string>(), "dtype");
  }
  return kind;
}

void add_entry(Workload& work, const json& entry, double steps,
               const std::set<std::string>& counted_symbols) {
  const std::string kind = entry.at("kind");
  const double amount = steps * entry.at("each").get<double>();
  if (kind == "operation") {
    work.operations[op_kind(entry)] += amount;
  } else if (kind == "read") {
    work.bytes[Level::l1].read += amount;
  } else if (kind == "written") {
    work.bytes[Level::l1].written += amount;
  } else if (kind == "math") {
    work.math_calls[entry.at("name")] += amount;
  } else if (kind == "uncounted") {
    work.uncounted_instructions[entry.at("name")] += amount;
  } else if (!counted_symbols.contains(entry.at("symbol"))) {
    work.uncounted_calls[entry.at("name")] += amount;
  }
}

std::map<KernelId, Kernel> read_modules(const Mapping& mapping) {
  std::vector<std::pair<json, std::vector<std::uint64_t>>> modules;
  std::set<std::string> counted_symbols;
  for (auto& [record, counters] : sum_counters(mapping)) {
    modules.emplace_back(read_manifest(mapping, record), std::move(counters));
    for (const json& symbol : modules.back().first.at("definitions")) {
      counted_symbols.insert(symbol.get<std::string>());
    }
  }
  std::map<KernelId, Kernel> kernels;
  for (const auto& [manifest, counters] : modules) {
    for (const json& place : manifest.at("kernels")) {
      kernels.try_emplace(place.at("id"), Kernel{.name = place.at("name"),
                                                 .file = place.at("file"),
                                                 .line = place.at("line"),
                                                 .is_loop = place.at("is_loop"),
                                                 .work = {.bytes = {{Level::l1, {}}}}});
    }
    for (std::size_t i = 0; i < counters.size(); ++i) {
      if (counters[i] == 0) {
        continue;
      }
      for (const json& entry : manifest.at("counters").at(i)) {
        add_entry(kernels[entry.at("kernel")].work, entry, static_cast<double>(counters[i]),
                  counted_symbols);
      }
    }
  }
  return kernels;
}

}  // namespace

std::map<KernelId, Kernel> read_counts(const Mapping& mapping) {
  try {
    return read_modules(mapping);
  } catch (const json::exception& error) {
    throw Error(
        fmt::format("the program overwrote the description of its counters ({})", error.what()));
  }
}

}  // namespace roofline::profile
