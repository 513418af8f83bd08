// Collects the loops, functions and regions that a program runs on the host.
#include "host/programs/collector.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "features/profile/cpu_contention.hpp"
#include "features/profile/repeats.hpp"
#include "features/profile/traffic.hpp"
#include "host/limiters/causes.hpp"
#include "host/programs/profile_run.hpp"
#include "roofline/text/display.hpp"

namespace roofline::host {
namespace {

class HostCollector final : public Collector {
 public:
  HostCollector(RunSetup setup, const Platform& platform)
      : setup_(std::move(setup)),
        platform_(&platform),
        patcher_(request_.patches ? platform.patcher : nullptr) {
    if (request_.patches && request_.sources.empty() && platform.patcher == nullptr) {
      observer_.note(
          "only code from roofline's compilers is counted, since it was built without Zydis");
    }
  }

  void prepare(Command& command) override {
    // Later runs of `--repeat` are not disturbed by windows.
    if (runs_.empty()) {
      find_caches_for_windows();
    }
    watch_.emplace(command, request_.warm_up_calls, patcher_,
                   runs_.empty() ? caches_ : std::nullopt, request_.part);
  }

  std::optional<double> attend(const Command& command, pid_t id, const RunClock& clock) override {
    return watch_->attend(command, id, clock);
  }

  void keep(const ProgramRun& run) override {
    last_ = watch_->finish(run);
    timeline_ = std::move(last_.counts.timeline);
    runs_.push_back(last_.counts);
    if (runs_.size() > 1) {
      clock_hz_ = std::max(clock_hz_, platform_->clock_hz());
    }
  }

  Presence finish() override {
    watch_.reset();
    if (request_.runs > 1) {
      auto views = std::move(runs_.front().views);
      last_.counts = profile::median_of(std::move(runs_));
      last_.counts.views = std::move(views);
    }
    const profile::CountedRun& counts = last_.counts;
    if (counts.kernels.size() > counts.of_machine_code.size()) {
      return Presence::clear;
    }
    // Code whose work is unknown is listed if it takes a tenth of the run.
    const auto has_work = [&](const auto& entry) {
      const Kernel& kernel = entry.second;
      return total_ops(kernel.work) > 0 || kernel.time.seconds > 0.1 * counts.seconds;
    };
    return !counts.regions.empty() || std::ranges::any_of(counts.kernels, has_work)
               ? Presence::incidental
               : Presence::none;
  }

  [[nodiscard]] CodeTimeline timeline() const override { return timeline_; }

  std::vector<Result> refine(Replayer& replayer, const Result& blank, bool is_main) override {
    Result result = blank;
    Program& program = result.program;
    profile::CountedRun& counts = last_.counts;
    program.seconds = counts.seconds;
    program.waiting_seconds = counts.waiting_seconds;
    program.outside_seconds = counts.outside_seconds;
    program.clock_hz = clock_hz_;
    if (!is_main && last_.partial != program.partial) {
      observer_.warning("on the host, " + last_.partial.value_or(""));
    }
    program.partial = last_.partial;
    warn_of_doubts();
    // All ranks of a job must run again.
    const bool has_use = !counts.kernels.empty() || setup_.share_of_caches;
    if (caches_) {
      profile::carry_over_views(*caches_, counts);
      program.window_seconds = counts.window_seconds;
      result.machine.capacities = measured_.capacities;
    }
    if (!wants_second_run()) {
      program.traffic_remedy = "--traffic fast finds it, in a second run";
    } else if (has_use) {
      simulate(replayer, result);
    }
    time_causes(counts);
    profile::fold_into_callers(counts.small_functions, counts.kernels, counts.call_paths);
    profile::name_generated_code(counts.call_paths, counts.kernels);
    result.call_tree =
        profile::call_tree(counts.call_paths, counts.kernels, counts.outside_seconds);
    for (auto& [id, kernel] : counts.kernels) {
      for (const auto& [callee, seconds] : kernel.time.seconds_by_callee) {
        program.seconds_by_callee[callee] += seconds;
      }
      result.kernels.push_back({std::move(kernel)});
    }
    for (auto& [region, bytes] : counts.regions) {
      result.regions.push_back({std::move(region)});
    }
    return {result};
  }

 private:
  /// A job has none, since each rank's windows would hold up all the others.
  void find_caches_for_windows() {
    const std::optional<Machine>& given = request_.machine;
    if (request_.traffic != Traffic::windows || patcher_ == nullptr || setup_.share_of_caches ||
        (given && (given->target != setup_.backend || !can_sample_lines(given->device)))) {
      return;
    }
    try {
      const Device device = cache_model(given, setup_.context, measured_);
      caches_ = can_sample_lines(device) ? std::optional(device) : std::nullopt;
    } catch (const Error& error) {
      observer_.warning(fmt::format("traffic beyond L1 is unknown: {}", error.what()));
    }
  }

  /// The ranks of a job would disturb each other's probes.
  void time_causes(profile::CountedRun& counts) const {
    const std::optional<Machine>& given = request_.machine;
    const Context& context = setup_.context;
    const bool has_faults = std::ranges::any_of(counts.clues.page_faults, [&](const auto& own) {
      return counts.kernels.contains(own.first) &&
             are_notable(own.second, counts.kernels.at(own.first).time.seconds);
    });
    if ((counts.clues.excerpts.empty() && !has_faults) || setup_.share_of_caches ||
        !context.cache.may_measure ||
        (given && given->target == setup_.backend &&
         !is_same_device(given->device, context.target(setup_.backend).device()))) {
      return;
    }
    try {
      find_causes(counts.clues, counts.kernels,
                  figures_for_causes(given, setup_.backend, has_faults, context), context);
    } catch (const Error& error) {
      observer_.warning(fmt::format("only roofs are known as limiters: {}", error.what()));
    }
  }

  [[nodiscard]] bool wants_second_run() const {
    // A second run of so brief a program costs little, and is surer.
    constexpr double kBriefSeconds = 1;
    constexpr double kMostUnseenShare = 0.05;
    if (request_.traffic != Traffic::windows || !request_.completes_traffic) {
      return may_run_again(request_);
    }
    double unseen = 0;
    for (const auto& [id, kernel] : last_.counts.kernels) {
      const bool lacks =
          requested_bytes(kernel.work) > 0 && !kernel.work.bytes.contains(Level::dram);
      unseen += lacks ? kernel.time.seconds : 0;
    }
    return !caches_ || last_.counts.seconds < kBriefSeconds ||
           unseen > kMostUnseenShare * last_.counts.seconds;
  }

  void warn_of_doubts() const {
    constexpr double kNotableMarkerShare = 0.05;
    std::ranges::for_each(last_.counts.warnings, observer_.warning);
    if (const auto warning = profile::warning_of_cpu_waits(last_.counts.cpu_wait_share)) {
      observer_.warning(*warning + ", and one for roofline");
    }
    std::vector<const Region*> brief;
    for (const auto& [region, bytes] : last_.counts.regions) {
      if (seconds_per_call(region) &&
          region.marker_seconds > kNotableMarkerShare * region.whole.time.thread_seconds) {
        brief.push_back(&region);
      }
    }
    if (!brief.empty()) {
      const Region& region = *brief.front();
      observer_.warning(fmt::format(
          "the markers of the region '{}'{} cost {} a call, over 5% of its {}; that is taken off, "
          "but mark a longer stretch to be sure",
          region.whole.name,
          brief.size() > 1 ? fmt::format(" (and of {} more)", brief.size() - 1) : "",
          with_prefix(region.marker_seconds / *region.whole.calls, "s"),
          with_prefix(*seconds_per_call(region), "s")));
    }
  }

  void simulate(Replayer& replayer, Result& result) {
    try {
      replayer.repeated();
      const Device device = setup_.share_of_caches
                                ? setup_.share_of_caches()
                                : cache_model(request_.machine, setup_.context, result.machine);
      observer_.note(fmt::format(
          "running the program again to simulate the caches; {} (--traffic off skips this)",
          replayer.is_confined() ? "it can change nothing outside itself"
                                 : "its output is discarded"));
      const auto start = std::chrono::steady_clock::now();
      add_traffic(replayer, device, line_sample(request_.traffic, last_.counts, device),
                  last_.counts, request_.warm_up_calls, patcher_);
      result.program.traffic_seconds = Seconds(std::chrono::steady_clock::now() - start).count();
    } catch (const Error& error) {
      observer_.warning(
          fmt::format("traffic beyond L1 is unknown{}: {}",
                      last_.counts.views.empty() ? "" : " for the kernels that no trace window saw",
                      error.what()));
    }
  }

  RunSetup setup_;
  const RunRequest& request_ = setup_.request;
  const microbench::Observer& observer_ = setup_.context.observer;
  const Platform* platform_;
  Patcher patcher_;
  Machine measured_{.target = setup_.backend};  ///< What was measured of the caches for windows.
  std::optional<Device> caches_;                ///< Set if the first run has windows.
  std::optional<RunWatch> watch_;
  ProfiledRun last_;
  CodeTimeline timeline_;
  std::vector<profile::CountedRun> runs_;
  std::optional<double> clock_hz_;
};

}  // namespace

std::unique_ptr<Collector> make_collector(const RunSetup& setup, const Platform& platform) {
  return std::make_unique<HostCollector>(setup, platform);
}

}  // namespace roofline::host
