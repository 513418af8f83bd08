// What the excerpts of a kernel show together.
#include "features/limiters/excerpt.hpp"

namespace roofline::limiters {

std::vector<Stride> strides_of(std::span<const Excerpt> excerpts, std::uint64_t kernel) {
  std::vector<Stride> strides;
  double weights = 0;
  for (const Excerpt& excerpt : excerpts) {
    if (excerpt.kernel == kernel) {
      weights += excerpt.weight;
      for (const Stride& own : excerpt.strides) {
        strides.emplace_back(own).share *= excerpt.weight;
      }
    }
  }
  for (Stride& own : strides) {
    own.share /= weights;
  }
  return main_strides(strides);
}

}  // namespace roofline::limiters
