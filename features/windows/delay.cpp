// Takes the time that tracing added out of the times of kernels, regions and the program.
#include "features/windows/delay.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "features/runtime/abi.hpp"

namespace roofline::windows {

void Delay::add_sample(double gap_seconds, std::span<const KernelId> kernels,
                       std::span<const std::uint64_t> regions) {
  const double share = gap_seconds / static_cast<double>(std::max<std::size_t>(1, kernels.size()));
  for (const KernelId id : kernels) {
    Account& account = in_this_window_[id];
    account.thread_seconds += gap_seconds;
    account.by_scope[kProgram] += share;
    for (const std::uint64_t region : regions) {
      account.by_scope[region & abi::kIdMask] += share;
    }
  }
  for (const KernelId id : std::set(kernels.begin(), kernels.end())) {
    in_this_window_[id].seconds += gap_seconds;
    ++in_this_window_[id].samples;
  }
}

void Delay::add_hold(double seconds, std::span<const std::uint64_t> regions) {
  held_[kProgram] += seconds;
  for (const std::uint64_t region : regions) {
    held_[region & abi::kIdMask] += seconds;
  }
}

void Delay::end_window(const std::map<KernelId, double>& requested) {
  std::map<KernelId, Account> window = std::exchange(in_this_window_, {});
  for (const auto& [id, bytes] : requested) {
    Account& sum = accounts_[id];
    const Account& own = window[id];
    sum.requested += bytes;
    sum.seconds += own.seconds;
    sum.thread_seconds += own.thread_seconds;
    sum.samples += own.samples;
    for (const auto& [scope, seconds] : own.by_scope) {
      sum.by_scope[scope] += seconds;
    }
  }
}

double Delay::correct(KernelId id, Kernel& kernel) {
  // With more of its work in windows, the rest says too little of its pace.
  constexpr double kMostTracedShare = 0.9;
  const auto found = accounts_.find(id);
  Timing& time = kernel.time;
  if (found == accounts_.end() || time.thread_seconds <= 0 || requested_bytes(kernel.work) <= 0) {
    return 1;
  }
  Account& own = found->second;
  const double traced_share = own.requested / requested_bytes(kernel.work);
  const double in_per_out =
      std::min(traced_share, kMostTracedShare) / (1 - std::min(traced_share, kMostTracedShare));
  // Its uncounted calls are not traced.
  const double counted = 1 - uncounted_share(time);
  const auto added = [&](double all, double in_windows) {
    const double outside = std::max(0.0, (counted * all) - in_windows);
    return std::min(counted * all, std::max(0.0, in_windows - (in_per_out * outside)));
  };
  const double added_seconds = added(time.seconds, own.seconds);
  const double before = time.thread_seconds;
  own.added_share = own.seconds > 0 ? added_seconds / own.seconds : 0;
  time.seconds -= added_seconds;
  time.thread_seconds = std::max(time.seconds, before - added(before, own.thread_seconds));
  // The edges of a window, and how far its pace there may have been from that outside.
  constexpr double kPaceError = 0.1;
  time.seconds_error =
      std::hypot(time.seconds_error * (1 + in_per_out), kPaceError * (own.seconds - added_seconds));
  // A kernel that ran mostly in windows keeps its row, but is too short for a rate.
  time.samples = std::max(std::min(time.samples, kLeastTimeSamples - 1),
                          traced_share > kMostTracedShare ? 0 : time.samples - own.samples);
  return time.thread_seconds / before;
}

void Delay::restart() {
  for (const auto& [id, account] : std::exchange(accounts_, {})) {
    for (const auto& [scope, seconds] : account.by_scope) {
      held_[scope] += account.added_share * seconds;
    }
  }
  held_.erase(kProgram);
}

double Delay::of_scope(std::uint64_t scope) const {
  double seconds = held_.contains(scope) ? held_.at(scope) : 0;
  for (const auto& [id, account] : accounts_) {
    if (const auto found = account.by_scope.find(scope); found != account.by_scope.end()) {
      seconds += account.added_share * found->second;
    }
  }
  return seconds;
}

}  // namespace roofline::windows
