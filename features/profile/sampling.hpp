// Watches a running program from outside: no signals, and no clock reads in its kernels.
#pragma once

#include "features/profile/counted_run.hpp"
#include "features/profile/part.hpp"
#include "roofline/model/machine.hpp"
#include "system/process.hpp"

namespace roofline::profile {

/// Samples the threads' markers until the program or its `part` has ended, and then reads the
/// counters. It returns when the program has ended. `machine_code` may be null. With that and
/// `caches`, it traces windows of the run.
CountedRun watch_counted_run(const Mapping& mapping, const RunClock& clock,
                             MachineCode* machine_code, const std::optional<Device>& caches,
                             Part& part);

}  // namespace roofline::profile
