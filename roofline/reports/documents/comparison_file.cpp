// Writes the `roofline-diff` format.
#include "roofline/formats/json.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/reports/comparison_report.hpp"
#include "roofline/reports/documents/documents.hpp"

namespace roofline {

std::string to_json(const Comparison& comparison) {
  const auto place_of = [](const Kernel* kernel) {
    return kernel != nullptr ? Json{{"name", kernel->name},
                                    {"file", kernel->file},
                                    {"line", kernel->line},
                                    {"origins", origins_to_json(*kernel)}}
                             : Json();
  };
  Json rows = Json::array();
  for (const Difference& own : comparison.differences) {
    rows.push_back({{"label", own.label},
                    {"device", own.device.empty() ? Json() : Json(own.device)},
                    {"quantity", own.quantity},
                    {"verdict", name(own.verdict)},
                    {"looks_slower", own.looks_slower},
                    {"old_seconds", or_null(own.old_seconds)},
                    {"new_seconds", or_null(own.new_seconds)},
                    {"ratio", own.ratio ? Json(own.ratio->value) : Json()},
                    {"ratio_low", own.ratio ? Json(own.ratio->low) : Json()},
                    {"ratio_high", own.ratio ? Json(own.ratio->high) : Json()},
                    {"work_ratio", or_null(own.work_ratio)},
                    {"machine_ratio", or_null(own.machine_ratio)},
                    {"old", place_of(own.before)},
                    {"new", place_of(own.after)}});
  }
  const Caveats caveats = caveats_of(comparison);
  return to_text({{"format", "roofline-diff"},
                  {"version", 1},
                  {"tolerance", comparison.tolerance},
                  {"partial", caveats.partial.has_value()},
                  {"partial_reason", or_null(caveats.partial)},
                  {"warnings", caveats.warnings},
                  {"summary", summary_of(comparison)},
                  {"rows", std::move(rows)}});
}

}  // namespace roofline
