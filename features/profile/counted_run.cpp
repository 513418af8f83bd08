// Puts the counts and the samples of a run together.
#include "features/profile/counted_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "roofline/text/display.hpp"

namespace roofline::profile {
namespace {

bool has_counts(const Workload& work) {
  return !work.operations.empty() || requested_bytes(work) > 0 || !work.math_calls.empty() ||
         !work.uncounted_calls.empty() || !work.uncounted_instructions.empty();
}

bool did_anything(const Kernel& kernel) {
  return kernel.time.samples > 0 || kernel.cut_short || has_counts(kernel.work);
}

void add_times(const TimeTally& tally, const ModuleMeanings& meanings,
               const MachineCode* machine_code, Kernels& kernels) {
  for (const auto& [id, timing] : tally.timings()) {
    if (const auto kernel = kernels.find(id); kernel != kernels.end()) {
      kernel->second.time = timing;
      kernel->second.time.uncounted_seconds = 0;
    }
  }
  // Calls into other counted modules pass through the marker of an uncounted call too.
  for (const auto& [marker, seconds] : tally.seconds_in_calls()) {
    std::string callee = meanings.callee_of(marker);
    callee = callee.empty() && machine_code != nullptr ? machine_code->callee_of(marker) : callee;
    if (!callee.empty() && kernels.contains(marker & abi::kIdMask)) {
      Timing& time = kernels.at(marker & abi::kIdMask).time;
      time.seconds_by_callee[callee] += seconds;
      time.uncounted_seconds += seconds;
    }
  }
}

/// While the kernels still have the work that was counted, and no more.
CodeTimeline timeline_of(const MachineCode& machine_code, const CountedRun& run) {
  CodeTimeline timeline{machine_code.moments()};
  if (timeline.moments.empty()) {
    return timeline;
  }
  Kernels named = run.kernels;
  name_generated_code(run.call_paths, named);
  for (const auto& [id, kernel] : named) {
    timeline.codes[id] = {telling_name(kernel.name), total_ops(kernel.work),
                          kernel.work.unknown_because.empty()};
  }
  timeline.codes[abi::kWaiting].name = "(waiting for other threads)";
  return timeline;
}

void complete_machine_code(const MachineCode& machine_code,
                           const std::map<KernelId, double>& untraced_shares, CountedRun& run) {
  // The jumps into a copy and out of it take a few nanoseconds.
  constexpr double kBriefSeconds = 20e-9;
  constexpr double kNotableShare = 0.05;
  constexpr double kSmallSeconds = 1e-6;
  std::vector<std::string> brief;
  for (const KernelId id : run.of_machine_code) {
    Kernel& kernel = run.kernels.at(id);
    double entries = machine_code.entries_of(id);
    for (const auto& [name, calls] : kernel.work.math_calls) {
      entries -= calls;
    }
    machine_code.extrapolate(id, untraced_shares.at(id), kernel);
    if (!kernel.is_loop && !kernel.trips &&
        kernel.time.thread_seconds < kSmallSeconds * kernel.calls.value_or(0)) {
      run.small_functions.insert(id);
    }
    if (kernel.time.seconds > kNotableShare * run.seconds &&
        kernel.time.thread_seconds < kBriefSeconds * entries) {
      brief.push_back(without_template_arguments(label_of(kernel)));
    }
  }
  if (!brief.empty()) {
    run.warnings.push_back(fmt::format(
        "counting may have made these up to twice as slow, since they run for under 20 ns between "
        "calls: {}; roofline's compilers cost less",
        fmt::join(brief, ", ")));
  }
}

/// An innermost loop adds its counts when it is left. Those of one that never was are lost.
void disown_lost_counts(Harvest& harvest, CountedRun& run) {
  // Of the time. So little is left to the note that a kernel was cut short.
  constexpr double kMostLostShare = 0.05;
  // Fewer may have found a thread that waited for its CPU, just after it left the loop.
  constexpr int kLeastSamples = 20;
  LostTime lost = harvest.stalls.finish(harvest.meanings);
  for (auto& [id, kernel] : run.kernels) {
    if (!kernel.is_loop || !harvest.meanings.counts_work_of(id)) {
      continue;
    }
    const Timing& time = kernel.time;
    const LostTime::OfKernel& own = lost.kernels[id];
    kernel.cut_short = kernel.cut_short || own.samples >= kLeastSamples;
    const bool lacks_time =
        !too_short(time) &&
        own.seconds > kMostLostShare * (time.thread_seconds - time.uncounted_seconds);
    if (kernel.cut_short && (lacks_time || !has_counts(kernel.work))) {
      kernel.work = {.unknown_because =
                         "the program ended in a loop that counts its work when it is left"};
    }
  }
  for (CountedRegion& entry : run.regions) {
    Kernel& whole = entry.region.whole;
    double seconds = 0;
    for (const std::uint64_t region : harvest.regions.ids_of(entry.region)) {
      for (const auto& [id, share] : lost.regions[region]) {
        seconds += run.kernels.contains(id) && run.kernels.at(id).cut_short ? share : 0;
      }
    }
    if (whole.calls == 0 || seconds > kMostLostShare * whole.time.thread_seconds) {
      entry.requested_bytes.clear();
      whole.work = {.unknown_because = whole.calls == 0
                                           ? "the program ended before the region did"
                                           : "another thread was in a loop that it never left"};
    }
  }
}

/// The kernels and regions that had no later call.
void leave_out_warm_up(const Harvest& harvest, std::uint64_t calls, CountedRun& run) {
  const auto warn = [&](std::vector<std::string> names, std::string_view noun,
                        std::string_view more) {
    constexpr std::size_t kMostNames = 5;
    const std::size_t count = names.size();
    names.resize(std::min(count, kMostNames));
    if (count > 0) {
      run.warnings.push_back(
          fmt::format("left out {} with no call beyond the {} of the warm-up: {}{}; {}",
                      counted(static_cast<long long>(count), noun), calls, fmt::join(names, ", "),
                      count > kMostNames ? ", and more" : "", more));
    }
  };
  std::vector<std::string> names;
  for (auto& [id, kernel] : run.kernels) {
    if (harvest.warmed_up.contains(id) && !kernel.calls) {
      names.push_back(fmt::format("{}:{}", without_template_arguments(kernel.name), kernel.line));
      kernel = {};
    }
  }
  warn(std::exchange(names, {}), "kernel", "a nest of loops is one call");
  std::erase_if(run.regions, [&](const CountedRegion& entry) {
    const Kernel& whole = entry.region.whole;
    if (calls > 0 && whole.calls == 0) {
      names.push_back(whole.name);
    }
    return calls > 0 && whole.calls == 0;
  });
  warn(names, "region", "all inside a region that warms up does so too");
}

}  // namespace

void complete(CountedRun& run, Harvest& harvest, Tallies& tallies, MachineCode* machine_code,
              std::uint64_t warm_up_calls) {
  harvest.take_rest();
  run.kernels = harvest.meanings.kernels_of(harvest.counts);
  if (machine_code != nullptr) {
    for (auto& [id, kernel] : machine_code->finish(tallies.kernels, harvest.teams, run.warnings)) {
      run.of_machine_code.insert(id);
      run.kernels[id] = std::move(kernel);
    }
    run.call_paths = machine_code->call_paths();
    run.clues = machine_code->take_clues();
    run.timeline = timeline_of(*machine_code, run);
  }
  run.outside_seconds = tallies.kernels.outside_seconds();
  add_times(tallies.kernels, harvest.meanings, machine_code, run.kernels);
  std::map<KernelId, double> untraced_shares;
  for (auto& [id, kernel] : run.kernels) {
    harvest.teams.complete(id, kernel.time);
    untraced_shares[id] = tallies.delay.correct(id, kernel);
  }
  run.waiting_seconds = tallies.kernels.waiting_seconds(untraced_shares);
  run.window_seconds = std::min(tallies.delay.of_program(), run.seconds);
  run.seconds -= run.window_seconds;
  if (machine_code != nullptr) {
    complete_machine_code(*machine_code, untraced_shares, run);
  }
  run.regions = harvest.regions.finish(harvest.meanings, tallies.regions.timings(), run.kernels,
                                       tallies.delay, run.warnings);

  for (auto& [id, kernel] : run.kernels) {
    kernel.cut_short = kernel.is_loop && harvest.cut_short.contains(id);
    if (tallies.begun_before.contains(id)) {
      kernel.work = {.unknown_because =
                         "the profile began in a loop that counts its work when it is left"};
    }
  }
  disown_lost_counts(harvest, run);
  leave_out_warm_up(harvest, warm_up_calls, run);
  std::erase_if(run.kernels, [](const auto& entry) { return !did_anything(entry.second); });
  std::erase_if(run.of_machine_code, [&](KernelId id) { return !run.kernels.contains(id); });
  if (machine_code != nullptr) {
    machine_code->describe_code(run.kernels, run.small_functions);
  }
  for (auto& [id, kernel] : run.kernels) {
    kernel.strides = limiters::strides_of(run.clues.excerpts, id);
  }
  if (warm_up_calls > 0 && !run.of_machine_code.empty()) {
    run.warnings.emplace_back(
        "--warmup leaves out no calls of machine code that roofline's compilers did not build");
  }
}

}  // namespace roofline::profile
