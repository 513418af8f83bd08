// Finds out whether the program's threads have to share their CPUs.
#include "features/profile/cpu_contention.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace roofline::profile {

double cpu_wait_share(double ran_seconds, double waited_seconds) {
  // Many of the scheduler's slices.
  constexpr double kLeastSeconds = 0.1;
  const double wanted = ran_seconds + waited_seconds;
  return wanted >= kLeastSeconds ? waited_seconds / wanted : 0;
}

std::optional<std::string> warning_of_cpu_waits(double share) {
  // In a long run on busy CPUs, roofline's own work causes less than this.
  constexpr double kNotableShare = 0.15;
  if (share <= kNotableShare) {
    return std::nullopt;
  }
  return fmt::format(
      "the run was disturbed: its threads waited for a CPU for {:.0f}% of their time, which "
      "lengthens the times of its work on the CPU; give it a free CPU for each thread",
      100 * share);
}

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

}  // namespace roofline::profile
