// What a report says of a step: its opening lines, and a model's transfers and machine code.
#include <fmt/format.h>

#include <algorithm>

#include "roofline/placement/breakdown.hpp"
#include "roofline/placement/step_figures.hpp"
#include "roofline/reports/placement_cells.hpp"
#include "roofline/reports/sections.hpp"

namespace roofline {
namespace {

/// The largest few that have a hundredth of the whole, as "a (60%), b (20%)".
std::vector<std::string> main_parts(const std::map<std::string, double>& parts, double whole) {
  constexpr std::size_t kMostParts = 3;
  constexpr std::size_t kLongestName = 120;
  std::vector<std::pair<std::string, double>> sorted(parts.begin(), parts.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second; });
  std::vector<std::string> texts;
  for (const auto& [name, amount] : sorted) {
    if (texts.size() < kMostParts && amount >= 0.01 * whole) {
      texts.push_back(
          fmt::format("{} ({})", keep_start(name, kLongestName), share_cell(amount / whole)));
    }
  }
  return texts;
}

std::string time_line(const Result& model, const StepFigures& figures) {
  const Steps& steps = *model.steps;
  const std::string least = with_prefix(figures.least_seconds.value_or(0), "s");
  if (!figures.seconds) {
    return figures.least_seconds ? fmt::format("Its operators need at least {}.", least) : "";
  }
  std::string line =
      steps.count == 0
          ? fmt::format("It marks no steps, and takes {}.", with_prefix(*figures.seconds, "s"))
          : fmt::format("A step takes {}{}.", with_prefix(*figures.seconds, "s"),
                        steps.count > 1 ? fmt::format(", as the mean of {}", steps.count) : "");
  if (model.roofs == Roofs::foreign && figures.least_seconds) {
    line += fmt::format(" On {} its operators need at least {}", model.machine.device.name, least);
    if (const auto& range = figures.projected_seconds) {
      line += fmt::format(", and it would take {} to {} if all else stayed the same",
                          with_prefix(range->front(), "s"), with_prefix(range->back(), "s"));
    }
    line += ".";
  } else if (figures.least_seconds) {
    line +=
        fmt::format(" Its least time is {} ({}), and the whole model reaches {} of the {} roof.",
                    least, share_cell(*figures.least_seconds / *figures.seconds),
                    share_cell(figures.tensor_roof_share),
                    model.machine.device.is_gpu() ? "tensor" : "compute");
  }
  return line;
}

std::string steps_found(const Timeline& timeline) {
  constexpr int kLongestName = 60;
  switch (timeline.source) {
    case StepSource::range:
      return fmt::format("A step starts with each call of the range '{}'. ",
                         keep_start(timeline.range, kLongestName));
    case StepSource::graph:
      return "A step starts with each replay of a graph. ";
    case StepSource::launches:
      return "A step is one pass through a sequence of launches that repeats. ";
    default:
      return "";
  }
}

std::string idle_line(const Steps& steps) {
  if (steps.busy_seconds == 0) {
    return "";
  }
  const double span = steps.active_span_seconds.value_or(steps.seconds);
  const double idle = steps.idle_seconds.value_or(std::max(0.0, span - steps.busy_seconds));
  const std::string amount = with_prefix(steps.each(idle), "s");
  const std::vector<std::string> calls = main_parts(steps.idle_by_host_call, idle);
  const std::string host =
      calls.empty() || idle < 0.02 * span
          ? ""
          : fmt::format(" {} {}.", steps.idle_seconds ? "It waited for" : "That is",
                        fmt::join(calls, ", "));
  return steps.idle_seconds ? gpu_idle_sentence(steps.each(idle), idle / span) + host
                            : fmt::format("Outside operators it spends {} ({}).{}", amount,
                                          share_cell(idle / span), host);
}

std::string coverage_line(const Result& model) {
  const std::optional<Totals> totals = totals_of(model);
  if (!totals || totals->seconds == 0) {
    return "";
  }
  const std::vector<std::string> rest = main_parts(totals->unplaced_seconds, totals->seconds);
  return coverage_of(model, *totals,
                     model.steps->idle_seconds ? "kernels' time" : "operators' time") +
         (rest.empty() ? "" : fmt::format(" Without a bound: {}.", fmt::join(rest, "; ")));
}

}  // namespace

std::vector<std::string> step_lines(const Result& model) {
  std::vector<std::string> lines = {time_line(model, step_figures(model)), idle_line(*model.steps),
                                    coverage_line(model)};
  if (model.steps->count > 1) {
    lines.push_back(fmt::format("The tables add up all {} steps.", model.steps->count));
  }
  std::erase(lines, "");
  return lines;
}

std::string step_sentence(const Timeline& timeline) {
  const TimelineTotals totals = timeline_totals(timeline.bursts);
  return fmt::format(
      "{}{} takes {}, and the GPU is idle for {} ({}).", steps_found(timeline),
      timeline.steps > 1 ? fmt::format("The median of {} steps", timeline.steps) : "The step",
      with_prefix(totals.seconds, "s"), with_prefix(totals.idle_seconds, "s"),
      share_cell(totals.seconds > 0 ? totals.idle_seconds / totals.seconds : 0));
}

std::string gpu_idle_sentence(double idle_seconds, double share_of_span) {
  return fmt::format("The GPU was idle for {}, {} of the time from its first work to its last.",
                     with_prefix(idle_seconds, "s"), share_cell(share_of_span));
}

Table code_table(const std::vector<Listed>& listed) {
  constexpr std::size_t kMostRows = 8;
  Table table;
  for (const auto& [mark, kernel, placement, index] : listed) {
    if (!kernel.op || !kernel.op->code || table.rows.size() == kMostRows) {
      continue;
    }
    const auto& [shares, ops, error] = *kernel.op->code;
    const double declared = total_ops(kernel.work) / kernel.calls.value_or(1);
    std::map<std::string, double> by_short_name;
    for (const auto& [name, share] : shares) {
      // Its class and its function tell enough.
      const std::size_t last = name.rfind("::");
      const std::size_t before =
          last != std::string::npos && last > 0 ? name.rfind("::", last - 1) : std::string::npos;
      by_short_name[before != std::string::npos ? name.substr(before + 2) : name] += share;
    }
    add_row(table,
            {{words(""), mark},
             {{.title = "operator", .least_width = 16, .keeps_start = true}, short_label(kernel)},
             {figures("counted a call", 1), ops ? with_prefix(*ops, "op") : "-"},
             {figures("of formula"),
              ops && declared > 0
                  ? fmt::format("{:.2f}x +/-{:.0f}%", *ops / declared, std::max(1.0, 100 * error))
                  : "-"},
             {{.title = "machine code inside", .least_width = 40, .keeps_start = true},
              fmt::format("{}", fmt::join(main_parts(by_short_name, 1), ", "))}});
  }
  return table;
}

Table transfer_table(const Result& result) {
  constexpr std::size_t kMostTransfers = 12;
  Table table;
  const std::vector<std::string> labels = device_labels(result);
  for (std::size_t i = 0; const Result* device : devices_of(result)) {
    const std::string& label = labels[i++];
    std::size_t listed = 0;
    if (!device->steps) {
      continue;
    }
    for (const auto& [name, is_collective, usage, bytes] : device->steps->transfers) {
      if (listed++ < kMostTransfers) {
        add_row(table,
                {{words("collective or transfer", 0, 22), name},
                 {words("device"), label, !label.empty()},
                 {figures("calls"), fmt::format("{:.0f}", usage.calls)},
                 {figures("time"), with_prefix(usage.seconds, "s")},
                 {figures("bytes"), bytes ? with_prefix(*bytes, "B") : "-"},
                 {figures("rate"),
                  bytes && usage.seconds > 0 ? with_prefix(*bytes / usage.seconds, "B/s") : "-"}});
      }
    }
  }
  return table;
}

}  // namespace roofline
