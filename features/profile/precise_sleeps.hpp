// Short sleeps that end on time, for as long as one of these lives.
#pragma once

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace roofline::profile {

/// Linux may add 50 microseconds to a sleep by default, and then wakes it with other timers. And a
/// program that has just woken on our CPU keeps it for some milliseconds, unless our slice is
/// shorter.
class PreciseSleeps {
 public:
  PreciseSleeps() {
    prctl(PR_SET_TIMERSLACK, 1000UL);
    ask_for_slice(100'000);
  }
  PreciseSleeps(const PreciseSleeps&) = delete;
  PreciseSleeps& operator=(const PreciseSleeps&) = delete;
  ~PreciseSleeps() {
    prctl(PR_SET_TIMERSLACK, 0UL);
    ask_for_slice(0);
  }

 private:
  /// 0 is the default. Linux heeds it from 6.12 on.
  static void ask_for_slice(std::uint64_t nanoseconds) {
    // The first version of `sched_attr`, which older C libraries lack.
    struct {
      std::uint32_t size, policy;
      std::uint64_t flags;
      std::int32_t nice;
      std::uint32_t priority;
      std::uint64_t runtime, deadline, period;
    } settings{};
    if (syscall(SYS_sched_getattr, 0, &settings, sizeof settings, 0) == 0 &&
        settings.policy == SCHED_OTHER) {
      settings.runtime = nanoseconds;
      syscall(SYS_sched_setattr, 0, &settings, 0);
    }
  }
};

}  // namespace roofline::profile
