// The launches that a GPU ran, and the work that is known of each.
#include "roofline/model/launch_work.hpp"

#include <algorithm>

namespace roofline {

Workload WorkSum::total(std::span<const Workload> works) const {
  Workload sum;
  if (scales_.empty()) {
    return sum;
  }
  const Workload& largest = works[std::ranges::max_element(scales_, {}, [&](const auto& own) {
                                    return size_of(works[own.first]) * own.second;
                                  })->first];
  sum = {.origin = largest.origin,
         .footprint = largest.footprint,
         .traffic_origin = largest.traffic_origin,
         .traffic_note = largest.traffic_note,
         .interpreted = largest.interpreted,
         .source = largest.source,
         .hot_loop = largest.hot_loop};
  double sectors = 0;
  std::map<Level, double> served;
  for (const auto& [index, scale] : scales_) {
    const Workload& one = works[index];
    add_counts(sum, one, scale);
    add_traffic(sum, one, scale);
    for (const auto& [dtype, ops] : one.declared_ops) {
      sum.declared_ops[dtype] += scale * ops;
    }
    sectors += one.interpreted ? scale * one.interpreted->sectors : 0;
    for (const auto& [level, bytes] : one.bytes) {
      served[level] += scale * bytes.total() * served_share(one, level);
    }
  }
  if (sum.interpreted) {
    sum.interpreted->sectors = sectors;
    for (auto& [level, share] : sum.interpreted->served_share) {
      share = served[level] > 0 ? served[level] / sum.bytes[level].total() : share;
    }
  }
  return sum;
}

}  // namespace roofline
