// Holds samples of machine code back until it is known whose they are. Reads no clock.
#pragma once

#include <deque>
#include <functional>

#include "features/profile/mapping.hpp"
#include "features/profile/time_tally.hpp"

namespace roofline::profile {

/// Where one thread was.
struct CodeSample {
  std::uint64_t marker = abi::kOutside;  ///< Of the code from our compilers.
  std::int32_t process = 0;
  std::uint64_t address = 0;   ///< If it was stopped for a look.
  KernelId kernel = 0;         ///< Of the machine code, or `abi::kWaiting`.
  bool is_counted = false;     ///< It was in that kernel's copy.
  bool is_minor = false;       ///< Its time stays with a counted caller.
  double stalled_seconds = 0;  ///< For which roofline kept it from its work, as far as is known.
};

/// Whether the marker leaves a thread's time to the machine code that it is in.
inline bool is_open(std::uint64_t marker) {
  return marker == abi::kOutside || (marker & abi::kInUncountedCall) != 0;
}

class CodeTally {
 public:
  using Ticket = std::pair<std::uint64_t, std::size_t>;

  /// Passes the oldest moment on, if it has waited long enough.
  void begin_moment(double gap_seconds, TimeTally& times);
  Ticket add(const CodeSample& sample);

  /// Null once it has been passed on.
  CodeSample* find(Ticket ticket);
  void revise(const std::function<void(CodeSample&)>& change);
  void flush(TimeTally& times);

  /// After `flush`, for a kernel that has its time.
  void extrapolate(KernelId id, Kernel& kernel) const;

 private:
  struct Moment {
    double gap_seconds;
    std::vector<CodeSample> samples;
  };

  void pass_on(TimeTally& times);

  std::deque<Moment> moments_;
  std::uint64_t passed_ = 0;
  TimeTally in_copies_;
  std::map<KernelId, Timing> copy_times_;
  std::map<KernelId, double> stalled_seconds_;
};

}  // namespace roofline::profile
