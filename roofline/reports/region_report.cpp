// The table of the regions that a program marks.
#include "roofline/reports/region_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "roofline/reports/kernel_notes.hpp"
#include "roofline/reports/placement_cells.hpp"

namespace roofline {
namespace {

constexpr std::size_t kMostRegions = 40;

/// The longest ones, each still after its parent.
std::vector<const PlacedRegion*> choose_regions(const Result& result) {
  std::vector<const PlacedRegion*> chosen;
  chosen.reserve(result.regions.size());
  for (const PlacedRegion& entry : result.regions) {
    chosen.push_back(&entry);
  }
  std::ranges::stable_sort(chosen, std::greater{}, [](const PlacedRegion* entry) {
    return entry->region.whole.time.seconds;
  });
  chosen.resize(std::min(chosen.size(), kMostRegions));
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace

Table region_table(const Result& result, Notes& notes) {
  const bool projected = result.roofs == Roofs::foreign;
  const bool repeated = result.program.runs > 1;
  std::vector<Column> columns = {{.title = ""},
                                 {.title = "region", .least_width = 16},
                                 {.title = "calls", .right_aligned = true, .drop_order = 8},
                                 {.title = "time", .right_aligned = true, .drop_order = 5},
                                 {.title = "per call", .right_aligned = true, .drop_order = 9}};
  if (repeated) {
    columns.push_back({.title = "spread", .right_aligned = true, .drop_order = 3});
  }
  columns.push_back({.title = "threads", .right_aligned = true, .drop_order = 1});
  add_placement_columns(columns, projected);
  std::vector<Row> rows;
  for (const PlacedRegion* entry : choose_regions(result)) {
    const Kernel& whole = entry->region.whole;
    const std::string mark = std::to_string(rows.size() + 1);
    const std::optional<double> each = seconds_per_call(entry->region);
    Row& row = rows.emplace_back(Row{
        mark, whole.name, fmt::format("{:.0f}", whole.calls.value_or(0)),
        each ? with_prefix(whole.time.seconds, "s") : "-", each ? with_prefix(*each, "s") : "-"});
    if (repeated) {
      row.push_back(share_cell(whole.time.spread));
    }
    row.push_back(std::to_string(entry->placement.threads));
    add_placement_cells(row, whole, entry->placement, projected);
    if (each) {
      notes.add(mark, notes_on(whole, entry->placement, result.program));
    }
  }
  return {columns, rows};
}

std::string report_regions(const Result& result, const Terminal& terminal) {
  Notes notes;
  const auto [columns, rows] = region_table(result, notes);
  if (rows.empty()) {
    return "";
  }
  std::string text = "\n" + layout_table(columns, rows, terminal);
  if (const auto rest = std::ssize(result.regions) - std::ssize(rows); rest > 0) {
    text += wrap(fmt::format("The JSON result also has {}.", counted(rest, "shorter region")),
                 terminal.columns);
  }
  return text + notes.text(terminal);
}

}  // namespace roofline
