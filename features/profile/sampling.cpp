// Watches a running program from outside.
#include "features/profile/sampling.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include "features/profile/counts.hpp"
#include "features/profile/time_tally.hpp"

namespace roofline::profile {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// 10 kHz while the run is short and needs the samples, easing to 1 kHz, which costs a program
/// that uses every core under 1%.
double mean_gap(double elapsed_seconds) {
  constexpr double kSamplesPerDoubling = 2000;
  return std::clamp(elapsed_seconds / kSamplesPerDoubling, 100e-6, 1e-3);
}

/// Linux may add 50 microseconds to a sleep by default, and then wakes it with other timers.
class PreciseSleeps {
 public:
  PreciseSleeps() { prctl(PR_SET_TIMERSLACK, 1000UL); }
  PreciseSleeps(const PreciseSleeps&) = delete;
  PreciseSleeps& operator=(const PreciseSleeps&) = delete;
  ~PreciseSleeps() { prctl(PR_SET_TIMERSLACK, 0UL); }
};

/// A child of the program that was killed cannot give its slot back.
void free_slots_of_dead_processes(const Mapping& mapping, std::vector<KernelId>& cut_short) {
  for (abi::Slot& slot : mapping.used_slots()) {
    const std::int32_t process = slot.process;
    if (process > 0 && kill(process, 0) != 0 && errno == ESRCH) {
      cut_short.push_back(slot.marker.exchange(abi::kOutside));
      slot.process = 0;
    }
  }
}

bool did_anything(const Kernel& kernel) {
  const Workload& work = kernel.work;
  return kernel.time.samples > 0 || kernel.cut_short || !work.operations.empty() ||
         requested_bytes(work) > 0 || !work.math_calls.empty() || !work.uncounted_calls.empty() ||
         !work.uncounted_instructions.empty();
}

}  // namespace

CountedRun watch_counted_run(const Mapping& mapping, Clock::time_point start,
                             const std::function<bool()>& is_running) {
  constexpr int kSamplesBetweenChecks = 16;
  const PreciseSleeps precise;
  // Uneven gaps keep the samples from falling into step with the program's own rhythm.
  std::minstd_rand random(std::random_device{}());
  std::uniform_real_distribution jitter(0.5, 1.5);

  TimeTally tally;
  std::vector<std::uint64_t> markers;
  std::vector<std::uint64_t> last_markers;
  Clock::time_point previous = start;
  for (int sample = 1; is_running(); ++sample) {
    const Clock::time_point now = Clock::now();
    markers.clear();
    for (const abi::Slot& slot : mapping.used_slots()) {
      markers.push_back(slot.marker.load(std::memory_order_relaxed));
    }
    tally.add_sample(Seconds(now - previous).count(), markers);
    previous = now;
    if (sample % kSamplesBetweenChecks == 0) {
      free_slots_of_dead_processes(mapping, last_markers);
    }
    std::this_thread::sleep_for(Seconds(mean_gap(Seconds(now - start).count()) * jitter(random)));
  }
  const Clock::time_point end = Clock::now();
  tally.add_sample(Seconds(end - previous).count(), {});
  for (const abi::Slot& slot : mapping.used_slots()) {
    last_markers.push_back(slot.marker);
  }

  CountedRun run{.kernels = read_counts(mapping),
                 .seconds = Seconds(end - start).count(),
                 .waiting_seconds = tally.waiting_seconds()};
  const auto timings = tally.timings();
  for (auto& [id, kernel] : run.kernels) {
    if (const auto timing = timings.find(id); timing != timings.end()) {
      kernel.time = timing->second;
    }
    // Calls into other counted modules pass through the marker of an uncounted call.
    if (kernel.work.uncounted_calls.empty() && kernel.work.math_calls.empty()) {
      kernel.time.uncounted_seconds = 0;
    }
    kernel.cut_short =
        kernel.is_loop && std::ranges::any_of(last_markers, [&, id = id](auto marker) {
          return (marker & abi::kIdMask) == id;
        });
  }
  std::erase_if(run.kernels, [](const auto& entry) { return !did_anything(entry.second); });
  return run;
}

}  // namespace roofline::profile
