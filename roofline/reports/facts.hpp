// Each figure of a kernel or a machine, with how it was obtained.
#pragma once

#include "roofline/reports/table.hpp"
#include "roofline/result.hpp"

namespace roofline {

/// Rows of what it is, its value, and its origin.
std::vector<Row> facts_of(const Kernel& kernel, const Placement& placement);

/// With `only_roofs`, the fastest of each dtype, unit and level.
Table figure_table(const Machine& machine, bool only_roofs = false);

}  // namespace roofline
