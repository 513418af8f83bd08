// The advice that a report gives first.
#include "roofline/reports/advice_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "roofline/reports/placement_cells.hpp"

namespace roofline {

std::string saving_of(const Step& step, const Kernel& kernel, const Result& result) {
  if (!step.gain || kernel.time.is_nominal) {
    return "";
  }
  const Program& program = result.program;
  const std::string seconds = with_prefix(step.saved_seconds, "s");
  return program.spec.empty() && program.seconds > 0 && !is_projection(result)
             ? fmt::format("{}, {} of the {}", seconds,
                           share_cell(step.saved_seconds / program.seconds),
                           program.imported.empty() ? "run" : "total")
             : seconds;
}

std::vector<RankedStep> ranked_steps(const Advice& advice, const std::vector<Listed>& listed,
                                     const Result& result) {
  constexpr std::size_t kMostSteps = 6;
  constexpr std::size_t kMostVerdicts = 3;
  std::vector<RankedStep> all;
  for (const Listed& row : listed) {
    for (const Step& step : advice[row.index]) {
      // The notes say what is unknown.
      if (step.change != Change::count_more) {
        all.push_back({row.index, step, saving_of(step, row.kernel, result)});
      }
    }
  }
  std::ranges::stable_sort(all, std::greater{}, [&](const RankedStep& own) {
    return std::pair(own.step.saved_seconds, result.kernels[own.kernel].kernel.time.seconds);
  });
  std::vector<RankedStep> ranked;
  std::set<Change> seen;
  std::array<std::size_t, 2> room = {kMostSteps, kMostVerdicts};
  for (RankedStep& own : all) {
    std::size_t& left = room.at(own.step.saved_seconds > 0 ? 0 : 1);
    if (left > 0 && (seen.insert(own.step.change).second || result.program.spec.empty())) {
      --left;
      ranked.push_back(std::move(own));
    }
  }
  return ranked;
}

std::string report_advice(const std::vector<Listed>& listed, const Result& result,
                          const Terminal& terminal) {
  std::string text = result.grouping != Grouping::loop ? "Advice is given with --by loop.\n" : "";
  for (const auto& [kernel, step, saving] : ranked_steps(advise(result), listed, result)) {
    text += wrap(printable(fmt::format(
                     "{}: {}.{}", std::ranges::find(listed, kernel, &Listed::index)->mark,
                     describe(step), saving.empty() ? "" : " Saves up to " + saving + ".")),
                 terminal.columns, 3);
  }
  return text.empty() ? "" : "\n" + styled("What would help", "1", terminal) + "\n" + text;
}

}  // namespace roofline
