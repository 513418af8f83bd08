// Finds out whether the program's threads have to share their CPUs.
#include "features/profile/cpu_contention.hpp"

#include <algorithm>
#include <utility>

namespace roofline::profile {

void CpuContention::add_check(std::span<const RunningThread> threads) {
  // It takes four checks to be sure, since a thread that roofline has stopped often resumes on the
  // sampler's CPU for a moment.
  constexpr double kFading = 0.2;
  const bool is_in_the_way = std::ranges::any_of(threads, &RunningThread::is_on_samplers_cpu);
  in_the_way_ += kFading * ((is_in_the_way ? 1 : 0) - in_the_way_);

  const std::map<pid_t, CpuUse> before = std::exchange(latest_, {});
  for (const RunningThread& thread : threads) {
    latest_[thread.id] = thread.use;
    // A thread that calls `exec` takes over the id of the main thread, with totals of its own.
    if (const auto then = before.find(thread.id);
        then != before.end() && thread.use.seconds >= then->second.seconds &&
        thread.use.waited_seconds >= then->second.waited_seconds) {
      ran_seconds_ += thread.use.seconds - then->second.seconds;
      waited_seconds_ += thread.use.waited_seconds - then->second.waited_seconds;
    }
  }
}

double CpuContention::wait_share() const {
  // Many of the scheduler's slices.
  constexpr double kLeastSeconds = 0.1;
  const double wanted = ran_seconds_ + waited_seconds_;
  return wanted >= kLeastSeconds ? waited_seconds_ / wanted : 0;
}

}  // namespace roofline::profile
