// Turns a finished program's counters into its kernels' operations and requested bytes.
#pragma once

#include <map>

#include "features/profile/mapping.hpp"
#include "roofline/workload.hpp"

namespace roofline::profile {

/// Has every kernel of the modules that ran, also those that did no work.
std::map<KernelId, Kernel> read_counts(const Mapping& mapping);

}  // namespace roofline::profile
