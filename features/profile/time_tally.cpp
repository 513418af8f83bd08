// Turns samples of the threads' markers into each kernel's time and its error.
//
// A gap between two samples is shared evenly between what each saw. The variance is the estimator
// of successive differences: half the squared gap, for each gap at whose ends the kernel was seen
// only once. For a kernel that comes and goes faster than the samples that is the binomial
// variance, and for one long stay it is just the doubt at both ends.
#include "features/profile/time_tally.hpp"

#include <algorithm>
#include <cmath>

#include "features/runtime/abi.hpp"

namespace roofline::profile {

void TimeTally::add_sample(double gap_seconds, std::span<const std::uint64_t> markers) {
  std::map<std::uint64_t, Presence> present;
  double waiting_seconds = 0;
  for (const std::uint64_t marker : markers) {
    if (const std::uint64_t kernel = marker & abi::kIdMask) {
      ++present[kernel].threads;
      present[kernel].in_calls += (marker & abi::kInUncountedCall) != 0 ? 1 : 0;
    } else if (marker == abi::kWaiting) {
      waiting_seconds += gap_seconds;
    }
  }
  waiting_seconds_ += waiting_seconds;

  for (const std::span<const std::uint64_t> end :
       {std::span<const std::uint64_t>(previous_markers_), markers}) {
    if (std::ranges::count(end, abi::kOutside) == std::ssize(end)) {
      outside_seconds_ += gap_seconds / 2;
    }
    for (const std::uint64_t marker : end) {
      if ((marker & abi::kInUncountedCall) != 0) {
        seconds_in_calls_[marker] += gap_seconds / 2;
      }
    }
  }
  previous_markers_.assign(markers.begin(), markers.end());

  const auto add_half_gap = [&](const auto& seen, const auto& other_end) {
    double at_work = 0;
    for (const auto& [kernel, presence] : seen) {
      at_work += presence.threads;
    }
    for (const auto& [kernel, presence] : seen) {
      Sum& sum = sums_[kernel];
      sum.overlap_seconds += (1 - (presence.threads / at_work)) * gap_seconds / 2;
      sum.time.seconds += gap_seconds / 2;
      sum.time.thread_seconds += presence.threads * gap_seconds / 2;
      sum.thread_seconds_by_team[presence.threads] += presence.threads * gap_seconds / 2;
      sum.time.uncounted_seconds += presence.in_calls * gap_seconds / 2;
      sum.variance += other_end.contains(kernel) ? 0 : gap_seconds * gap_seconds / 2;
    }
  };
  add_half_gap(previous_, present);
  add_half_gap(present, previous_);
  for (const auto& [kernel, presence] : present) {
    ++sums_[kernel].time.samples;
    sums_[kernel].waiting_seconds += waiting_seconds / static_cast<double>(present.size());
  }
  previous_ = std::move(present);
}

double TimeTally::waiting_seconds(const std::map<std::uint64_t, double>& untraced_shares) const {
  double seconds = waiting_seconds_;
  for (const auto& [kernel, share] : untraced_shares) {
    if (const auto sum = sums_.find(kernel); sum != sums_.end()) {
      seconds -= (1 - share) * sum->second.waiting_seconds;
    }
  }
  return std::max(0.0, seconds);
}

std::map<std::uint64_t, Timing> TimeTally::timings() const {
  std::map<std::uint64_t, Timing> timings;
  for (const auto& [kernel, sum] : sums_) {
    timings[kernel] = sum.time;
    timings[kernel].seconds_error = std::sqrt(sum.variance);
    timings[kernel].overlap = sum.time.seconds > 0 ? sum.overlap_seconds / sum.time.seconds : 0;
    // A brief parallel call should not put a serial kernel under the roofs of a whole team.
    constexpr double kBrief = 0.1;
    double in_smaller_teams = 0;
    for (const auto& [threads, thread_seconds] : sum.thread_seconds_by_team) {
      if (in_smaller_teams <= (1 - kBrief) * sum.time.thread_seconds) {
        timings[kernel].threads = threads;
      }
      in_smaller_teams += thread_seconds;
    }
  }
  return timings;
}

}  // namespace roofline::profile
