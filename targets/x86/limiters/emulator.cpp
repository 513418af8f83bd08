// Works out what a thread does next.
//
// Only jumps, the stack and addresses are worked out here. All else runs on the CPU, in a stub,
// so no table of what instructions do is needed.
#include "targets/x86/limiters/emulator.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "system/blocked_signals.hpp"

namespace roofline::x86 {
namespace {

using machine_code::Address;
using machine_code::general_register;
using machine_code::Multiplier;
using machine_code::register_of;

constexpr std::uint8_t kWordBytes = 8;
// Of a trace, and of those that are kept for the next one. Each takes a kilobyte.
constexpr std::size_t kMostSites = 8000;

std::span<std::uint8_t> bytes_of(std::uint64_t& word) {
  return {reinterpret_cast<std::uint8_t*>(&word), sizeof word};
}

/// The low four bits of a conditional jump's opcode name its condition.
bool is_taken(const ZydisDecodedInstruction& branch, const CpuState& state) {
  if (branch.mnemonic == ZYDIS_MNEMONIC_JRCXZ || branch.mnemonic == ZYDIS_MNEMONIC_JECXZ) {
    return state.general[1] << (64U - branch.address_width) == 0;
  }
  const auto has = [&](std::uint64_t flag) { return (state.flags & flag) != 0; };
  const bool is_less = has(ZYDIS_CPUFLAG_SF) != has(ZYDIS_CPUFLAG_OF);
  const std::array conditions = {has(ZYDIS_CPUFLAG_OF),
                                 has(ZYDIS_CPUFLAG_CF),
                                 has(ZYDIS_CPUFLAG_ZF),
                                 has(ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_ZF),
                                 has(ZYDIS_CPUFLAG_SF),
                                 has(ZYDIS_CPUFLAG_PF),
                                 is_less,
                                 is_less || has(ZYDIS_CPUFLAG_ZF)};
  return conditions[branch.opcode % 16 / 2] != (branch.opcode % 2 == 1);
}

/// A bit for each lane that the multiplier counts.
std::uint64_t active_lanes(const Multiplier& multiplier, const CpuState& state) {
  const int source = ZydisRegisterGetId(multiplier.source);
  std::uint64_t lanes = 0;
  for (int lane = 0; lane < multiplier.lanes; ++lane) {
    const std::uint64_t is_on =
        multiplier.kind == Multiplier::Kind::mask_bits
            ? (state.masks.at(source) >> lane) & 1U
            : state.vectors.at(source).at(((lane + 1) * multiplier.lane_bits / 8) - 1) >> 7U;
    lanes |= is_on << lane;
  }
  return lanes;
}

/// Whether the quotient surely fits its register.
bool can_divide(const InstructionForm& form, std::uint64_t divisor, const CpuState& state) {
  const unsigned bits = form.instruction.decoded.operand_width;
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - bits);
  const std::uint64_t high = state.general[2] & ones;
  divisor &= ones;
  if (form.instruction.decoded.mnemonic == ZYDIS_MNEMONIC_DIV) {
    return high < divisor;
  }
  const bool is_negative = ((state.general[0] >> (bits - 1)) & 1U) != 0;
  return divisor != 0 && divisor != ones && high == (is_negative ? ones : 0);
}

}  // namespace

void Emulator::start(const CpuState& state, pid_t process, machine_code::Reader read_code) {
  if (decoded_ > kMostSites) {
    decoded_ = 0;
    sites_.clear();
    stubs_.clear();
  }
  stubs_.state() = state;
  stubs_.state().flags &= machine_code::kStatusFlags;
  memory_.reset(process);
  read_code_ = std::move(read_code);
  code_.clear();
  trace_ = {};
}

std::span<const std::uint8_t> Emulator::code_at(Address address) {
  constexpr std::size_t kPieceBytes = 2048;
  auto piece = code_.upper_bound(address);
  const auto holds_it = [&](const auto& own) {
    const std::size_t bytes = own.second.size();
    return address - own.first < bytes &&
           bytes - (address - own.first) >= ZYDIS_MAX_INSTRUCTION_LENGTH;
  };
  if (piece != code_.begin() && holds_it(*std::prev(piece))) {
    --piece;
  } else {
    piece = code_.insert_or_assign(address, read_code_(address, kPieceBytes)).first;
  }
  return std::span(piece->second).subspan(address - piece->first);
}

Emulator::Site* Emulator::site_at(Address address) {
  auto found = sites_.find(address);
  if (found != sites_.end() && found->second.seen_in == runs_) {
    return &found->second;
  }
  const std::span<const std::uint8_t> code = code_at(address);
  const auto is_same = [&](std::span<const std::uint8_t> known) {
    return known.size() <= code.size() && std::ranges::equal(known, code.first(known.size()));
  };
  if (found == sites_.end() || !is_same(found->second.form.instruction.bytes())) {
    found =
        sites_.insert_or_assign(address, Site{InstructionForm(machine_code::decode(address, code))})
            .first;
    ++decoded_;
    Site& site = found->second;
    if (site.form.kind == InstructionForm::Kind::native ||
        site.form.kind == InstructionForm::Kind::integer_division) {
      site.stub = stubs_.add(site.form);
    }
  }
  Site& site = found->second;
  site.seen_in = runs_;
  site.number = trace_.forms.size();
  trace_.forms.push_back(&site.form);
  return &site;
}

/// A gather's index is left out.
Address Emulator::address_of(const InstructionForm& form,
                             const ZydisDecodedOperandMem& place) const {
  const auto value = [&](ZydisRegister part) -> std::uint64_t {
    if (part >= ZYDIS_REGISTER_RAX && part <= ZYDIS_REGISTER_R15) {
      return state().general[part - ZYDIS_REGISTER_RAX];
    }
    if (part >= ZYDIS_REGISTER_EAX && part <= ZYDIS_REGISTER_R15D) {
      return state().general[part - ZYDIS_REGISTER_EAX];
    }
    return part == ZYDIS_REGISTER_RIP ? form.instruction.end() : 0;
  };
  Address address = value(place.base) + (value(place.index) * place.scale) + place.disp.value;
  address =
      form.instruction.decoded.address_width == 32 ? static_cast<std::uint32_t>(address) : address;
  const bool is_of_thread =
      place.segment == ZYDIS_REGISTER_FS && place.type != ZYDIS_MEMOP_TYPE_AGEN;
  return address + (is_of_thread ? state().fs_base : 0);
}

/// For a store, it too reads the memory first.
bool Emulator::access(const TracedAccess& own, std::span<std::uint8_t> bytes) {
  trace_.accesses.push_back(own);
  return memory_.read(own.address, bytes.first(own.bytes));
}

/// Of its first operand.
std::optional<std::uint64_t> Emulator::value_of(const InstructionForm& form) {
  const ZydisDecodedOperand& operand = form.operand(0);
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    return operand.imm.value.u + (operand.imm.is_relative != 0 ? form.instruction.end() : 0);
  }
  if (const std::optional<int> number = general_register(register_of(operand))) {
    return state().general.at(*number);
  }
  std::uint64_t value = 0;
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 access({address_of(form, operand.mem), kWordBytes, true}, bytes_of(value))
             ? std::optional(value)
             : std::nullopt;
}

bool Emulator::push(std::uint64_t value) {
  const Address top = stubs_.state().general[CpuState::kStackPointer] -= kWordBytes;
  trace_.accesses.push_back({.address = top, .bytes = kWordBytes, .is_written = true});
  return memory_.write(top, bytes_of(value));
}

bool Emulator::pop(std::uint64_t& value) {
  Address& top = stubs_.state().general[CpuState::kStackPointer];
  return access({std::exchange(top, top + kWordBytes), kWordBytes, true}, bytes_of(value));
}

bool Emulator::compute(const Site& site) {
  const InstructionForm& form = site.form;
  const std::span<std::uint8_t> operand = stubs_.operand();
  TracedAccess own;
  if (const ZydisDecodedOperand* memory = form.memory()) {
    const machine_code::Access& kind = form.effect.accesses.at(0);
    own = {address_of(form, memory->mem), static_cast<std::uint8_t>(memory->size / 8), kind.is_read,
           kind.is_written, kind.is_non_temporal};
    if (!access(own, operand)) {
      return false;
    }
  }
  if (form.kind == InstructionForm::Kind::integer_division) {
    std::uint64_t divisor = 0;
    std::memcpy(&divisor, operand.data(), sizeof divisor);
    if (!can_divide(form, form.memory() != nullptr ? divisor : value_of(form).value_or(0),
                    state())) {
      return false;
    }
  }
  if (site.stub == nullptr) {
    return false;
  }
  site.stub();
  return !own.is_written || memory_.write(own.address, operand.first(own.bytes));
}

bool Emulator::gather(const InstructionForm& form) {
  CpuState& state = stubs_.state();
  const machine_code::Access& kind = form.effect.accesses.at(0);
  const Multiplier& mask = form.effect.multiplier;
  const auto indices = state.vectors.at(ZydisRegisterGetId(kind.place.index));
  const auto* named =
      std::ranges::find_if(form.instruction.operands(), machine_code::is_vector_register).base();
  auto& values = state.vectors.at(ZydisRegisterGetId(named->reg.value));
  const auto bytes = static_cast<std::uint8_t>(kind.bytes);
  bool is_done = true;
  for_each_bit(active_lanes(mask, state), [&](std::size_t lane) {
    std::int64_t wide = 0;
    std::memcpy(&wide, &indices.at(lane * kind.index_bits / 8), kind.index_bits / 8);
    const std::int64_t index = kind.index_bits == 32 ? static_cast<std::int32_t>(wide) : wide;
    const Address address = address_of(form, kind.place) + (index * kind.place.scale);
    const std::span<std::uint8_t> value = std::span(values).subspan(lane * bytes, bytes);
    trace_.accesses.push_back({address, bytes, !kind.is_written, kind.is_written});
    is_done =
        is_done && (kind.is_written ? memory_.write(address, value) : memory_.read(address, value));
  });
  if (!kind.is_written) {
    std::ranges::fill(std::span(values).subspan(static_cast<std::size_t>(mask.lanes) * bytes), 0);
  }
  if (mask.kind == Multiplier::Kind::mask_bits) {
    state.masks.at(ZydisRegisterGetId(mask.source)) = 0;
  } else {
    state.vectors.at(ZydisRegisterGetId(mask.source)) = {};
  }
  return is_done;
}

bool Emulator::repeat(const InstructionForm& form, TraceStep& step) {
  constexpr std::uint64_t kMostBytes = 4096;
  constexpr std::uint64_t kLineBytes = 64;
  auto& [rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15] =
      stubs_.state().general;
  const bool copies = form.effect.accesses.size() > 1;
  const std::uint64_t size = form.instruction.decoded.operand_width / 8;
  if (rcx > kMostBytes / size) {
    return false;
  }
  for (std::uint64_t done = 0; done < rcx * size; done += kLineBytes) {
    const auto bytes = static_cast<std::uint8_t>(std::min(kLineBytes, (rcx * size) - done));
    if (copies) {
      trace_.accesses.push_back({rsi + done, bytes, true});
    }
    trace_.accesses.push_back({rdi + done, bytes, false, true});
  }
  step.multiplier = rcx;
  for (std::uint64_t value = rax; rcx > 0; --rcx, rdi += size, rsi += copies ? size : 0) {
    const std::span<std::uint8_t> element = bytes_of(value).first(size);
    if ((copies && !memory_.read(rsi, element)) || !memory_.write(rdi, element)) {
      return false;
    }
  }
  return true;
}

bool Emulator::execute(const Site& site, TraceStep& step) {
  constexpr int kFramePointer = 5;
  using enum InstructionForm::Kind;
  const InstructionForm& form = site.form;
  CpuState& state = stubs_.state();
  const auto named = [&]() -> std::uint64_t& {
    return state.general.at(general_register(register_of(form.operand(0))).value_or(0));
  };
  state.rip = form.instruction.end();
  switch (form.kind) {
    case native:
    case integer_division:
      return compute(site);
    case gather:
      return this->gather(form);
    case repeated:
      return repeat(form, step);
    case nothing:
      return true;
    case address:
      named() = address_of(form, form.operand(1).mem) &
                (~std::uint64_t{0} >> (64U - form.instruction.decoded.operand_width));
      return true;
    case branch:
      state.rip = is_taken(form.instruction.decoded, state) ? form.instruction.target : state.rip;
      return true;
    case jump:
    case call:
      state.rip = value_of(form).value_or(0);
      return state.rip != 0 && (form.kind == jump || this->push(form.instruction.end()));
    case ret:
      return this->pop(state.rip);
    case push: {
      const std::optional<std::uint64_t> value = value_of(form);
      return value && this->push(*value);
    }
    case pop:
      return this->pop(named());
    case leave:
      state.general[CpuState::kStackPointer] = state.general[kFramePointer];
      return this->pop(state.general[kFramePointer]);
    case unsupported:
      break;
  }
  return false;
}

Trace Emulator::run(std::size_t most_steps, Address watched) {
  const BlockedSignals blocked;
  ++runs_;
  trace_.steps.reserve(most_steps);
  for (Site* last = nullptr;
       trace_.steps.size() < most_steps && trace_.forms.size() < kMostSites;) {
    Site* site = last != nullptr ? last->next : nullptr;
    if (site == nullptr || site->seen_in != runs_ ||
        site->form.instruction.address != state().rip) {
      site = site_at(state().rip);
    }
    if (last != nullptr) {
      last->next = site;
    }
    last = site;
    TraceStep step{.site = site->number,
                   .first_access = static_cast<std::uint32_t>(trace_.accesses.size())};
    if (const Multiplier& multiplier = site->form.effect.multiplier; multiplier.lanes > 0) {
      step.multiplier = std::popcount(active_lanes(multiplier, state()));
    }
    if (!execute(*site, step)) {
      stubs_.state().rip = site->form.instruction.address;
      break;
    }
    step.access_count = trace_.accesses.size() - step.first_access;
    if (step.access_count > 0 && trace_.accesses.back().is_written &&
        trace_.accesses.back().address == watched) {
      memory_.read(watched, bytes_of(trace_.watched_values[trace_.steps.size()]));
    }
    trace_.steps.push_back(step);
  }
  return std::exchange(trace_, {});
}

}  // namespace roofline::x86
