// The advice that a report gives first.
#include "roofline/reports/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "roofline/advice/model_advice.hpp"
#include "roofline/reports/placement_cells.hpp"

namespace roofline {
namespace {

void add_model_steps(const DeviceRows& device, const Advice& advice, std::vector<RankedStep>& all) {
  constexpr std::size_t kMostMarks = 4;
  const Steps& steps = *device.result.steps;
  for (const auto& [step, rows] : advise_model(device.result, advice)) {
    std::vector<std::string> marks;
    for (const std::size_t index : rows) {
      const auto listed = std::ranges::find(device.rows, index, &Listed::index);
      if (listed != device.rows.end() && marks.size() < kMostMarks) {
        marks.push_back(listed->mark);
      }
    }
    all.push_back({nullptr, step,
                   fmt::format("up to {}, {} of the step", with_prefix(step.saved_seconds, "s"),
                               share_cell(step.saved_seconds / steps.each(steps.seconds))),
                   fmt::format("{}", fmt::join(marks, ", "))});
  }
}

std::string saving_in_run(const AdviceStep& step, const Result& result) {
  const double saved_seconds = likely_saving(step);
  const Program& program = result.program;
  const std::string seconds =
      (step.expected_saved_seconds ? "about " : "up to ") + with_prefix(saved_seconds, "s");
  return program.spec.empty() && program.seconds > 0 && !is_projection(result)
             ? fmt::format("{}, {} of the {}", seconds, share_cell(saved_seconds / program.seconds),
                           program.imported.empty() ? "run" : "total")
             : seconds;
}

/// Nearly every kernel on one thread has this step, so it is said once for them all.
void merge_thread_steps(const Result& result, std::vector<RankedStep>& all) {
  const auto [first, last] = std::ranges::stable_partition(
      all, [](const RankedStep& own) { return own.step.change != Change::use_threads; });
  if (last - first < 2) {
    return;
  }
  std::vector<AdviceStep> steps;
  std::vector<std::string> marks;
  double seconds = 0;
  for (auto own = first; own != last; ++own) {
    steps.push_back(own->step);
    marks.push_back(own->marks);
    seconds += own->row->kernel.time.seconds;
  }
  const AdviceStep sum = sum_of(steps, seconds);
  *first = {nullptr, sum, saving_in_run(sum, result), fmt::format("{}", fmt::join(marks, ", "))};
  all.erase(first + 1, last);
}

/// Those of brief kernels would take the room of a large step that changes results.
void drop_minor_steps(std::vector<RankedStep>& all) {
  constexpr double kLeastShareOfLargest = 0.02;
  double largest = 0;
  for (const RankedStep& own : all) {
    largest = std::max(largest, likely_saving(own.step));
  }
  std::erase_if(all, [&](const RankedStep& own) {
    return own.step.saved_seconds > 0 && likely_saving(own.step) < kLeastShareOfLargest * largest;
  });
}

void add_steps(const DeviceRows& device, std::vector<RankedStep>& all) {
  const Result& result = device.result;
  const Advice advice = advise(result);
  if (result.steps) {
    add_model_steps(device, advice, all);
    return;
  }
  for (const Listed& row : device.rows) {
    for (const AdviceStep& step : advice[row.index]) {
      // The notes say what is unknown.
      if (step.change != Change::count_more) {
        all.push_back({&row, step, saving_of(step, row.kernel, result), row.mark});
      }
    }
  }
}

void sort_steps(std::vector<RankedStep>& all) {
  std::ranges::stable_sort(all, std::greater{}, [](const RankedStep& own) {
    return own.row != nullptr ? own.row->kernel.time.seconds : 0;
  });
  std::ranges::stable_sort(all, comes_before, &RankedStep::step);
}

}  // namespace

std::string saving_of(const AdviceStep& step, const Kernel& kernel, const Result& result) {
  if (!step.gain || kernel.time.is_nominal) {
    return "";
  }
  if (const std::optional<Steps>& steps = result.steps; steps && steps->seconds > 0) {
    return fmt::format("up to {}, {} of the step",
                       with_prefix(steps->each(step.saved_seconds), "s"),
                       share_cell(step.saved_seconds / steps->seconds));
  }
  return saving_in_run(step, result);
}

std::vector<RankedStep> ranked_steps(const Listing& listing) {
  constexpr std::size_t kMostSteps = 6;
  constexpr std::size_t kMostVerdicts = 3;
  // The GPU's best step is then among the first three.
  constexpr std::size_t kMostHostSteps = 2;
  constexpr double kMajorShare = 0.2;
  const Result& main = listing.front().result;
  const bool is_sweep = !main.program.spec.empty();
  std::vector<RankedStep> all;
  std::vector<RankedStep> of_host;
  for (const DeviceRows& device : listing) {
    add_steps(device, is_host_of_gpu(device.result, main) ? of_host : all);
  }
  // Apart, since the host's seconds of start-up would make every step of a short GPU run minor.
  for (std::vector<RankedStep>* steps : {&all, &of_host}) {
    if (!is_sweep) {
      merge_thread_steps(main, *steps);
    }
    sort_steps(*steps);
    if (!is_sweep && !main.steps) {
      drop_minor_steps(*steps);
    }
  }
  of_host.resize(std::min(of_host.size(), kMostHostSteps));
  all.insert(all.end(), of_host.begin(), of_host.end());
  sort_steps(all);
  std::vector<RankedStep> ranked;
  std::set<Change> seen;
  std::array<std::size_t, 2> room = {kMostSteps, kMostVerdicts};
  for (RankedStep& own : all) {
    std::size_t& left = room.at(own.step.saved_seconds > 0 ? 0 : 1);
    // A step that changes results comes last, and must not be lost where it is a long kernel's only
    // one.
    const bool is_only = !is_sweep && own.row != nullptr && own.step.saved_seconds > 0 &&
                         own.row->kernel.time.seconds > kMajorShare * main.program.seconds &&
                         std::ranges::count(ranked, own.row, &RankedStep::row) == 0;
    if ((left > 0 || is_only) && (seen.insert(own.step.change).second || !is_sweep)) {
      left -= left > 0 ? 1 : 0;
      ranked.push_back(std::move(own));
    }
  }
  return ranked;
}

std::string report_advice(const Listing& listing, const Terminal& terminal) {
  const Result& result = listing.front().result;
  std::string text;
  if (result.grouping != Grouping::loop && result.ungrouped.empty()) {
    text = result.steps ? "Advice on operators is given with --by shapes.\n"
                        : "Advice needs the loops: save the result without --by.\n";
  }
  for (const RankedStep& own : ranked_steps(listing)) {
    text += wrap(printable(fmt::format("{}: {}.{}", own.marks.empty() ? "The step" : own.marks,
                                       describe(own.step),
                                       own.saving.empty() ? "" : " Saves " + own.saving + ".")),
                 terminal.columns, 3);
  }
  return text.empty() ? "" : "\n" + styled("What would help", "1", terminal) + "\n" + text;
}

}  // namespace roofline
