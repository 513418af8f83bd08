// `roofline doctor`.
#include "analysis/doctor.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "roofline/formats/json.hpp"

namespace roofline::cli {
namespace {

struct CheckState {
  std::string_view name;
  std::string_view label;
  const char* colour;
};

CheckState state_of(const analysis::Finding& finding) {
  return finding.works          ? CheckState{"ok", "ok", "32"}
         : finding.is_essential ? CheckState{"broken", "BROKEN", "31"}
                                : CheckState{"missing", "missing", "33"};
}

/// Left unwrapped, so that a command can be copied.
std::string line_of(const analysis::Finding& finding) {
  const CheckState state = state_of(finding);
  return fmt::format("{} {:<17} {}\n",
                     styled(fmt::format("{:<8}", state.label), state.colour, output_terminal()),
                     finding.subject, printable(finding.detail));
}

Json finding_to_json(const analysis::Finding& finding) {
  const auto [cause, remedy] = split_remedy(finding.detail);
  return {{"name", finding.subject},
          {"state", state_of(finding).name},
          {"found", finding.works ? Json(finding.detail) : Json()},
          {"cause", finding.works ? Json() : Json(cause)},
          {"remedy", finding.works ? Json() : or_null(remedy)}};
}

}  // namespace

std::optional<Failure> run_doctor(const Context& context, Answer& answer) {
  Json document = {{"format", "roofline-doctor"}, {"version", 1}, {"checks", Json::array()}};
  std::vector<std::string> broken;
  analysis::diagnose(context, [&](const analysis::Finding& finding) {
    document["checks"].push_back(finding_to_json(finding));
    // The text grows line by line. A document replaces the last, so an interrupt keeps its checks.
    answer.give(answer.is_json() ? to_text(document) : line_of(finding));
    if (!finding.works && finding.is_essential) {
      broken.push_back(finding.subject);
    }
  });
  if (broken.empty()) {
    return std::nullopt;
  }
  return announced(
      {FailureKind::broken, fmt::format("`roofline analyze` cannot work until this is mended: {}",
                                        fmt::join(broken, ", "))});
}

}  // namespace roofline::cli
