// Compares two results.
#include "roofline/compare/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "roofline/compare/matching.hpp"
#include "roofline/compare/time_estimate.hpp"
#include "roofline/model/lists.hpp"

namespace roofline {
namespace {

// A fitted cost of a few nanoseconds moves by this much from run to run.
constexpr double kFitNoiseSeconds = 2e-9;
// Two measurements of one roof may be this far apart.
constexpr double kRoofNoise = 0.05;
// A kernel with less of its program's time is not judged.
constexpr double kLeastComparedShare = 0.01;

// A kernel that kept this share of its work has handed none to another.
constexpr double kSameWork = 0.95;

/// 0 if a roof is missing.
double least_seconds_on(const Kernel& kernel, const Result& result) {
  const Placement placement = place(kernel, result.machine, Roofs::saved);
  return placement.largest && placement.missing_roofs == 0 ? placement.largest->seconds : 0;
}

/// Stands for the time of a kernel that was not timed: its least time, or that of a limiter of its
/// launch if that is longer. 0 if a roof is missing.
double expected_seconds_on(const Kernel& kernel, const Result& result) {
  const double least = least_seconds_on(kernel, result);
  double seconds = least;
  for (const auto& [cause, own] : place(kernel, result.machine, Roofs::saved).launch_seconds) {
    seconds = std::max(seconds, own);
  }
  return least > 0 ? seconds : 0;
}

/// The largest ratio within the tolerance, with room for rounding.
double limit_of(double tolerance) {
  return (1 + tolerance) * (1 + 1e-9);
}

/// Slower means over the tolerance, and over half of it whatever the noise.
Verdict verdict_of(const Ratio& ratio, double tolerance) {
  const double limit = limit_of(tolerance);
  const double surely = 1 + (tolerance / 2);
  if (ratio.value > limit && ratio.low > surely) {
    return Verdict::slower;
  }
  if (ratio.high > limit) {
    return Verdict::inconclusive;
  }
  return ratio.value < 1 / limit && ratio.high < 1 / surely ? Verdict::faster : Verdict::unchanged;
}

class ComparisonBuilder {
 public:
  ComparisonBuilder(const Result& before, const Result& after, double tolerance)
      : comparison{before, after, tolerance},
        is_same_device_(before.program.device == after.program.device ||
                        // Then all that is known of them is the names of their hosts.
                        (figures_of(before.machine).empty() && figures_of(after.machine).empty())) {
    if (is_same_device_ && before.program.clock_hz > 0 && after.program.clock_hz > 0) {
      clock_ratio_ = *before.program.clock_hz / *after.program.clock_hz;
    }
  }

  Comparison comparison;

  void add_kernel(const Kernel* before, const Kernel* after) {
    Difference difference{label_of(after != nullptr ? *after : *before), "time", before, after};
    difference.old_seconds = seconds_of(before);
    difference.new_seconds = seconds_of(after);
    const bool matters =
        is_notable(before, comparison.before) || is_notable(after, comparison.after);
    if (before == nullptr || after == nullptr) {
      const Verdict lone = after != nullptr ? Verdict::added : Verdict::missing;
      difference.verdict = matters ? lone : Verdict::too_short;
      comparison.differences.push_back(difference);
      return;
    }
    if (size_of(before->work) > 0 && size_of(after->work) > 0 && !before->time.is_nominal &&
        !after->time.is_nominal) {
      const bool has_ops = total_ops(before->work) > 0 && total_ops(after->work) > 0;
      difference.work_ratio = has_ops ? total_ops(after->work) / total_ops(before->work)
                                      : size_of(after->work) / size_of(before->work);
    }
    add_time(difference, matters);
    if (before->dispatch_seconds > 0 && after->dispatch_seconds > 0) {
      add({difference.label, "dispatch", before, after}, {*before->dispatch_seconds, kMedianNoise},
          {*after->dispatch_seconds, kMedianNoise});
    }
  }

  /// Call it once the kernels have their rows, and before the regions, which overlap them.
  void add_totals(bool is_main) {
    add_kernel_totals();
    const auto& [before, after, tolerance, differences] = comparison;
    if (before.fit && after.fit && before.fit->fixed_seconds > 0 && after.fit->fixed_seconds > 0) {
      const auto estimate = [](const SweepFit& fit) {
        return TimeEstimate{fit.fixed_seconds, kMedianNoise, kFitNoiseSeconds / fit.fixed_seconds};
      };
      add({"(a call)", "fixed cost"}, estimate(*before.fit), estimate(*after.fit));
    }
    if (before.steps && after.steps && before.steps->seconds > 0 && after.steps->seconds > 0) {
      const auto estimate = [](const Steps& own) {
        return estimate_of({.seconds = own.each(own.seconds),
                            .samples = 1,
                            .runs = mapped(own.runs, [&](double run) { return own.each(run); })});
      };
      add(row_of_all("(the step)", "step"), estimate(*before.steps), estimate(*after.steps));
    }
    // It shows time that moved into a new kernel, or out of counted code.
    if (is_main && are_whole_runs()) {
      // Starting and ending a process varies by about a millisecond.
      const auto estimate = [](const Program& own) {
        return estimate_of(
            {.seconds = own.seconds, .seconds_error = 1e-3, .samples = 1, .runs = own.run_seconds});
      };
      add(row_of_all("(the program)", "run"), estimate(before.program), estimate(after.program));
    }
  }

 private:
  [[nodiscard]] bool are_untimed() const {
    return !comparison.before.program.was_timed && !comparison.after.program.was_timed;
  }

  [[nodiscard]] bool are_whole_runs() const {
    const auto is_run = [](const Program& own) {
      return own.spec.empty() && own.imported.empty() && own.seconds > 0;
    };
    return is_run(comparison.before.program) && is_run(comparison.after.program) &&
           !comparison.after.kernels_left_out && !comparison.after.steps;
  }

  [[nodiscard]] Difference row_of_all(std::string label, std::string quantity) const {
    Difference difference{std::move(label), std::move(quantity)};
    if (weight_ > 0) {
      difference.machine_ratio = weighted_machine_ratio_ / weight_;
    }
    return difference;
  }

  /// Its time, however few samples it has. Of results that were not timed, its expected time.
  void add_to(TimeSum& sum, const Kernel* kernel, const Result& result) const {
    if (kernel == nullptr || kernel->time.is_nominal) {
      return;
    }
    if (are_untimed()) {
      sum.add({expected_seconds_on(*kernel, result), 0});
    } else if (kernel->time.seconds > 0) {
      sum.add(estimate_of(kernel->time));
    }
  }

  /// For the time that no row of a kernel judges: of one that was renamed, split, or is short.
  void add_kernel_totals() {
    struct Sums {
      TimeSum before;
      TimeSum after;
    };
    Sums all;
    Sums unpaired;
    Sums faster;
    TimeSum unjudged;
    bool has_missing = false;
    bool has_added = false;
    for (const Difference& own : comparison.differences) {
      const auto add_row = [&](Sums& sums) {
        add_to(sums.before, own.before, comparison.before);
        add_to(sums.after, own.after, comparison.after);
      };
      if (own.quantity == "dispatch") {
        continue;
      }
      add_row(all);
      if (own.before == nullptr || own.after == nullptr) {
        add_row(unpaired);
      } else if (own.verdict == Verdict::faster && own.work_ratio.value_or(0) < kSameWork) {
        add_row(faster);
      }
      if (!own.ratio) {
        add_to(unjudged, own.after, comparison.after);
      }
      has_missing = has_missing || own.after == nullptr;
      has_added = has_added || own.verdict == Verdict::added;
    }
    // On the host, a new kernel that replaces none may be code that was not counted before. The
    // program's own row judges that.
    const bool is_covered = are_whole_runs() && !comparison.after.machine.device.is_gpu() &&
                            !(has_missing && has_added);
    if (is_covered || unjudged.seconds() == 0 || all.before.seconds() == 0) {
      return;
    }
    add(row_of_all("(all kernels)", "total"), all.before.estimate(), all.after.estimate());
    if (has_added && unpaired.before.seconds() > 0 &&
        comparison.differences.back().verdict != Verdict::slower) {
      // What paired kernels lost may have moved into the new ones.
      const double moved = std::max(0.0, faster.before.seconds() - faster.after.seconds());
      add_unpaired(unpaired.before.estimate(), unpaired.after.estimate(), moved);
    }
  }

  /// A small kernel that was renamed hardly moves the total. New kernels may also be other code
  /// than the missing ones, so this row is never sure.
  void add_unpaired(const TimeEstimate& missing, const TimeEstimate& added, double moved_seconds) {
    Difference difference = judged(row_of_all("(missing to new)", "total"), missing, added);
    const TimeEstimate with_moved{missing.seconds + moved_seconds, missing.above, missing.error};
    if (judged(difference, with_moved, added).verdict == Verdict::slower) {
      difference.verdict = Verdict::inconclusive;
      difference.looks_slower = true;
      comparison.differences.push_back(std::move(difference));
    }
  }

  static std::optional<double> seconds_of(const Kernel* kernel) {
    return kernel != nullptr && !too_short(kernel->time) && !kernel->time.is_nominal &&
                   kernel->time.seconds > 0
               ? std::optional(kernel->time.seconds)
               : std::nullopt;
  }

  /// Each call of a spec and each imported row stands for itself.
  static bool is_notable(const Kernel* kernel, const Result& result) {
    const Program& program = result.program;
    return kernel != nullptr &&
           (!program.spec.empty() || !program.imported.empty() ||
            seconds_of(kernel) >= kLeastComparedShare * (result.steps ? result.steps->busy_seconds
                                                                      : program.seconds));
  }

  /// All do but a GPU's, and those that the memory holds back.
  [[nodiscard]] bool follows_clock(const Kernel& kernel) const {
    const Machine& machine = comparison.after.machine;
    const Placement placement = place(kernel, machine, Roofs::saved);
    return !machine.device.is_gpu() &&
           !(explained(placement) == true && placement.largest->level == Level::dram);
  }

  void add_time(Difference difference, bool matters) {
    const Result& before = comparison.before;
    const Result& after = comparison.after;
    const auto seconds_on = are_untimed() ? expected_seconds_on : least_seconds_on;
    const double now = matters ? seconds_on(*difference.after, after) : 0;
    const double then = matters ? seconds_on(*difference.after, before) : 0;
    if (now > 0 && then > 0 &&
        (before.roofs == Roofs::foreign) == (after.roofs == Roofs::foreign) &&
        (after.roofs != Roofs::foreign || !after.program.was_timed)) {
      difference.machine_ratio = now / then;
    }
    if (clock_ratio_ && matters && follows_clock(*difference.after)) {
      difference.machine_ratio = clock_ratio_;
    }
    if (difference.machine_ratio) {
      weighted_machine_ratio_ += difference.new_seconds.value_or(0) * *difference.machine_ratio;
      weight_ += difference.new_seconds.value_or(0);
    }
    if (matters && difference.old_seconds && difference.new_seconds) {
      add(difference, estimate_of(difference.before->time), estimate_of(difference.after->time));
    } else if (const double was = matters ? seconds_on(*difference.before, before) : 0;
               are_untimed() && was > 0 && now > 0) {
      const bool are_least = was == least_seconds_on(*difference.before, before) &&
                             now == least_seconds_on(*difference.after, after);
      difference.quantity = are_least ? "least time" : "expected time";
      add(difference, {was, 0}, {now, 0});
    } else {
      if (matters) {
        judge_by_samples(difference);
      }
      comparison.differences.push_back(difference);
    }
  }

  /// Where one side has too few samples for a time, they still limit it.
  void judge_by_samples(Difference& difference) const {
    const bool has_grown = difference.new_seconds.has_value();
    const Timing& timed = (has_grown ? difference.after : difference.before)->time;
    const Timing& brief = (has_grown ? difference.before : difference.after)->time;
    difference.verdict = Verdict::inconclusive;
    if (too_short(timed) || timed.is_clocked || !comparison.before.program.was_timed ||
        !comparison.after.program.was_timed) {
      return;
    }
    const double period = timed.thread_seconds / static_cast<double>(timed.samples);
    const auto is_apart_by = [&](double errors) {
      const double most = brief.seconds + (errors * (1 + std::sqrt(brief.samples)) * period);
      return timed.seconds - (2 * timed.seconds_error) > most * (1 + comparison.tolerance);
    };
    if (is_same_device_ && is_apart_by(4)) {
      difference.verdict = has_grown ? Verdict::slower : Verdict::faster;
    } else {
      difference.looks_slower = has_grown && is_apart_by(2);
    }
  }

  [[nodiscard]] Difference judged(Difference difference, const TimeEstimate& before,
                                  const TimeEstimate& after) const {
    const double value = after.seconds / before.seconds;
    const double error = 1 + std::hypot(before.error, after.error);
    const Ratio ratio{value, value / (1 + after.above) / error, value * (1 + before.above) * error};
    difference.old_seconds = before.seconds;
    difference.new_seconds = after.seconds;
    difference.ratio = ratio;
    difference.verdict = blame(ratio, difference.machine_ratio);
    const double own = has_changed(difference.machine_ratio)
                           ? value / std::max(1.0, difference.machine_ratio.value_or(1))
                           : value;
    // Among many short kernels, one is often off by its sampling error alone.
    difference.looks_slower = difference.verdict == Verdict::inconclusive &&
                              own > limit_of(comparison.tolerance) &&
                              (difference.after == nullptr || own > error);
    return difference;
  }

  void add(Difference difference, const TimeEstimate& before, const TimeEstimate& after) {
    comparison.differences.push_back(judged(std::move(difference), before, after));
  }

  [[nodiscard]] bool has_changed(std::optional<double> machine) const {
    return machine && (clock_ratio_ || std::abs(std::log(*machine)) >= kRoofNoise);
  }

  /// The verdict on the time, and on what is left of it once the roofs' change is taken off.
  [[nodiscard]] Verdict blame(const Ratio& ratio, std::optional<double> machine) const {
    const Verdict plain = verdict_of(ratio, comparison.tolerance);
    if (!machine) {
      return is_same_device_ || plain == Verdict::unchanged ? plain : Verdict::inconclusive;
    }
    if (!has_changed(machine)) {
      return plain;
    }
    const Verdict own =
        verdict_of({ratio.value / *machine, ratio.low / *machine, ratio.high / *machine},
                   comparison.tolerance);
    if (own == plain) {
      return plain;
    }
    if (own == Verdict::unchanged || own == Verdict::faster) {
      return plain == Verdict::faster      ? Verdict::faster_machine
             : plain == Verdict::unchanged ? (is_same_device_ ? plain : own)
             : ratio.value > 1             ? Verdict::slower_machine
                                           : Verdict::inconclusive;
    }
    // One device differs from moment to moment, which alone proves no slowdown.
    if (is_same_device_) {
      const bool is_sure = own == Verdict::slower && ratio.value > 1 + comparison.tolerance;
      return is_sure ? own : Verdict::inconclusive;
    }
    return own;
  }

  bool is_same_device_;
  std::optional<double> clock_ratio_;
  double weighted_machine_ratio_ = 0;
  double weight_ = 0;
};

template <class Placed, class KernelIn>
std::vector<const Kernel*> kernels_in(const std::vector<Placed>& list, const KernelIn& kernel_in) {
  return mapped(list, [&](const Placed& placed) -> const Kernel* { return &kernel_in(placed); });
}

std::vector<Difference> differences_of(const Result& before, const Result& after, double tolerance,
                                       bool is_main) {
  ComparisonBuilder builder(before, after, tolerance);
  const auto add_all = [&](auto list, const auto& kernel_in) {
    for (const auto& [one, other] :
         match_kernels(kernels_in(before.*list, kernel_in), kernels_in(after.*list, kernel_in))) {
      builder.add_kernel(one, other);
    }
  };
  add_all(&Result::kernels, [](const PlacedKernel& own) -> const Kernel& { return own.kernel; });
  builder.add_totals(is_main);
  add_all(&Result::regions,
          [](const PlacedRegion& own) -> const Kernel& { return own.region.whole; });
  return std::move(builder.comparison.differences);
}

/// As if one GPU had run the kernels of all.
Result pooled_gpus(const Result& result) {
  Result pool{.program = result.program, .machine = {.device = {.kind = DeviceKind::gpu}}};
  pool.program.device.clear();
  for (const Result* device : devices_of(result)) {
    if (device->machine.device.is_gpu()) {
      std::ranges::copy(device->kernels, std::back_inserter(pool.kernels));
    }
  }
  return pool;
}

}  // namespace

Comparison compare(const Result& before, const Result& after, double tolerance) {
  Comparison comparison{before, after, tolerance};
  const Result absent;
  bool has_run = false;
  bool has_new_gpu = false;
  for (const auto& [one, other, label] : match_devices(before, after)) {
    const bool is_main = one != nullptr && other != nullptr && !std::exchange(has_run, true);
    has_new_gpu = has_new_gpu || (one == nullptr && other->machine.device.is_gpu());
    for (Difference& own : differences_of(one != nullptr ? *one : absent,
                                          other != nullptr ? *other : absent, tolerance, is_main)) {
      own.device = own.quantity == "run" ? "" : label;
      comparison.differences.push_back(std::move(own));
    }
  }
  // Work may have moved there, or have been added.
  if (has_new_gpu) {
    for (const Difference& own :
         differences_of(pooled_gpus(before), pooled_gpus(after), tolerance, false)) {
      if (own.label == "(all kernels)") {
        comparison.differences.emplace_back(own).label = "(all GPUs)";
      }
    }
  }
  std::ranges::stable_sort(comparison.differences, {}, [](const Difference& own) {
    return std::pair(own.verdict,
                     -std::abs(own.new_seconds.value_or(0) - own.old_seconds.value_or(0)));
  });
  return comparison;
}

}  // namespace roofline
