// Reduces samples to a rate, and says whether they are enough. It sees only numbers.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace roofline::microbench {

struct Sample {
  double work = 0;
  double seconds = 0;
  double clock_hz = 0;  ///< 0 where it was not read.

  [[nodiscard]] double rate() const { return work / seconds; }
};

/// The clock for each sample, from readings taken before, between and after them. A disturbed
/// reading is too low and the clock moves slowly, so it is the highest of the readings nearby.
std::vector<double> undisturbed_clock(std::span<const double> readings);

struct Summary {
  double best = 0;       ///< Work each second.
  double sustained = 0;  ///< All the work over all the time.
  double spread = 0;     ///< How far the median falls short of the best, as a share.
  std::optional<double> work_per_cycle;
  std::optional<double> clock_hz;  ///< At which the best rate is that work each cycle.
  int samples = 0;
  bool steady = false;  ///< Enough samples confirm the best to within the tolerance.
};

/// Noise only ever slows a sample, so the truth is at the top, where undisturbed samples pile up.
Summary summarise(std::span<const Sample> samples, double tolerance);

}  // namespace roofline::microbench
