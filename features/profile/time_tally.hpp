// Turns samples of the threads' markers into each kernel's time and its error. Reads no clock.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "roofline/model/workload.hpp"

namespace roofline::profile {

class TimeTally {
 public:
  /// `markers` has one for each thread, seen `gap_seconds` after the sample before.
  void add_sample(double gap_seconds, std::span<const std::uint64_t> markers);

  /// By kernel id.
  [[nodiscard]] std::map<std::uint64_t, Timing> timings() const;

  /// Summed over threads. Without trace windows, each kernel would have had its share of its time,
  /// and the threads that waited meanwhile would have waited that much less.
  [[nodiscard]] double waiting_seconds(
      const std::map<std::uint64_t, double>& untraced_shares = {}) const;

  /// During which every marker was `abi::kOutside`.
  [[nodiscard]] double outside_seconds() const { return outside_seconds_; }

  /// Thread time, by the marker of each uncounted call.
  [[nodiscard]] const auto& seconds_in_calls() const { return seconds_in_calls_; }

 private:
  struct Presence {
    int threads = 0;
    int in_calls = 0;
  };
  struct Sum {
    Timing time;
    double variance = 0;
    double overlap_seconds = 0;
    double waiting_seconds = 0;  ///< Of other threads. Kernels that run at once share it.
    std::map<int, double> thread_seconds_by_team;
  };

  std::unordered_map<std::uint64_t, Sum> sums_;
  std::map<std::uint64_t, Presence> previous_;
  std::vector<std::uint64_t> previous_markers_;
  std::unordered_map<std::uint64_t, double> seconds_in_calls_;
  double waiting_seconds_ = 0;
  double outside_seconds_ = 0;
};

}  // namespace roofline::profile
