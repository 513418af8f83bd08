// What a result's report says, whatever its format: its heading, and its table of kernels.
#pragma once

#include "roofline/reports/table.hpp"
#include "roofline/result.hpp"

namespace roofline {

struct Listed {
  std::string mark;
  const Kernel& kernel;
  const Placement& placement;
  std::size_t index;  ///< Among the result's kernels.
};

/// All that the user chose, or else the largest, in the result's order.
std::vector<Listed> choose_rows(const Result& result);

Table kernel_table(const std::vector<Listed>& listed, const Result& result);

/// A sentence on those that are not listed. Empty if there are none.
std::string rest_of(const std::vector<Listed>& listed, const Result& result);

/// What ran where, and what limits the result.
std::vector<std::string> heading_of(const Result& result);

/// Whether its kernels have least times in place of efficiencies.
bool is_projection(const Result& result);

/// Without long template arguments.
std::string short_label(const Kernel& kernel);

std::string time_cell(const Timing& time);

}  // namespace roofline
