// Reduces samples to a rate, and says whether they are enough.
#include "microbench/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace roofline::microbench {
namespace {

// So many samples must agree before chance is ruled out.
constexpr std::size_t kConfirmations = 5;
// Readings further apart mean that the clock moved during the sample, or one was disturbed.
constexpr double kClockAgreement = 0.005;

/// The middle of the highest group of values that agree. They are sorted, the highest first.
std::optional<double> highest_confirmed(const std::vector<double>& values, double tolerance) {
  for (std::size_t i = 0; i + kConfirmations <= values.size(); ++i) {
    if (values[i + kConfirmations - 1] >= values[i] * (1 - tolerance)) {
      return values[i + (kConfirmations / 2)];
    }
  }
  return std::nullopt;
}

}  // namespace

Summary summarise(std::span<const Sample> samples, double tolerance) {
  std::vector<double> rates;
  std::vector<double> per_cycle;
  Sample total;
  for (const Sample& sample : samples) {
    rates.push_back(sample.rate());
    total.work += sample.work;
    total.seconds += sample.seconds;
    const double clock = std::max(sample.clock_before_hz, sample.clock_after_hz);
    if (clock > 0 &&
        std::abs(sample.clock_before_hz - sample.clock_after_hz) <= kClockAgreement * clock) {
      per_cycle.push_back(sample.rate() / clock);
    }
  }
  if (rates.empty()) {
    return {};
  }
  std::ranges::sort(rates, std::greater{});
  std::ranges::sort(per_cycle, std::greater{});

  Summary summary{.best = rates.front(),
                  .sustained = total.rate(),
                  .spread = 1 - (rates[rates.size() / 2] / rates.front()),
                  .work_per_cycle = highest_confirmed(per_cycle, tolerance),
                  .samples = static_cast<int>(rates.size())};
  // A rate that repeats is steady; so is one that differs from the rest only by its clock.
  const auto is_top = [&](std::optional<double> confirmed, const std::vector<double>& values) {
    return confirmed && *confirmed >= values[1] * (1 - (2 * tolerance));
  };
  summary.steady = is_top(highest_confirmed(rates, tolerance), rates) ||
                   is_top(summary.work_per_cycle, per_cycle);
  if (summary.work_per_cycle) {
    summary.clock_hz = summary.best / *summary.work_per_cycle;
  }
  return summary;
}

}  // namespace roofline::microbench
