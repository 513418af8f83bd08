// The columns in which the tables of kernels and of regions end.
#include "roofline/reports/placement_cells.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "roofline/advice/diagnosis.hpp"
#include "roofline/placement/demand.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/reports/limiter_text.hpp"

namespace roofline {
namespace {

/// "DRAM", "far below L1", "unknown".
std::string bound_cell(const Placement& placement) {
  const std::optional<Term> term = bound(placement);
  if (!term) {
    return placement.unknown.empty() ? "-" : "unknown";
  }
  const bool has_reason = explained(placement).value_or(true) || explaining_limiter(placement);
  return fmt::format("{}{}", has_reason ? "" : "far below ", label_of(*term));
}

std::string rate_cell(const Kernel& kernel, const Placement& placement) {
  if (kernel.work.source == WorkSource::copy && placement.efficiency) {
    const double bytes =
        is_link_copy(kernel.work) ? size_of(kernel.work) : requested_bytes(kernel.work);
    return with_prefix(bytes / kernel.time.seconds, "B/s");
  }
  const std::optional<DType> dtype = dominant_dtype(kernel.work);
  return placement.ops_per_second && dtype ? op_rate(*placement.ops_per_second, *dtype) : "-";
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

}  // namespace

std::string mark_of(std::size_t index) {
  constexpr std::size_t kLetters = 26;
  return (index >= kLetters ? mark_of((index / kLetters) - 1) : "") +
         static_cast<char>('A' + (index % kLetters));
}

std::string share_cell(std::optional<double> share) {
  if (!share) {
    return "";
  }
  return *share < 0.01 ? "<1%" : fmt::format("{:.0f}%", 100 * *share);
}

void add_placed_row(Table& table, std::vector<Cell> cells, const Kernel& kernel,
                    const Placement& placement, bool projected) {
  const std::optional<DType> dtype = dominant_dtype(kernel.work);
  const bool mixed = dtype && ops_by_dtype(kernel.work).at(*dtype) < 0.99 * total_ops(kernel.work);
  const bool has_level = placement.intensity && placement.intensity_level;
  cells.insert(
      cells.end(),
      {{words("dtype", 6), dtype ? fmt::format("{}{}", name(*dtype), mixed ? "+" : "") : "-"},
       {figures("rate", 7), rate_cell(kernel, placement)},
       {figures("op/byte", 4), placement.intensity ? three_digits(*placement.intensity) : "-"},
       {words("at", 2), has_level ? std::string(row(*placement.intensity_level).label) : ""},
       {words("bound"), bound_cell(placement)},
       {figures(projected ? "least time" : "of roof"), efficiency_cell(placement)}});
  if (projected && placement.largest) {
    cells.back().text =
        (placement.at_least ? ">=" : "") + with_prefix(placement.largest->seconds, "s");
  }
  cells.push_back({words("limiter", kMinorColumn), limiter_cell(placement), !projected});
  add_row(table, cells);
  // Without microbenchmarks of a kernel's own, the column says little more than the two before it.
  if (!projected && !kernel.op && !kernel.causes.seconds.empty()) {
    std::ranges::find(table.columns, "limiter", &Column::title)->drop_order = 0;
  }
}

}  // namespace roofline
