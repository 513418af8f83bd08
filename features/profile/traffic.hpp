// Feeds a running program's accesses to the cache simulator, and carries the result over to the
// counted run.
#pragma once

#include <functional>
#include <map>

#include "features/profile/mapping.hpp"
#include "roofline/machine.hpp"
#include "roofline/workload.hpp"

namespace roofline::profile {

struct SimulatedTraffic {
  std::map<Level, Bytes> bytes;  ///< L1's are what the traffic run asked for.
  double footprint = 0;
};

using TrafficByKernel = std::map<KernelId, SimulatedTraffic>;

/// Simulates until `is_running` says no and every access has been read.
TrafficByKernel watch_traffic_run(const Mapping& mapping, const Device& device,
                                  const std::function<bool()>& is_running);

/// Whether the two runs asked for the same bytes in all, to within 1%.
bool same_work(const std::map<KernelId, Kernel>& kernels, const TrafficByKernel& traffic);

/// A kernel that did another amount of work in the traffic run gets its traffic as a ratio to the
/// bytes that it asked for, marked as estimated. One that did too little for that gets none.
void carry_over(const TrafficByKernel& traffic, const Device& device,
                std::map<KernelId, Kernel>& kernels);

}  // namespace roofline::profile
