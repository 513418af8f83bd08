// Prints a result: the main kernels as a table, notes on them, and a chart.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "roofline/reports/chart.hpp"
#include "roofline/reports/table.hpp"
#include "roofline/reports/terminal_report.hpp"

namespace roofline {
namespace {

constexpr std::size_t kMostRows = 20;
// A kernel is listed if it has this share of the program's time, or of its work.
constexpr double kLeastShare = 0.005;
constexpr double kBusyShare = 0.75;
constexpr double kNotableUncountedShare = 0.05;

struct Listed {
  char mark;
  const Kernel& kernel;
  const Placement& placement;
};

std::vector<Listed> choose_rows(const Result& result) {
  const auto work_of = [](const Kernel& k) { return total_ops(k.work) + requested_bytes(k.work); };
  double seconds = 0;
  double work = 0;
  for (const auto& [kernel, placement] : result.kernels) {
    seconds += kernel.time.seconds;
    work += work_of(kernel);
  }
  std::vector<Listed> rows;
  for (const auto& [kernel, placement] : result.kernels) {
    const bool takes_time = !too_short(kernel.time) && kernel.time.seconds >= kLeastShare * seconds;
    if (rows.size() < kMostRows && (takes_time || work_of(kernel) > kLeastShare * work)) {
      rows.push_back({static_cast<char>('A' + rows.size()), kernel, placement});
    }
  }
  return rows;
}

std::string error_cell(const Timing& time) {
  if (too_short(time)) {
    return "";
  }
  const double percent = 100 * time.seconds_error / time.seconds;
  return percent < 1 ? "<1%" : fmt::format("{:.0f}%", percent);
}

std::string bound_cell(const Placement& placement) {
  const std::optional<Term> term = bound(placement);
  if (!term) {
    return placement.unknown.empty() ? "-" : "unknown";
  }
  const std::string_view label = term->level ? row(*term->level).label : "compute";
  return fmt::format("{}{}", explained(placement).value_or(true) ? "" : "far below ", label);
}

std::string efficiency_cell(const Placement& placement) {
  if (!placement.efficiency) {
    return "-";
  }
  const double percent = *placement.efficiency * 100;
  if (percent < 0.1) {
    return placement.at_least ? "-" : "<0.1%";
  }
  return fmt::format("{}{:.{}f}%{}", placement.at_least ? ">=" : "", percent, percent < 10 ? 1 : 0,
                     placement.above_roof ? "!" : "");
}

/// Short template arguments stay, since they may be all that tells two kernels apart.
std::string short_name(const std::string& name) {
  constexpr std::size_t kLongest = 32;
  return name.size() <= kLongest ? name : without_template_arguments(name);
}

Row table_row(const Listed& listed) {
  const auto& [mark, kernel, placement] = listed;
  const std::string line = kernel.line > 0 ? fmt::format(":{}", kernel.line) : "";
  const std::optional<DType> dtype = dominant_dtype(kernel.work);
  const bool mixed = dtype && ops_by_dtype(kernel.work).at(*dtype) < 0.99 * total_ops(kernel.work);
  return {std::string(1, mark),
          short_name(kernel.name) + (kernel.is_loop ? line : ""),
          std::filesystem::path(kernel.file).filename().string() + line,
          too_short(kernel.time) ? "too short" : with_prefix(kernel.time.seconds, "s"),
          error_cell(kernel.time),
          dtype ? fmt::format("{}{}", name(*dtype), mixed ? "+" : "") : "-",
          placement.ops_per_second && dtype ? op_rate(*placement.ops_per_second, *dtype) : "-",
          placement.intensity ? three_digits(*placement.intensity) : "-",
          placement.intensity && placement.intensity_level
              ? std::string(row(*placement.intensity_level).label)
              : "",
          bound_cell(placement),
          efficiency_cell(placement)};
}

std::string kernel_table(const std::vector<Listed>& listed, bool projected,
                         const Terminal& terminal) {
  std::vector<Row> rows;
  rows.reserve(listed.size());
  for (const Listed& entry : listed) {
    rows.push_back(table_row(entry));
    if (const std::optional<Term>& least = entry.placement.largest; projected && least) {
      rows.back().back() =
          (entry.placement.at_least ? ">=" : "") + with_prefix(least->seconds, "s");
    }
  }
  return layout_table({{.title = ""},
                       {.title = "kernel", .least_width = 18},
                       {.title = "place", .least_width = 12, .drop_order = 1},
                       {.title = "time", .right_aligned = true, .drop_order = 7},
                       {.title = "error", .right_aligned = true, .drop_order = 3},
                       {.title = "dtype", .drop_order = 5},
                       {.title = "rate", .right_aligned = true, .drop_order = 6},
                       {.title = "op/byte", .right_aligned = true, .drop_order = 4},
                       {.title = "at", .drop_order = 2},
                       {.title = "bound"},
                       {.title = projected ? "least time" : "of roof", .right_aligned = true}},
                      rows, terminal);
}

/// The most frequent few.
std::string names_of(const std::map<std::string, double>& counts) {
  constexpr std::size_t kMostNames = 4;
  std::vector<std::pair<std::string, double>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second; });
  std::vector<std::string> names;
  for (const auto& [what, count] : sorted) {
    if (names.size() == kMostNames) {
      names.push_back(fmt::format("and {} more", sorted.size() - kMostNames));
      break;
    }
    names.push_back(keep_end(printable(without_template_arguments(what)), 40));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::vector<std::string> notes_on(const Kernel& kernel, const Placement& placement) {
  std::vector<std::string> notes;
  const Workload& work = kernel.work;
  if (placement.above_roof) {
    notes.push_back(fmt::format("above the roof: {}", *placement.above_roof));
  }
  if (!placement.unknown.empty()) {
    notes.push_back(fmt::format("bound unknown: {}", fmt::join(placement.unknown, ", ")));
  }
  if (work.traffic_origin == Origin::estimated) {
    notes.emplace_back("traffic is an estimate: the second run did another amount of work");
  }
  if (placement.terms.empty() && placement.unknown.empty()) {
    notes.emplace_back(
        "too little work to place; loop, branch and address arithmetic is not counted");
  }
  if (kernel.cut_short) {
    notes.emplace_back("the program ended here, so the loop in progress may be uncounted");
  }
  if (!too_short(kernel.time) && uncounted_share(kernel.time) >= kNotableUncountedShare) {
    std::map<std::string, double> calls = work.uncounted_calls;
    calls.insert(work.math_calls.begin(), work.math_calls.end());
    notes.push_back(fmt::format("{:.0f}% of its time is in calls whose work is not counted: {}",
                                100 * uncounted_share(kernel.time), names_of(calls)));
  }
  if (!work.uncounted_instructions.empty()) {
    notes.push_back(fmt::format("not counted: {}", names_of(work.uncounted_instructions)));
  }
  const auto peak_of = [](const ComputeCeiling& ceiling) {
    return fmt::format("{}, which peaks at {}", describe(ceiling),
                       op_rate(ceiling.ops_per_second, ceiling.dtype));
  };
  if (placement.lower_ceiling) {
    notes.push_back("mostly " + peak_of(*placement.lower_ceiling));
  } else if (placement.own_roof && placement.largest && !placement.largest->level) {
    notes.push_back("held to its own mix, " + peak_of(*placement.own_roof));
  }
  if (const std::optional<Term>& term = placement.largest;
      term && placement.efficiency && term->sustained_share.value_or(1) < kBusyShare) {
    notes.push_back(fmt::format(
        "the machine was busy: the probe of this roof itself averaged about {:.0f}% of it",
        10 * std::round(10 * term->sustained_share.value_or(1))));
  }
  if (placement.threads > 1) {
    notes.push_back(fmt::format("held to the roofs of {} threads", placement.threads));
  }
  return notes;
}

/// Kernels with the same note share its line.
std::string notes(const std::vector<Listed>& listed, const Terminal& terminal) {
  std::vector<std::pair<std::string, std::vector<char>>> marks_by_note;
  for (const auto& [mark, kernel, placement] : listed) {
    for (const std::string& note : notes_on(kernel, placement)) {
      auto found = std::ranges::find(marks_by_note, note, [](const auto& e) { return e.first; });
      if (found == marks_by_note.end()) {
        found = marks_by_note.insert(found, {note, {}});
      }
      found->second.push_back(mark);
    }
  }
  std::string text;
  for (const auto& [note, marks] : marks_by_note) {
    text += wrap(fmt::format("{}: {}.", fmt::join(marks, ", "), note), terminal.columns, 3);
  }
  return text;
}

std::string charts(const std::vector<Listed>& listed, const Machine& machine,
                   const Terminal& terminal) {
  std::map<int, std::vector<ChartPoint>> points_by_threads;
  for (const auto& [mark, kernel, placement] : listed) {
    // A handful of flops in a function that does other things would only stretch the axes.
    constexpr double kLeastPlottedRate = 1e6;
    if (placement.intensity && placement.ops_per_second &&
        *placement.ops_per_second >= kLeastPlottedRate) {
      points_by_threads[placement.threads].push_back(
          {mark, *placement.intensity, *placement.ops_per_second});
    }
  }
  std::string text;
  for (const auto& [threads, points] : points_by_threads) {
    const std::string chart = draw_chart(machine, threads, points, terminal);
    text += chart.empty() ? "" : "\n" + chart;
  }
  return text;
}

}  // namespace

std::string report_result(const Result& result, const Terminal& terminal) {
  const Program& program = result.program;
  std::string text =
      wrap(printable(fmt::format("{} ran for {} on {}", fmt::join(program.sources, " "),
                                 with_prefix(program.seconds, "s"), program.device)),
           terminal.columns);
  if (result.roofs == Roofs::foreign) {
    text += wrap(fmt::format("Bounds and least times are projected for {}.",
                             printable(result.machine.device.name)),
                 terminal.columns);
  }
  if (program.partial) {
    text += wrap(fmt::format("Partial result: {}.", *program.partial), terminal.columns);
  }
  if (std::ranges::none_of(result.kernels,
                           [](const auto& entry) { return total_ops(entry.kernel.work) > 0; })) {
    text += wrap("No arithmetic was counted, so there is no rate to place on a roofline.",
                 terminal.columns);
  }
  const std::vector<Listed> listed = choose_rows(result);
  if (listed.empty()) {
    return text;
  }
  text += "\n" + kernel_table(listed, result.roofs == Roofs::foreign, terminal);
  if (const auto rest = std::ssize(result.kernels) - std::ssize(listed); rest > 0) {
    text += wrap(fmt::format("The JSON result also has {}.", counted(rest, "smaller kernel")),
                 terminal.columns);
  }
  if (const std::string remarks = notes(listed, terminal); !remarks.empty()) {
    text += "\n" + remarks;
  }
  return text + charts(listed, result.machine, terminal);
}

}  // namespace roofline
