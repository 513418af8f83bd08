// The profiles of code over several ranks or kernels: their mean, and which keep a listing.
#pragma once

#include <span>

#include "roofline/model/workload.hpp"

namespace roofline {

/// Gives `sum` the lines, strides, trips and hot loop of `parts`. Shares are weighed by time.
void sum_code(std::span<const Kernel> parts, Kernel& sum);

/// Gives a rank's kernel that lists no instructions those of the job's, without their shares.
void borrow_listing(const Kernel& sum, Kernel& part);

/// Leaves of its hot loop only the trip count.
void drop_listing(Kernel& kernel);

/// Does that to all but the longest, since a sweep or a model could have hundreds.
void drop_minor_listings(std::vector<Kernel*> kernels);

}  // namespace roofline
