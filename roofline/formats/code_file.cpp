// Writes and reads the keys of a result's kernel that describe its code.
#include "roofline/formats/code_file.hpp"

#include <algorithm>

#include "roofline/formats/fields.hpp"
#include "roofline/model/limits.hpp"

namespace roofline {
namespace {

/// Sampled shares have no more digits than these, and further ones would only fill the file.
double rounded_share(double share) {
  constexpr double kSteps = 1e6;
  return std::min(1.0, std::round(share * kSteps) / kSteps);
}

Json code_entry(int line, double share, const CodeText& text) {
  Json json = {{"line", line > 0 ? Json(line) : Json()},
               {"share", rounded_share(share)},
               {"text", text.safe}};
  if (!text.whole.empty()) {
    json["whole_text"] = text.whole;
  }
  return json;
}

Json hot_loop_to_json(const HotLoop& loop) {
  Json json = {{"language", name(loop.language)},    {"is_loop", loop.is_loop},
               {"share", rounded_share(loop.share)}, {"samples", loop.samples},
               {"trips", or_null(loop.trips)},       {"left_out", loop.left_out}};
  Json& list = json["instructions"] = Json::array();
  for (const ListedInstruction& own : loop.instructions) {
    list.push_back(code_entry(own.line, own.share, own.text));
    list.back()["label"] = own.label;
  }
  return json;
}

double share_field(const Json& json) {
  const auto share = field<double>(json, "share");
  return share <= 1 ? share : throw Error(fmt::format("'share' must be at most 1, not {}", share));
}

CodeText code_text_of(const Json& json) {
  return {field_or<std::string>(json, "text"), field_or<std::string>(json, "whole_text")};
}

template <class Read>
auto code_list_at(const Json& json, const char* key, const Read& read) {
  std::vector<std::invoke_result_t<Read, const Json&>> list;
  for_each_entry(json, key, [&](const Json& entry) {
    limits::kCodeEntries.check(list.size() + 1);
    list.push_back(read(entry));
  });
  return list;
}

HotLoop read_hot_loop(const Json& json) {
  return {.language = field<CodeLanguage>(json, "language"),
          .is_loop = field_or<bool>(json, "is_loop", true),
          .share = share_field(json),
          .samples = field_or<double>(json, "samples"),
          .trips = optional_field<double>(json, "trips"),
          .left_out = field_or<std::uint32_t>(json, "left_out"),
          .instructions = code_list_at(json, "instructions", [](const Json& entry) {
            return ListedInstruction{field_or<std::string>(entry, "label"), code_text_of(entry),
                                     field_or<int>(entry, "line"), share_field(entry)};
          })};
}

Stride read_stride(const Json& json) {
  Stride stride{.access_bytes = positive_field<int>(json, "access_bytes"),
                .is_store = field_or<bool>(json, "is_store"),
                .share = share_field(json)};
  if (const auto bytes = json.find("bytes"); bytes != json.end() && !bytes->is_null()) {
    // It is the only number of a result that may be negative.
    const bool is_backwards = bytes->is_number() && bytes->get<double>() < 0;
    stride.bytes = is_backwards ? -convert<std::int64_t>(-bytes->get<double>(), "bytes")
                                : convert<std::int64_t>(*bytes, "bytes");
  }
  return stride;
}

}  // namespace

void put_code(Json& json, const Kernel& kernel) {
  for (const SourceLine& own : kernel.by_line.lines) {
    json["lines"].push_back(code_entry(own.line, own.share, own.text));
    json["line_samples"] = kernel.by_line.samples;
  }
  for (const Stride& own : kernel.strides) {
    json["strides"].push_back({{"bytes", or_null(own.bytes)},
                               {"access_bytes", own.access_bytes},
                               {"is_store", own.is_store},
                               {"share", rounded_share(own.share)}});
  }
  if (kernel.work.hot_loop) {
    json["hot_loop"] = hot_loop_to_json(*kernel.work.hot_loop);
  }
}

void read_code(const Json& json, Kernel& kernel) {
  int last = 0;
  kernel.by_line.lines = code_list_at(json, "lines", [&](const Json& entry) {
    const int line = positive_field<int>(entry, "line");
    if (line <= std::exchange(last, line)) {
      throw Error("'line' must be larger than in the entry before");
    }
    return SourceLine{line, share_field(entry), code_text_of(entry)};
  });
  kernel.by_line.samples = field_or<double>(json, "line_samples");
  kernel.strides = code_list_at(json, "strides", read_stride);
  if (const Json& loop = object_at(json, "hot_loop"); !loop.empty()) {
    kernel.work.hot_loop = std::make_shared<HotLoop>(read_hot_loop(loop));
  }
}

}  // namespace roofline
