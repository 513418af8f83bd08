// Watches a running program from outside.
#include "features/profile/sampling.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "features/profile/cpu_contention.hpp"
#include "features/profile/precise_sleeps.hpp"
#include "features/profile/trace_windows.hpp"

namespace roofline::profile {
namespace {

using Clock = std::chrono::steady_clock;

/// 10 kHz while the run is short and needs the samples, easing to 1 kHz.
double mean_gap(double elapsed_seconds) {
  constexpr double kSamplesPerDoubling = 2000;
  return std::clamp(elapsed_seconds / kSamplesPerDoubling, 100e-6, 1e-3);
}

/// With no CPU to spare, each sample holds a thread up for 10 to 50 microseconds.
double mean_gap_on_busy_cpus(double elapsed_seconds) {
  constexpr double kSamplesPerDoubling = 500;
  return std::clamp(elapsed_seconds / kSamplesPerDoubling, 1e-3, 2.5e-3);
}

std::size_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

bool is_warming_up(const Mapping& mapping, const abi::Slot& slot, KernelId kernel) {
  if (slot.call_table == 0 || kernel == 0) {
    return false;
  }
  const auto* entry = mapping.view<abi::CallTable>(slot.call_table).front().find(kernel);
  return entry != nullptr && entry->kernel == kernel && entry->calls <= mapping.warm_up_calls();
}

/// Where the threads are at one moment.
struct Sighting {
  void take(const Mapping& mapping) {
    markers.clear();
    threads.clear();
    regions.clear();
    for (const abi::Slot& slot : mapping.used_slots()) {
      if (slot.thread == 0) {
        continue;
      }
      const std::uint64_t marker = slot.marker.load(std::memory_order_relaxed);
      markers.push_back(is_warming_up(mapping, slot, marker & abi::kIdMask) ? kWarmingUp : marker);
      threads.push_back({slot.thread, markers.back(), &slot.marker});
      if (const abi::Offset counters = slot.first_counters; counters != 0) {
        threads.back().marker_address =
            std::bit_cast<std::uint64_t>(mapping.view<abi::Counters>(counters).front().marker);
        threads.back().marker_offset = abi::slot_offset(&slot - mapping.header().slots);
      }
      const std::size_t depth = std::min<std::size_t>(slot.open.depth, abi::kDeepestRegion);
      for (std::size_t i = 0; i < depth; ++i) {
        regions.push_back(slot.open.ids[i] | (marker & abi::kInUncountedCall));
      }
    }
  }

  std::vector<std::uint64_t> markers;
  std::vector<MarkedThread> threads;
  std::vector<std::uint64_t> regions;
};

class RunSampler {
 public:
  RunSampler(const Mapping& mapping, const RunClock& clock, MachineCode* machine_code,
             const std::optional<Device>& caches, Part& part)
      : mapping_(&mapping),
        clock_(&clock),
        machine_code_(machine_code),
        part_(&part),
        harvest_(mapping),
        previous_(clock.start) {
    if (caches && machine_code != nullptr) {
      windows_.emplace(*caches, *machine_code, mapping, harvest_);
    }
  }

  CountedRun run() {
    constexpr int kSamplesBetweenChecks = 16;
    for (int sample = 1; take_sample() && follow_part(); ++sample) {
      if (sample % kSamplesBetweenChecks == 0) {
        harvest_.take_ended();
      }
      wait();
      // By now, the threads that the sample stopped are running again.
      check_contention();
    }
    CountedRun run{.seconds = elapsed_, .cpu_wait_share = contention_.wait_share()};
    if (windows_) {
      run.views = windows_->finish();
      tallies_.delay = windows_->delay;
    }
    complete(run, harvest_, tallies_, machine_code_, mapping_->warm_up_calls());
    if (part_->waits_for_start()) {
      run.warnings.emplace_back(
          "the run was over before the time of --after, so all of it is in the profile");
    }
    return run;
  }

 private:
  /// Returns whether the program goes on.
  bool take_sample() {
    seen_.take(*mapping_);
    const Clock::time_point now = Clock::now();
    // Asked after the clock is read, since roofline may have been suspended just before.
    const RunState state = clock_->state();
    const double since_last = Seconds(now - std::exchange(previous_, now)).count();
    const double gap = since_last - std::exchange(held_seconds_, 0);
    if (state == RunState::ended) {
      seen_ = {};
    }
    if (state == RunState::suspended ||
        (state == RunState::running && machine_code_ != nullptr && machine_code_->is_suspended())) {
      return true;
    }
    elapsed_ += since_last;
    machine_code_ != nullptr ? machine_code_->add_sample(gap, seen_.threads, tallies_.kernels)
                             : tallies_.kernels.add_sample(gap, seen_.markers);
    tallies_.regions.add_sample(gap, seen_.regions);
    harvest_.stalls.add_sample(gap);
    if (windows_) {
      windows_->add_sample(gap, seen_.regions);
    }
    return state != RunState::ended;
  }

  /// An innermost loop adds its counts when it is left, so a start by the clock waits for that.
  bool has_fresh_counts() {
    constexpr double kMostSeconds = 0.5;
    std::map<KernelId, double> sizes = harvest_.so_far(&ModuleMeanings::Counter::size);
    if (!start_is_due_at_) {
      start_is_due_at_ = elapsed_;
      for (const std::uint64_t marker : seen_.markers) {
        if (const KernelId id = marker & abi::kIdMask;
            id == marker && harvest_.meanings.counts_work_of(id)) {
          stale_sizes_[id] = sizes[id];
        }
      }
    }
    std::erase_if(stale_sizes_, [&](const auto& own) { return sizes[own.first] != own.second; });
    return stale_sizes_.empty() || elapsed_ > *start_is_due_at_ + kMostSeconds;
  }

  /// Returns whether the profile goes on.
  bool follow_part() {
    const Part::Turn turn = part_->turn_at(elapsed_);
    if (turn == Part::Turn::start || (turn == Part::Turn::start_by_clock && has_fresh_counts())) {
      if (windows_) {
        windows_->restart();
      }
      harvest_.restart();
      machine_code_ != nullptr ? machine_code_->restart() : void(tallies_.kernels = {});
      tallies_.begun_before.clear();
      for (const auto& [id, size] : std::exchange(stale_sizes_, {})) {
        tallies_.begun_before.insert(id);
      }
      contention_ = {};
      elapsed_ = 0;
      previous_ = Clock::now();
      part_->note_start();
    }
    return turn != Part::Turn::stop;
  }

  /// In a trace window, it is roofline's own simulation that takes a CPU.
  void check_contention() {
    if (windows_ && windows_->is_tracing()) {
      contention_.pause();
      return;
    }
    if (previous_ < next_check_) {
      return;
    }
    std::set<pid_t> ids;
    for (const MarkedThread& thread : seen_.threads) {
      if (thread.marker != abi::kWaiting) {
        ids.insert(thread.id);
      }
    }
    if (machine_code_ != nullptr) {
      std::ranges::copy(machine_code_->running_ids(), std::inserter(ids, ids.end()));
    }
    // No sample is taken meanwhile, so some threads have to stand for all.
    constexpr std::ptrdiff_t kMostThreads = 16;
    ids.erase(std::next(ids.begin(), std::min(kMostThreads, std::ssize(ids))), ids.end());
    std::vector<CpuContention::RunningThread> running;
    for (const pid_t id : ids) {
      if (const std::optional<int> cpu = cpu_of_running(id)) {
        running.push_back({id, cpu_use_of(id, id).value_or(CpuUse{}), *cpu == sched_getcpu()});
      }
    }
    contention_.add_check(running);
    // Reading a thread's files takes a hundredth of this.
    constexpr auto kGapPerThread = std::chrono::milliseconds(2);
    next_check_ = previous_ + (std::max<std::ptrdiff_t>(1, std::ssize(ids)) * kGapPerThread);
  }

  void wait() {
    const auto at_work = machine_code_ != nullptr ? machine_code_->threads_at_work() : std::nullopt;
    const bool is_free = std::max(seen_.markers.size(), at_work.value_or(0)) < cpus_ &&
                         !contention_.is_sampler_in_the_way();
    // Hot machine code keeps the full rate for longer, so that a small kernel is timed to some 7%.
    // Uneven gaps keep the samples from falling into step with the program's own rhythm.
    const double gap =
        (is_free ? mean_gap(at_work ? elapsed_ / 10 : elapsed_) : mean_gap_on_busy_cpus(elapsed_)) *
        std::uniform_real_distribution(0.5, 1.5)(random_);
    if (windows_) {
      held_seconds_ = windows_->serve(
          gap, !part_->waits_for_start() && std::ranges::count(seen_.markers, kWarmingUp) == 0);
    } else if (machine_code_ != nullptr) {
      held_seconds_ = machine_code_->serve(gap);
    } else {
      std::this_thread::sleep_for(Seconds(gap));
    }
  }

  const Mapping* mapping_;
  const RunClock* clock_;
  MachineCode* machine_code_;
  Part* part_;
  std::size_t cpus_ = usable_cpus();
  std::minstd_rand random_{std::random_device{}()};
  Harvest harvest_;
  Tallies tallies_;
  std::optional<TraceWindows> windows_;
  Sighting seen_;
  CpuContention contention_;
  Clock::time_point next_check_;  ///< Of the contention.
  Clock::time_point previous_;
  double held_seconds_ = 0;
  double elapsed_ = 0;  ///< Since the start of the profile.
  std::optional<double> start_is_due_at_;
  std::map<KernelId, double> stale_sizes_;  ///< Of the loops that threads were in then.
};

}  // namespace

CountedRun watch_counted_run(const Mapping& mapping, const RunClock& clock,
                             MachineCode* machine_code, const std::optional<Device>& caches,
                             Part& part) {
  const PreciseSleeps precise;
  CountedRun run = RunSampler(mapping, clock, machine_code, caches, part).run();
  part.note_stop();
  while (clock.state() != RunState::ended) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return run;
}

}  // namespace roofline::profile
