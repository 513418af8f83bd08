// Reduces samples to a rate, and says whether they are enough. It sees only numbers.
#pragma once

#include <optional>
#include <span>

namespace roofline::microbench {

struct Sample {
  double work = 0;
  double seconds = 0;
  double clock_before_hz = 0;  ///< 0 where the clock was not read.
  double clock_after_hz = 0;

  [[nodiscard]] double rate() const { return work / seconds; }
};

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
