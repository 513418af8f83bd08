// What is known of the code of one kernel that ran in several ranks.
#pragma once

#include <span>

#include "roofline/model/workload.hpp"

namespace roofline {

/// Gives `sum` the lines, strides, trips and hot loop of `parts`, each weighed by its time.
void sum_code(std::span<const Kernel> parts, Kernel& sum);

}  // namespace roofline
