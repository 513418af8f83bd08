// Reduces samples to a rate, and says whether they are enough.
#include "microbench/statistics.hpp"

#include <algorithm>
#include <functional>
#include <vector>

namespace roofline::microbench {
namespace {

// So many samples must agree before chance is ruled out.
constexpr std::size_t kConfirmations = 4;

/// The highest few, in falling order.
std::vector<double> top_of(std::vector<double> values) {
  const auto end =
      values.begin() + static_cast<std::ptrdiff_t>(std::min(values.size(), kConfirmations + 1));
  std::partial_sort(values.begin(), end, values.end(), std::greater{});
  return {values.begin(), end};
}

/// The very best may stand alone, as a fluke of the clock does.
bool is_confirmed(const std::vector<double>& top, double tolerance) {
  return top.size() > kConfirmations && top.back() >= top[1] * (1 - tolerance) &&
         top[1] >= top[0] * (1 - (3 * tolerance));
}

}  // namespace

std::vector<double> undisturbed_clock(std::span<const double> readings) {
  constexpr std::ptrdiff_t kReach = 25;
  std::vector<double> clock;
  for (std::ptrdiff_t i = 0; i + 1 < std::ssize(readings); ++i) {
    clock.push_back(
        *std::max_element(readings.begin() + std::max(0L, i + 1 - kReach),
                          readings.begin() + std::min(std::ssize(readings), i + 1 + kReach)));
  }
  return clock;
}

Summary summarise(std::span<const Sample> samples, double tolerance) {
  std::vector<double> rates;
  std::vector<double> per_cycle;
  Sample total;
  for (const Sample& sample : samples) {
    rates.push_back(sample.rate());
    total.work += sample.work;
    total.seconds += sample.seconds;
    if (sample.clock_hz > 0) {
      per_cycle.push_back(sample.rate() / sample.clock_hz);
    }
  }
  if (rates.empty()) {
    return {};
  }
  const std::vector<double> top_rates = top_of(rates);
  const std::vector<double> top_per_cycle = top_of(per_cycle);
  const auto median = rates.begin() + (std::ssize(rates) / 2);
  std::ranges::nth_element(rates, median);

  // What runs at the core's clock repeats per cycle, however the clock moves; DRAM, per second.
  Summary summary{
      .best = top_rates.front(),
      .sustained = total.rate(),
      .spread = 1 - (*median / top_rates.front()),
      .samples = static_cast<int>(rates.size()),
      .steady = is_confirmed(top_rates, tolerance) || is_confirmed(top_per_cycle, tolerance)};
  if (top_per_cycle.size() > 1) {
    summary.work_per_cycle = top_per_cycle[1];
    summary.clock_hz = summary.best / top_per_cycle[1];
  }
  return summary;
}

}  // namespace roofline::microbench
