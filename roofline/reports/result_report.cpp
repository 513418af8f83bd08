// Prints a result: the main kernels as a table, notes on them, and a chart.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "roofline/reports/advice_report.hpp"
#include "roofline/reports/chart.hpp"
#include "roofline/reports/kernel_notes.hpp"
#include "roofline/reports/listing.hpp"
#include "roofline/reports/rank_report.hpp"
#include "roofline/reports/region_report.hpp"
#include "roofline/reports/spec_report.hpp"
#include "roofline/reports/table.hpp"
#include "roofline/reports/terminal_report.hpp"

namespace roofline {
namespace {

/// The main ones of the symbols that counted code called, and the time apart from all of it.
std::string uncounted_table(const Program& program, const Terminal& terminal) {
  constexpr std::size_t kMostSymbols = 8;
  constexpr double kLeastShare = 0.02;
  // Starting and ending a process takes about this long.
  constexpr double kLeastSeconds = 5e-3;
  std::multimap<double, std::string, std::greater<>> by_time = {
      {program.outside_seconds, "(outside counted code)"}};
  for (const auto& [symbol, seconds] : program.seconds_by_callee) {
    by_time.emplace(seconds, short_name(symbol));
  }
  std::vector<Row> rows;
  for (const auto& [seconds, symbol] : by_time) {
    if (rows.size() < kMostSymbols &&
        seconds >= std::max(kLeastSeconds, kLeastShare * program.seconds)) {
      rows.push_back({symbol, with_prefix(seconds, "s")});
    }
  }
  return rows.empty() ? ""
                      : "\n" + layout_table({{.title = "not counted", .least_width = 24},
                                             {.title = "thread time", .right_aligned = true}},
                                            rows, terminal);
}

std::string charts(const std::vector<Listed>& listed, const Machine& machine,
                   const Terminal& terminal) {
  std::map<int, std::vector<ChartPoint>> points_by_threads;
  for (const auto& [mark, kernel, placement, index] : listed) {
    // A handful of flops in a function that does other things would only stretch the axes.
    constexpr double kLeastPlottedRate = 1e6;
    if (mark.size() == 1 && placement.intensity && placement.ops_per_second &&
        *placement.ops_per_second >= kLeastPlottedRate) {
      points_by_threads[placement.threads].push_back({mark.front(), *placement.intensity,
                                                      *placement.ops_per_second,
                                                      kernel.work.bytes.empty()});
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
  std::string text;
  for (const std::string& line : heading_of(result)) {
    text += wrap(printable(line), terminal.columns);
  }
  const std::vector<Listed> listed = choose_rows(result);
  if (!listed.empty()) {
    text += "\n" + layout_table(kernel_table(listed, result), terminal);
  }
  if (const std::string rest = rest_of(listed, result); !rest.empty()) {
    text += wrap(rest, terminal.columns);
  }
  Notes notes;
  for (const auto& [mark, kernel, placement, index] : listed) {
    notes.add(mark, notes_on(kernel, placement, result.program));
  }
  const std::string fit = fit_of(result);
  return text + notes.text(terminal) + (fit.empty() ? "" : "\n" + wrap(fit, terminal.columns)) +
         (result.ranks.empty() ? "" : "\n" + layout_table(rank_table(listed, result), terminal)) +
         uncounted_table(result.program, terminal) + report_regions(result, terminal) +
         report_advice(listed, result, terminal) + charts(listed, result.machine, terminal);
}

}  // namespace roofline
