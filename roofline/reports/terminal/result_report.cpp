// Prints a result: the main kernels as a table, notes on them, and a chart.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "roofline/placement/operators.hpp"
#include "roofline/reports/comparison_report.hpp"
#include "roofline/reports/kernel_notes.hpp"
#include "roofline/reports/listing.hpp"
#include "roofline/reports/plot.hpp"
#include "roofline/reports/sections.hpp"
#include "roofline/reports/table.hpp"
#include "roofline/reports/terminal/chart.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"

namespace roofline {
namespace {

/// The main ones of the symbols that counted code called, and the time apart from all of it.
std::string uncounted_table(const Program& program, const Terminal& terminal, Detail detail) {
  constexpr std::size_t kMostSymbols = 8;
  const double least_share = detail == Detail::full ? 0.02 : 0.1;
  // Starting and ending a process takes about this long.
  constexpr double kLeastSeconds = 5e-3;
  std::multimap<double, std::string, std::greater<>> by_time = {
      {program.outside_seconds, "(outside counted code)"}};
  for (const auto& [symbol, seconds] : program.seconds_by_callee) {
    by_time.emplace(seconds, short_name(symbol));
  }
  Table table;
  for (const auto& [seconds, symbol] : by_time) {
    if (table.rows.size() < kMostSymbols &&
        seconds >= std::max(kLeastSeconds, least_share * program.seconds)) {
      add_row(table, {{words("not counted", 0, 24), symbol},
                      {figures("thread time"), with_prefix(seconds, "s")}});
    }
  }
  return table.rows.empty() ? "" : "\n" + layout_table(table, terminal);
}

std::string charts(const DeviceRows& device, const Terminal& terminal) {
  const std::vector<PlotRoof> roofs = roofs_of(device.result.machine);
  std::map<int, std::vector<ChartPoint>> points_by_threads;
  for (const auto& [mark, kernel, placement, index] : device.rows) {
    // A handful of flops in a function that does other things would only stretch the axes.
    constexpr double kLeastPlottedRate = 1e6;
    if (mark.size() == 1 && placement.intensity && placement.ops_per_second &&
        *placement.ops_per_second >= kLeastPlottedRate) {
      points_by_threads[placement.threads].push_back(
          {mark.front(), *placement.intensity, *placement.ops_per_second,
           ceiling_of(kernel, placement), why_above_line(kernel, placement, roofs)});
    }
  }
  std::string text;
  for (const auto& [threads, points] : points_by_threads) {
    const std::string chart =
        draw_chart(device.result.steps ? charted_machine(device.result) : device.result.machine,
                   threads, points, terminal);
    const std::string title =
        device.label.empty() ? "" : styled(printable(device.label), "1", terminal) + "\n";
    text += chart.empty() ? "" : fmt::format("\n{}{}", title, chart);
  }
  return text;
}

}  // namespace

std::string report_result(const Result& result, const Terminal& terminal, Detail detail) {
  std::string text;
  for (const std::string& line : heading_of(result)) {
    text += wrap(printable(line), terminal.columns);
  }
  const Listing listing = listing_of(result);
  if (const Table table = kernel_table(listing); !table.rows.empty()) {
    text += "\n" + layout_table(table, terminal);
  }
  if (const std::string rest = rest_of(listing); !rest.empty()) {
    text += wrap(rest, terminal.columns);
  }
  text += limiter_notes(listing, detail).text(terminal) + notes_on(listing, detail).text(terminal);
  if (const std::string fit = fit_of(result); !fit.empty()) {
    text += "\n" + wrap(fit, terminal.columns);
  }
  if (!result.ranks.empty()) {
    text += "\n" + layout_table(rank_table(listing.front().rows, result), terminal);
  }
  if (const Table transfers = transfer_table(result); !transfers.rows.empty()) {
    text += "\n" + layout_table(transfers, terminal);
  }
  if (const Table code = code_table(listing.front().rows); !code.rows.empty()) {
    text += "\n" + layout_table(code, terminal);
  }
  for (const DeviceRows& device : listing) {
    if (const Table calls = call_tree_table(device.result);
        detail == Detail::full && !calls.rows.empty()) {
      text += "\n" + layout_table(calls, terminal);
    }
    text += uncounted_table(device.result.program, terminal, detail);
  }
  text += report_regions(listing, terminal, detail) + report_advice(listing, terminal);
  for (const DeviceRows& device : listing) {
    text += charts(device, terminal);
  }
  if (detail == Detail::brief && !(result.kernels.empty() && result.other_devices.empty())) {
    text += "\n" + wrap("--verbose has more: every note, the other causes, and any call tree.",
                        terminal.columns);
  }
  return text;
}

std::string report_comparison(const Comparison& comparison, const Terminal& terminal) {
  constexpr std::size_t kMostRows = 60;
  const Table table = comparison_table(comparison, kMostRows);
  std::string text = table.rows.empty() ? "" : layout_table(table, terminal) + "\n";
  for (const std::string& line : summary_of(comparison)) {
    text += wrap(printable(line), terminal.columns);
  }
  return text;
}

}  // namespace roofline
