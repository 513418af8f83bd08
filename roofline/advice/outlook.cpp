// Adds up a kernel's causes, before and after a change.
#include "roofline/advice/outlook.hpp"

#include <algorithm>
#include <array>

#include "roofline/placement/limiter.hpp"

namespace roofline::rules {
namespace {

constexpr std::array kCoreCauses = {Cause::issue,   Cause::compute, Cause::l1,
                                    Cause::special, Cause::divider, Cause::chain};
constexpr std::array kMemoryCauses = {Cause::l2, Cause::l3, Cause::dram, Cause::access};

double time_of(const std::map<Cause, double>& times, Cause cause) {
  const auto found = times.find(cause);
  return found != times.end() ? found->second : 0;
}

Cause longest_of(const std::map<Cause, double>& times, const auto& causes) {
  return std::ranges::max(causes, {}, [&](Cause cause) { return time_of(times, cause); });
}

bool divides_much(const Workload& work) {
  // A division takes as long as ten or more other operations.
  constexpr double kLeastShare = 0.08;
  double slow = 0;
  for (const auto& [kind, count] : work.operations) {
    slow += kind.op == Op::div || kind.op == Op::sqrt ? count : 0;
  }
  return slow >= kLeastShare * total_ops(work);
}

}  // namespace

bool has_own_probes(const Kernel& kernel) {
  return std::ranges::any_of(std::array{Cause::issue, Cause::chain, Cause::divider, Cause::math},
                             [&](Cause cause) { return kernel.causes.seconds.contains(cause); });
}

Outlook::Outlook(const PlacedKernel& placed, double seconds) : seconds_(seconds) {
  const auto& [kernel, placement] = placed;
  constexpr double kMostOvershoot = 3;
  // A projection has the causes of another machine, or none.
  const bool is_measured = !placement.causes.empty();
  for (const CauseTime& own : placement.causes) {
    if (own.share <= kMostLimiterShare) {
      before_[own.cause] = own.seconds;
    } else if (own.share <= kMostOvershoot && kernel.causes.seconds.contains(own.cause)) {
      // Its probe gives a wrong time, but still shows where the time goes.
      before_[own.cause] = seconds;
    }
  }
  for (const Term& term : is_measured ? std::vector<Term>() : placement.terms) {
    before_[cause_of(term)] = term.seconds;
  }
  double math = 0;
  for (const auto& [callee, own] : kernel.time.seconds_by_callee) {
    if (is_measured && kernel.time.thread_seconds > 0) {
      (kernel.work.math_calls.contains(callee) ? math : callee_seconds_) +=
          seconds * own / kernel.time.thread_seconds;
    }
  }
  if (is_measured && has_own_probes(kernel)) {
    set_math_apart(math);
    set_padding_apart(placed);
  } else {
    add_stand_ins(placed);
  }
  before_.try_emplace(Cause::math, math);
  after_ = before_;
}

void Outlook::add_stand_ins(const PlacedKernel& placed) {
  const auto& [kernel, placement] = placed;
  const bool divides = placement.lower_ceiling && divides_much(kernel.work);
  before_[divides ? Cause::divider : Cause::issue] = placement.own_seconds.value_or(0);
  // Its ceiling is that of one endless chain, but the core overlaps short ones. A kernel that is
  // much faster shows that, and one that waits for memory may hide it.
  // Our compilers unroll a chain, so that few passes of their loops may still be a long one.
  constexpr double kLeastTrips = 64;
  const double chain = placement.chain_seconds.value_or(0);
  if (placement.efficiency && chain >= seconds_ / 2 && chain <= kMostLimiterShare * seconds_ &&
      seconds_of(memory_cause()) < seconds_ / 2 &&
      (!kernel.work.counted_share || kernel.trips.value_or(kLeastTrips) >= kLeastTrips)) {
    before_[Cause::chain] = chain;
  }
}

/// The largest cause in the core has the time of all the kernel's instructions, calls included.
void Outlook::set_math_apart(double sampled_seconds) {
  if (const auto math = before_.find(Cause::math); math != before_.end()) {
    double& other = before_[longest_of(before_, kCoreCauses)];
    const double whole = std::max(math->second, other);
    (math->second > other ? math->second : other) -= std::min(math->second, other);
    if (sampled_seconds > math->second && sampled_seconds < whole) {
      math->second = sampled_seconds;
      other = whole - sampled_seconds;
    }
  }
}

/// The probe of its accesses has as many instructions as the kernel, which take about half as long.
/// Where the kernel's own are the limit, that part of the probe's time is not the memory's.
void Outlook::set_padding_apart(const PlacedKernel& placed) {
  const Cause memory = memory_cause();
  const double issue = seconds_of(Cause::issue);
  if (placed.kernel.causes.pattern && seconds_of(memory) > 0 && seconds_of(memory) < issue) {
    double least = 0;
    for (const Term& term : placed.placement.terms) {
      least = std::max(least, term.level > Level::l1 ? term.seconds : 0);
    }
    before_[memory] =
        std::min(seconds_of(memory), std::max(least, seconds_of(memory) - (issue / 2)));
  }
}

double Outlook::seconds_of(Cause cause) const {
  return time_of(before_, cause);
}

Cause Outlook::memory_cause() const {
  return longest_of(before_, kMemoryCauses);
}

Outlook Outlook::with(Cause cause, double seconds) const {
  Outlook changed = *this;
  changed.after_[cause] = seconds;
  return changed;
}

Outlook Outlook::scaled(std::initializer_list<Cause> causes, double factor) const {
  Outlook changed = *this;
  for (const Cause cause : causes) {
    changed.after_[cause] *= factor;
  }
  return changed;
}

void Outlook::assume(Cause cause, double seconds) {
  before_[cause] = after_[cause] = seconds;
}

double Outlook::total(const Times& times) const {
  const auto of = [&](Cause cause) { return time_of(times, cause); };
  const double overlapping =
      std::max({of(longest_of(times, kCoreCauses)) + of(Cause::math),
                of(longest_of(times, kMemoryCauses)), of(Cause::shared), of(Cause::overhead),
                of(Cause::banks), of(Cause::waves), of(Cause::occupancy)});
  return overlapping + of(Cause::faults) + of(Cause::branches) + callee_seconds_;
}

double Outlook::seconds() const {
  const double explained = std::min(total(before_), seconds_);
  const double left = explained > 0 ? total(after_) / total(before_) : 1;
  return (explained * left) + ((seconds_ - explained) * (1 + left) / 2);
}

}  // namespace roofline::rules
