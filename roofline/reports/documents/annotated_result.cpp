// Adds the sentences of the text report to a `roofline-result`.
#include "roofline/formats/result_file.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/limiter_text.hpp"
#include "roofline/reports/sections.hpp"
#include "roofline/text/parse.hpp"

#include <algorithm>

namespace roofline {
namespace {

Json notes_to_json(const Kernel& kernel, const Placement& placement, const Program& program) {
  Json notes = Json::array();
  if (const std::string sentence = limiter_sentence(kernel, placement); !sentence.empty()) {
    notes.push_back({{"kind", "limiter"}, {"text", sentence}});
  }
  for (const KernelNote& note : notes_on(kernel, placement, program)) {
    notes.push_back({{"kind", note.is_caveat ? "caveat" : "remark"}, {"text", note.text}});
  }
  return notes;
}

void put_notes(Json& json, const Result& device) {
  for (std::size_t i = 0; const auto& [kernel, placement] : device.kernels) {
    json["kernels"][i++]["notes"] = notes_to_json(kernel, placement, device.program);
  }
  for (std::size_t i = 0; const auto& [region, placement] : device.regions) {
    json["regions"][i++]["notes"] = seconds_per_call(region)
                                        ? notes_to_json(region.whole, placement, device.program)
                                        : Json::array();
  }
}

/// The rows that have those marks, each as its place in the file.
Json marked_rows(const Listing& listing, const std::string& marks) {
  const std::vector<std::string> wanted = split(marks, ", ");
  Json rows = Json::array();
  for (std::size_t device = 0; device < listing.size(); ++device) {
    for (const Listed& row : listing[device].rows) {
      if (!row.mark.empty() && std::ranges::count(wanted, row.mark) > 0) {
        rows.push_back({{"name", row.kernel.name}, {"device", device}, {"index", row.index}});
      }
    }
  }
  return rows;
}

Json summary_to_json(const Result& result) {
  Json summary = {{"lines", heading_of(result)}, {"advice", Json::array()}};
  if (const std::string fit = fit_of(result); !fit.empty()) {
    summary["lines"].push_back(fit);
  }
  const Listing listing = listing_of(result);
  for (const RankedStep& own : ranked_steps(listing)) {
    summary["advice"].push_back({{"change", name(own.step.change)},
                                 {"text", describe(own.step)},
                                 {"saving", own.saving.empty() ? Json() : Json(own.saving)},
                                 {"kernels", marked_rows(listing, own.marks)}});
  }
  return summary;
}

}  // namespace

std::string to_json(const Result& result) {
  Json json = result_to_json(result);
  put_notes(json, result);
  for (std::size_t i = 0; const Result& other : result.other_devices) {
    put_notes(json["other_devices"][i++], other);
  }
  json["summary"] = summary_to_json(result);
  return to_text(json);
}

}  // namespace roofline
