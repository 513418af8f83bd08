// Watches a running program from outside: no signals, and no clock reads in its code.
#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "features/profile/mapping.hpp"
#include "roofline/workload.hpp"

namespace roofline::profile {

struct CountedRun {
  std::map<KernelId, Kernel> kernels;  ///< Those that did work or were seen by a sample.
  double seconds = 0;
  double waiting_seconds = 0;
};

/// Samples the threads' markers until `is_running` says no, and then reads the counters.
CountedRun watch_counted_run(const Mapping& mapping, std::chrono::steady_clock::time_point start,
                             const std::function<bool()>& is_running);

}  // namespace roofline::profile
