// The table of a job's ranks.
#pragma once

#include "roofline/reports/listing.hpp"

namespace roofline {

/// Each rank's time in the first kernels that are listed. Of many ranks, it has those that spent
/// the most and the least time there.
Table rank_table(const std::vector<Listed>& listed, const Result& result);

}  // namespace roofline
