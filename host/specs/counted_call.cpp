// Counts and times a spec's compiled kernel on this machine.
//
// The time comes from a build without counters. A counted run of as many calls shows what they do.
// The traffic of a call with warm caches is that of two calls less that of one.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/limiters/causes.hpp"
#include "host/programs/collector.hpp"
#include "host/programs/profile_run.hpp"
#include "host/specs/kernel_run.hpp"
#include "host/specs/runner.hpp"
#include "roofline/placement/view.hpp"

namespace roofline::host {
namespace {

// The timing makes about this many calls of a slow kernel.
constexpr double kMostSlowCalls = 10;

/// All the loops and functions that a call went through.
Kernel whole_of(const profile::CountedRun& run) {
  std::vector<Kernel> parts;
  double all = 0;
  for (const auto& [id, kernel] : run.kernels) {
    parts.push_back({.work = kernel.work});
    all += size_of(kernel.work);
  }
  Kernel whole = parts.empty() ? Kernel() : grouped(parts, Grouping::file).front();
  whole.work.bytes.try_emplace(Level::l1);
  for (const auto& [id, kernel] : run.kernels) {
    if (size_of(kernel.work) > all / 2) {
      whole.remarks = kernel.remarks;
      whole.interchange_helps = kernel.interchange_helps;
      whole.trips = kernel.trips;
    }
    if (size_of(kernel.work) >= all / 100) {
      whole.time.threads = std::max(whole.time.threads, kernel.time.threads);
      whole.work.traffic_note = std::max(whole.work.traffic_note, kernel.work.traffic_note);
    }
  }
  return whole;
}

/// That of the latest excerpt, which is the furthest from the kernel's start.
std::shared_ptr<const HotLoop> traced_loop(std::span<const limiters::Excerpt> excerpts) {
  if (excerpts.empty() || excerpts.back().listing.empty()) {
    return nullptr;
  }
  const auto& listing = excerpts.back().listing;
  const std::size_t length = stretch_to_list(std::vector<double>(listing.size())).second;
  auto loop = std::make_shared<HotLoop>(HotLoop{.left_out = listing.size() - length});
  for (const auto& [address, safe, whole] : std::span(listing).first(length)) {
    loop->instructions.push_back({address, {safe, whole}});
  }
  return loop;
}

bool is_alike(const Workload& work, const Workload& other) {
  return std::abs(size_of(work) - size_of(other)) <= size_of(other) / 100;
}

Workload mean_after_first(Workload all, const Workload& first, std::int64_t calls) {
  add_counts(all, first, -1);
  std::erase_if(all.operations, [](const auto& entry) { return entry.second <= 0; });
  Workload mean;
  add_counts(mean, all, 1 / static_cast<double>(calls - 1));
  return mean;
}

/// What the samples of a counted run show: the threads at work, and the time in uncounted calls.
void add_sampled(Timing& time, const profile::CountedRun& run, std::optional<int> most_threads) {
  constexpr int kLeastSamples = 10;
  Timing seen;
  for (const auto& [id, kernel] : run.kernels) {
    seen.thread_seconds += kernel.time.thread_seconds;
    seen.samples += kernel.time.samples;
    for (const auto& [callee, seconds] : kernel.time.seconds_by_callee) {
      seen.seconds_by_callee[callee] += seconds;
    }
  }
  if (seen.samples >= kLeastSamples) {
    // Threads may work side by side in different loops.
    const double at_once = seen.thread_seconds / (run.seconds - run.outside_seconds);
    time.threads = std::max(time.threads, static_cast<int>(std::ceil(at_once - 0.2)));
  }
  time.threads = std::min(time.threads, most_threads.value_or(time.threads));
  time.thread_seconds *= time.threads;
  for (const auto& [callee, seconds] : seen.seconds_by_callee) {
    time.uncounted_seconds += time.seconds_by_callee[callee] =
        time.thread_seconds * seconds / seen.thread_seconds;
  }
}

void take_second_call(Workload& work, const Workload& of_two) {
  for (auto& [level, bytes] : work.bytes) {
    if (row(level).moves_lines) {
      const Bytes both = of_two.bytes.at(level);
      bytes = {std::max(0.0, both.read - bytes.read), std::max(0.0, both.written - bytes.written)};
    }
  }
  for (const auto& [level, error] : of_two.traffic_error) {
    work.traffic_error[level] = std::hypot(work.traffic_error[level], error);
  }
}

class CallCounter {
 public:
  CallCounter(CallSite site, bool is_static, std::optional<Machine> figures, const Context& context)
      : site_(std::move(site)),
        is_static_(is_static),
        figures_(std::move(figures)),
        context_(&context) {}

  Kernel run(Traffic traffic, const std::optional<Machine>& caches) {
    ProfiledRun one = counted(1, /*restores=*/false);
    Kernel first = whole_of(one.counts);
    if (is_static_) {
      return first;
    }
    Repeated calls = repeat_faithfully(first);
    const bool is_like_first = is_alike(calls.kernel.work, first.work);
    if (is_like_first) {
      calls.kernel.work = first.work;
    } else {
      context_->observer.warning(
          "the first call does other work than the later ones, whose mean is shown");
    }
    if (!calls.drifted.empty()) {
      context_->observer.warning(
          fmt::format("repeated calls left subnormal numbers in '{}', which some CPUs are slow "
                      "with; choose values that stay in range",
                      calls.drifted));
    }
    Workload& work = calls.kernel.work;
    if (site_.cold_caches && !is_like_first) {
      work.traffic_note = "only the first call can be simulated with cold caches";
    } else if (caches && size_of(work) > 0) {
      add_deeper_levels(work, one, calls.restores, traffic, caches->device);
      work.footprint = is_like_first ? footprint_of(one.counts) : std::nullopt;
    }
    work.hot_loop = traced_loop(calls.excerpts);
    calls.kernel.strides = limiters::strides_of(calls.excerpts, 1);
    std::map<std::uint64_t, Kernel> kernels = {{1, calls.kernel}};
    if (figures_) {
      // Where the timing settled early, the machine is quiet enough for the probes to do the same.
      constexpr double kLeastProbeSeconds = 0.02;
      find_causes({std::move(calls.excerpts)}, kernels, *figures_, *context_,
                  std::clamp(2 * calls.timed_seconds / 3, kLeastProbeSeconds, kCoreProbeSeconds));
    }
    return kernels.at(1);
  }

 private:
  struct Repeated {
    Kernel kernel;  ///< With the mean work of the calls after the first.
    bool restores = false;
    std::string drifted;
    std::vector<limiters::Excerpt> excerpts;
    double timed_seconds = 0;  ///< Of all the calls that were timed.
  };

  /// The timed calls must do what is counted. A sort, say, has less to do on its own output.
  [[nodiscard]] Repeated repeat_faithfully(const Kernel& first) const {
    std::optional<Repeated> plain;
    try {
      plain = repeat(first, /*restores=*/false);
    } catch (const Stopped&) {
      throw;
    } catch (const Error&) {
      return repeat(first, /*restores=*/true);
    }
    if (is_alike(plain->kernel.work, first.work)) {
      return *plain;
    }
    // If the data are not the cause, batches are timed better.
    const Repeated restored = repeat(first, /*restores=*/true);
    return is_alike(restored.kernel.work, plain->kernel.work) ? *plain : restored;
  }

  [[nodiscard]] Repeated repeat(const Kernel& first, bool restores) const {
    KernelProcess timing(
        CallFunction{site_, CallFunction::Purpose::time, restores, 1, figures_.has_value()},
        *context_);
    *timing.command.time_limit *= kMostSlowCalls;
    const auto [time, times, drifted, excerpts] =
        timing.answer_after(Process(timing.command).wait()).get<CallFunction::Answer>();
    const ProfiledRun all = counted(times, restores);
    Kernel kernel = first;
    kernel.work = mean_after_first(whole_of(all.counts).work, first.work, times);
    kernel.time = time.timing();
    kernel.time.threads = first.time.threads;
    add_sampled(kernel.time, all.counts, site_.threads);
    return {kernel, restores, drifted, excerpts, static_cast<double>(times) * time.seconds};
  }

  [[nodiscard]] KernelProcess calling(std::int64_t times, bool restores) const {
    using enum CallFunction::Purpose;
    return {CallFunction{site_, is_static_ ? walk : count, restores, times}, *context_};
  }

  [[nodiscard]] ProfiledRun counted(std::int64_t times, bool restores) const {
    KernelProcess worker = calling(times, restores);
    *worker.command.time_limit *= times > 1 ? kMostSlowCalls : 1;
    ProfiledRun run = run_counted(worker.command);
    std::ignore = worker.answer_after(run.run.ending);
    return run;
  }

  void add_deeper_levels(Workload& work, ProfiledRun& one, bool restores, Traffic traffic,
                         const Device& caches) const {
    // Simulating takes that many times as long as running, at worst.
    constexpr double kSlowdown = 100;
    const cache::LineSample sample = line_sample(traffic, one.counts, caches);
    const auto simulate = [&](std::int64_t times, ProfiledRun& run) {
      KernelProcess worker = calling(times, restores);
      *worker.command.time_limit *= kSlowdown;
      Replayer replayer(worker.command, run.run);
      add_traffic(replayer, caches, sample, run.counts);
      Workload whole = whole_of(run.counts).work;
      return whole.bytes.contains(Level::dram) ? whole : throw Error(whole.traffic_note);
    };
    try {
      Workload simulated = simulate(1, one);
      if (!site_.cold_caches) {
        ProfiledRun two = counted(2, restores);
        take_second_call(simulated, simulate(2, two));
      }
      roofline::add_traffic(work, simulated, 1);
    } catch (const Stopped&) {
      throw;
    } catch (const Error& error) {
      work.traffic_note = error.note();
    }
  }

  /// Loops may share their data, so only that of a single one is known.
  static std::optional<double> footprint_of(const profile::CountedRun& run) {
    double sum = 0;
    double largest = 0;
    for (const auto& [id, kernel] : run.kernels) {
      sum += kernel.work.footprint.value_or(requested_bytes(kernel.work));
      largest = std::max(largest, kernel.work.footprint.value_or(0));
    }
    return sum <= 1.01 * largest ? std::optional(largest) : std::nullopt;
  }

  CallSite site_;
  bool is_static_;
  std::optional<Machine> figures_;  ///< For its causes.
  const Context* context_;
};

}  // namespace

Kernel CountCall::run(const Context& context) const {
  return CallCounter(site, is_static, figures_for_causes, context).run(traffic, caches);
}

}  // namespace roofline::host
