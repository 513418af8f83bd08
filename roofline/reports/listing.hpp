// What a result's report says, whatever its format: its heading, and its table of kernels.
#pragma once

#include "roofline/placement/result.hpp"
#include "roofline/reports/table.hpp"

namespace roofline {

struct Listed {
  std::string mark;
  const Kernel& kernel;
  const Placement& placement;
  std::size_t index;  ///< Among the result's kernels.
};

/// The rows of one device: all that the user chose, or else the largest, in the result's order.
struct DeviceRows {
  const Result& result;
  std::string label;
  std::vector<Listed> rows;
};

/// The main device comes first. Marks run on from one device to the next.
using Listing = std::vector<DeviceRows>;

/// Whether it is the CPU in a result whose main device is a GPU. Reports say less of that.
bool is_host_of_gpu(const Result& device, const Result& main);

Listing listing_of(const Result& result);

Table kernel_table(const Listing& listing);

/// A sentence on those that are not listed. Empty if there are none.
std::string rest_of(const Listing& listing);

/// What ran where, and what limits the result.
std::vector<std::string> heading_of(const Result& result, bool with_time_lines = true);

/// Of one device: its coverage, a GPU's idle time, and the time of a model's step.
std::vector<std::string> time_lines(const Result& result);

/// "Coverage: 90% of the `whole` has a bound, and a limiter explains 80%."
std::string coverage_of(const Result& result, const Totals& totals, std::string_view whole);

/// Whether its kernels have least times in place of efficiencies.
bool is_projection(const Result& result);

/// Without long template arguments.
std::string short_label(const Kernel& kernel);

std::string place_cell(const Kernel& kernel);
std::string time_cell(const Timing& time);
std::string lost_cell(const Kernel& kernel, const Placement& placement);

}  // namespace roofline
