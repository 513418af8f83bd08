// Gathers each kernel's steps, and adds them up for functions and files.
#include "roofline/advice/advice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "roofline/advice/model_advice.hpp"
#include "roofline/advice/rules.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/model/neighbours.hpp"
#include "roofline/placement/demand.hpp"

namespace roofline {
namespace {

constexpr std::array kRules = {
    rules::widen,         rules::break_chain,     rules::avoid_division, rules::vector_math,
    rules::remove_branch, rules::walk_in_order,   rules::block,          rules::coalesce,
    rules::prefetch,      rules::keep_memory,     rules::huge_pages,     rules::use_matrix_unit,
    rules::call_blas,     rules::narrow,          rules::batch_calls,    rules::balance,
    rules::use_threads,   rules::avoid_conflicts, rules::fill_waves,     rules::raise_occupancy};

void add_step(rules::MaybeStep step, std::vector<AdviceStep>& steps) {
  if (step) {
    steps.push_back(std::move(*step));
  }
}

bool is_judged(const PlacedKernel& placed, const Result& result) {
  return !too_short(placed.kernel.time) || !result.program.was_timed;
}

Advice steps_of(const std::vector<PlacedKernel>& kernels, const Result& result) {
  Advice advice(kernels.size());
  const std::vector<const Kernel*> all =
      mapped(kernels, [](const PlacedKernel& placed) { return &placed.kernel; });
  for (const auto& [first, second] : neighbouring_loops(all)) {
    add_step(rules::fuse({kernels[first], result}, {kernels[second], result}), advice[first]);
  }
  for (std::size_t i = 0; i < advice.size(); ++i) {
    if (!is_judged(kernels[i], result)) {
      advice[i].clear();
    } else if (kernels[i].kernel.op) {
      advice[i] = steps_for_operator(kernels[i], result);
    } else if (is_link_copy(kernels[i].kernel.work)) {
      for (const auto rule : {rules::pin_memory, rules::batch_copies}) {
        add_step(rule({kernels[i], result}), advice[i]);
      }
    } else {
      const rules::Case it(kernels[i], result);
      for (const auto rule : kRules) {
        add_step(rule(it), advice[i]);
      }
    }
  }
  return advice;
}

/// A sum of loops has the features of none of them, so it gets the sums of their steps.
Advice steps_of_groups(const Result& result) {
  constexpr double kLeastSavedShare = 0.02;
  const Advice of_loops = steps_of(result.ungrouped, result);
  return mapped(result.kernels, [&](const PlacedKernel& group) {
    std::map<Change, std::vector<AdviceStep>> by_change;
    double seconds = 0;
    for (std::size_t i = 0; i < of_loops.size(); ++i) {
      const Kernel& loop = result.ungrouped[i].kernel;
      if (loop.file == group.kernel.file &&
          (result.grouping == Grouping::file || loop.name == group.kernel.name)) {
        seconds += rules::base_seconds(result.ungrouped[i]);
        for (AdviceStep step : of_loops[i]) {
          step.evidence = fmt::format("in {}, {}", label_of(loop), step.evidence);
          by_change[step.change].push_back(std::move(step));
        }
      }
    }
    std::vector<AdviceStep> sums;
    for (const auto& [change, steps] : by_change) {
      if (AdviceStep sum = sum_of(steps, seconds);
          likely_saving(sum) >= kLeastSavedShare * seconds) {
        sums.push_back(std::move(sum));
      }
    }
    return sums;
  });
}

void add_savings(std::span<const AdviceStep> steps, std::map<int, double>& saved_by_cores) {
  for (const AdviceStep& step : steps) {
    for (const auto& [cores, saved] : step.saved_by_cores) {
      saved_by_cores[cores] += saved;
    }
  }
}

std::string factor_text(double gain) {
  return fmt::format("{:.{}f}x", gain, gain < 1.095 ? 2 : gain < 9.95 ? 1 : 0);
}

}  // namespace

double likely_saving(const AdviceStep& step) {
  return step.expected_saved_seconds.value_or(step.saved_seconds);
}

bool comes_before(const AdviceStep& one, const AdviceStep& other) {
  const auto rank = [](const AdviceStep& step) {
    return std::tuple(step.saved_seconds > 0, !row(step.change).changes_results,
                      likely_saving(step));
  };
  return rank(one) > rank(other);
}

AdviceStep sum_of(std::span<const AdviceStep> steps, double seconds) {
  // A loop can be fused with the one before it and the one after, so savings may overlap.
  constexpr double kMostSavedShare = 0.99;
  double most = 0;
  double likely = 0;
  for (const AdviceStep& step : steps) {
    most += step.saved_seconds;
    likely += likely_saving(step);
  }
  const auto gain_of = [&](double saved) {
    return saved < seconds ? seconds / (seconds - saved) : 1 / (1 - kMostSavedShare);
  };
  const AdviceStep& largest = *std::ranges::max_element(steps, {}, likely_saving);
  AdviceStep sum = rules::step_of(
      largest.change,
      steps.size() > 1 ? fmt::format("{} (the largest of {} cases)", largest.evidence, steps.size())
                       : largest.evidence,
      seconds, std::max(gain_of(most), gain_of(likely)), gain_of(likely));
  add_savings(steps, sum.saved_by_cores);
  return sum;
}

Advice advise(const Result& result) {
  const bool is_grouped = result.grouping != Grouping::loop;
  if (is_grouped && result.steps) {
    return Advice(result.kernels.size());
  }
  Advice advice = is_grouped ? steps_of_groups(result) : steps_of(result.kernels, result);
  for (std::size_t i = 0; i < advice.size(); ++i) {
    std::vector<AdviceStep>& steps = advice[i];
    std::ranges::stable_sort(steps, comes_before);
    for (AdviceStep& step : steps) {
      step.is_of_estimate = !result.program.was_timed;
    }
    const bool needs_verdict = std::ranges::all_of(
        steps, [](const AdviceStep& step) { return step.change == Change::use_threads; });
    // A sum that was saved has lost its loops, which may have had steps.
    if (needs_verdict && is_judged(result.kernels[i], result) &&
        (!is_grouped || !result.ungrouped.empty())) {
      if (rules::MaybeStep verdict = rules::verdict_on(result.kernels[i], result)) {
        steps.insert(steps.begin(), std::move(*verdict));
      }
    }
  }
  return advice;
}

std::vector<Scaling> projected_scaling(std::span<const std::vector<AdviceStep>> steps,
                                       double seconds) {
  std::map<int, double> saved;
  for (const std::vector<AdviceStep>& own : steps) {
    add_savings(own, saved);
  }
  std::vector<Scaling> scaling = {{1, seconds}};
  for (const auto& [cores, less] : saved) {
    // Kernels that ran at the same time can save more than the whole takes.
    if (less >= seconds) {
      return {};
    }
    scaling.push_back({cores, seconds - less, seconds / (seconds - less)});
  }
  return saved.empty() ? std::vector<Scaling>() : scaling;
}

std::string headline(const AdviceStep& step) {
  std::string gains;
  if (step.gain && step.is_of_estimate) {
    gains = ", to cut its estimated time by up to " + factor_text(*step.gain);
  } else if (step.gain) {
    const std::string most = factor_text(*step.gain);
    gains = step.expected_gain
                ? fmt::format(", for about {} (at most {})", factor_text(*step.expected_gain), most)
                : ", for up to " + most;
  }
  return std::string(row(step.change).action) + gains;
}

std::string describe(const AdviceStep& step) {
  return fmt::format("{}: {}", headline(step), step.evidence);
}

}  // namespace roofline
