// Reduces a trace to an excerpt of the kernel that it starts in.
#include "targets/x86/limiters/digest.hpp"

#include <algorithm>

#include "features/limiters/access_layout.hpp"
#include "features/runtime/abi.hpp"
#include "targets/x86/limiters/access_code.hpp"
#include "targets/x86/limiters/core_code.hpp"
#include "targets/x86/limiters/traced_strides.hpp"

namespace roofline::x86 {
namespace {

using limiters::Excerpt;
using limiters::MissNumber;
using machine_code::Address;
using machine_code::Range;

bool is_in(std::span<const Range> ranges, Address address) {
  return std::ranges::any_of(ranges, [&](const Range& own) { return own.contains(address); });
}

struct Role {
  enum class Part : std::uint8_t { other, own, math, uncounted_call };

  Part part = Part::other;
  bool is_missed = false;  ///< Of a branch.
};
using Part = Role::Part;

std::vector<Role> roles_in(const Trace& trace, const Ownership& owners) {
  std::vector<std::pair<std::uint64_t, bool>> sites;
  sites.reserve(trace.forms.size());
  for (const InstructionForm* form : trace.forms) {
    const Address address = form->instruction.address;
    sites.emplace_back(owners.kernel_at(address), is_in(owners.math_code, address));
  }
  std::vector<Role> roles(trace.steps.size());
  std::uint64_t marker = owners.marker;
  std::uint64_t caller = owners.kernel;
  auto stored = trace.watched_values.begin();
  for (std::size_t i = 0; i < roles.size(); ++i) {
    const auto [patched, is_math] = sites[trace.steps[i].site];
    const bool is_in_call = (marker & abi::kInUncountedCall) != 0;
    const bool is_patched = patched != 0 && !is_math && (marker == abi::kOutside || is_in_call);
    caller = is_patched ? patched : marker != abi::kOutside ? marker & abi::kIdMask : caller;
    if (caller == owners.kernel) {
      roles[i].part = is_math                   ? Part::math
                      : is_patched              ? Part::own
                      : marker == abi::kOutside ? Part::other
                      : is_in_call              ? Part::uncounted_call
                                                : Part::own;
    }
    if (stored != trace.watched_values.end() && stored->first == i) {
      marker = stored++->second;
    }
  }
  return roles;
}

void predict_branches(const Trace& trace, limiters::BranchPredictor& predictor,
                      std::vector<Role>& roles) {
  for (std::size_t i = 0; i + 1 < roles.size(); ++i) {
    const InstructionForm& form = trace.form_of(trace.steps[i]);
    const bool is_computed =
        (form.kind == InstructionForm::Kind::jump || form.kind == InstructionForm::Kind::call) &&
        form.operand(0).type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (is_computed || form.kind == InstructionForm::Kind::branch) {
      roles[i].is_missed = predictor.misses(form.instruction.address,
                                            trace.form_of(trace.steps[i + 1]).instruction.address);
    }
  }
}

/// Code generation and counting add such accesses to those of the IR.
bool is_added(const InstructionForm& form, const TracedAccess& access, const Ownership& owners) {
  const ZydisDecodedOperand* memory = form.memory();
  if (memory == nullptr) {
    return form.kind != InstructionForm::Kind::repeated;
  }
  return memory->mem.base == ZYDIS_REGISTER_RIP || memory->mem.segment == ZYDIS_REGISTER_FS ||
         is_in(owners.counters, access.address) ||
         (memory->mem.base == ZYDIS_REGISTER_RSP && memory->mem.index == ZYDIS_REGISTER_NONE);
}

/// A string instruction is a loop of its own, and has no stride.
bool accesses_data(const Trace& trace, const TraceStep& step, const Ownership& owners) {
  const InstructionForm& form = trace.form_of(step);
  return step.access_count > 0 && form.kind != InstructionForm::Kind::repeated &&
         !is_added(form, trace.accesses_of(step).front(), owners);
}

void add_amounts(const Trace& trace, const TraceStep& step, const Ownership& owners,
                 limiters::Amounts& amounts) {
  const InstructionForm& form = trace.form_of(step);
  const machine_code::Effect& effect = form.effect;
  amounts.add(effect.once.kind, effect.once.operations);
  amounts.add(effect.each.kind, effect.each.operations * step.multiplier);
  if (step.access_count > 0 &&
      !(owners.is_compiled && is_added(form, trace.accesses_of(step).front(), owners))) {
    amounts.requested_bytes +=
        effect.once.bytes.total() + (effect.each.bytes.total() * step.multiplier);
  }
}

/// Follows loaded values through the registers, to see which misses wait for which.
class MissFollower {
 public:
  limiters::MissFinder finder;
  double waiting =
      0;  ///< Instructions that load, or that use what was loaded, other than from the stack.

  void add(const Trace& trace, const TraceStep& step, bool is_missed_branch) {
    const InstructionForm& form = trace.form_of(step);
    MissNumber origin = origin_of(form.inputs);
    const MissNumber of_address = std::max(origin_of(form.address_inputs), of_path_);
    for (const TracedAccess& access : trace.accesses_of(step)) {
      const MissNumber loaded = finder.add(access, step.site, of_address);
      origin = access.is_read ? std::max(origin, loaded) : origin;
    }
    const bool loads = form.memory() != nullptr && machine_code::reads(*form.memory()) &&
                       form.memory()->mem.base != ZYDIS_REGISTER_RSP &&
                       form.memory()->mem.base != ZYDIS_REGISTER_RIP;
    const bool waits = loads || (form.inputs & loaded_) != 0;
    waiting += waits ? 1 : 0;
    loaded_ = waits ? loaded_ | form.outputs : loaded_ & ~form.outputs;
    for_each_bit(form.outputs & ~only(CpuState::kStackPointer),
                 [&](int bit) { origins_.at(bit) = origin; });
    // What follows a missed branch starts only once that is decided.
    of_path_ = is_missed_branch ? std::max(of_path_, origin) : of_path_;
  }

 private:
  [[nodiscard]] MissNumber origin_of(RegisterSet set) const {
    MissNumber latest = 0;
    for_each_bit(set, [&](int bit) { latest = std::max(latest, origins_.at(bit)); });
    return latest;
  }

  std::array<MissNumber, kRegisterBits> origins_{};
  MissNumber of_path_ = 0;
  RegisterSet loaded_ = 0;
};

std::optional<Excerpt> excerpt_of(const Trace& trace, std::span<const Role> roles,
                                  const Ownership& owners) {
  constexpr std::size_t kLeastSteps = 600;
  constexpr std::size_t kStretches = 3;
  // Briefer turns of other kernels lie in the core together with its own instructions.
  constexpr std::ptrdiff_t kLongestGap = 200;
  Excerpt excerpt{.kernel = owners.kernel};
  std::vector<OwnStep> steps;
  MissFollower misses;
  limiters::Amounts in_calls;
  std::vector<std::size_t> missed_at;
  std::vector<const TraceStep*> on_data;
  double in_between = 0;
  for (std::size_t i = 0; i < roles.size(); ++i) {
    const auto [part, is_missed] = roles[i];
    if (part == Part::other) {
      continue;
    }
    if (is_missed) {
      missed_at.push_back(steps.size());
    }
    const std::ptrdiff_t gap = steps.empty() ? 0 : &trace.steps[i] - steps.back().step - 1;
    in_between += gap < kLongestGap ? static_cast<double>(gap) : 0;
    steps.push_back({&trace.steps[i], part == Part::math});
    misses.add(trace, trace.steps[i], is_missed);
    if (part == Part::own && accesses_data(trace, trace.steps[i], owners)) {
      on_data.push_back(&trace.steps[i]);
    }
    if (part == Part::math) {
      ++excerpt.math_instructions;
    } else {
      add_amounts(trace, trace.steps[i], owners,
                  part == Part::uncounted_call ? in_calls : excerpt.amounts);
    }
  }
  if (steps.size() < kLeastSteps) {
    return std::nullopt;
  }
  // The IR counts the bytes of some calls, such as `memcpy`, and not those of others.
  if (in_calls.requested_bytes > excerpt.amounts.requested_bytes / 2) {
    excerpt.amounts.requested_bytes = 0;
  }
  excerpt.strides = strides_in(trace, on_data);
  excerpt.instructions = static_cast<double>(steps.size());
  // In the first half, the predictor still learns.
  excerpt.missed_branches =
      2.0 *
      static_cast<double>(missed_at.end() - std::ranges::lower_bound(missed_at, steps.size() / 2));
  misses.finder.complete(excerpt);
  excerpt.misses.instructions_between *= 1 + (in_between / excerpt.instructions);
  if (!excerpt.misses.events.empty()) {
    excerpt.loop_from_l2 = access_loop(excerpt.misses);
    excerpt.misses.waiting_share = misses.waiting / excerpt.instructions;
    excerpt.loop = access_loop(excerpt.misses);
  }
  if (excerpt.misses.pattern != MissPattern::sequential) {
    excerpt.loop_in_order = access_loop(limiters::in_order(excerpt.misses));
  }
  for (std::size_t i = 0; i < kStretches; ++i) {
    const std::size_t start = (steps.size() - (kLeastSteps / 2)) * (2 * i + 1) / (2 * kStretches);
    excerpt.stretches.push_back(stretch_at(trace, steps, start));
  }
  return excerpt;
}

}  // namespace

std::optional<Excerpt> digest(const Trace& trace, const Ownership& owners,
                              limiters::BranchPredictor& predictor) {
  std::vector<Role> roles = roles_in(trace, owners);
  predict_branches(trace, predictor, roles);
  return excerpt_of(trace, roles, owners);
}

}  // namespace roofline::x86
