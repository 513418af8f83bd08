// Emits the code of a copy.
#include "targets/x86/patching/copies/copy_assembler.hpp"

#include <cstring>

#include "targets/x86/probes/code.hpp"

namespace roofline::x86 {
namespace {

constexpr std::size_t kFirstBytes = 1 << 16;

std::size_t saved_place(const Xbyak::Reg64& which) {
  return offsetof(ThreadArea, saved) + (sizeof(std::uint64_t) * which.getIdx());
}

}  // namespace

Xbyak::Xmm vector_of(ZydisRegister vector) {
  return vector_register(ZydisRegisterGetId(vector),
                         ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, vector));
}

CopyAssembler::CopyAssembler() : CodeGenerator(kFirstBytes, Xbyak::AutoGrow) {
  setDefaultJmpNEAR(true);
}

void CopyAssembler::set_state(const Waypoint& state) {
  state_ = state;
  state_.offset = getSize();
  if (!waypoints.empty() && waypoints.back().offset == state_.offset) {
    waypoints.pop_back();
  }
  waypoints.push_back(state_);
}

void CopyAssembler::save(const Xbyak::Reg64& which, bool is_there) {
  if (!is_there) {
    at_area().mov(ptr[in_area(saved_place(which))], which);
  }
  state_.saved |= 1U << which.getIdx();
  set_state(state_);
}

void CopyAssembler::reload(const Xbyak::Reg64& which) {
  at_area().mov(which, ptr[in_area(saved_place(which))]);
}

void CopyAssembler::restore(const Xbyak::Reg64& which) {
  reload(which);
  state_.saved &= ~(1U << which.getIdx());
  set_state(state_);
}

void CopyAssembler::save_flags() {
  save(rax);
  lahf();
  seto(al);
  at_area().mov(ptr[in_area(offsetof(ThreadArea, flags))], ax);
  state_.has_saved_flags = true;
  set_state(state_);
}

void CopyAssembler::restore_flags() {
  at_area().mov(ax, ptr[in_area(offsetof(ThreadArea, flags))]);
  add(al, 0x7F);  // Overflows if AL is 1.
  sahf();
  state_.has_saved_flags = false;
  restore(rax);
}

void CopyAssembler::load_address(const Xbyak::Reg64& to, const ZydisDecodedOperandMem& place,
                                 Address next) {
  const std::optional<int> base = machine_code::general_register(place.base);
  const std::optional<int> index = machine_code::general_register(place.index);
  if (!base && !index) {
    mov(to, place.disp.value + (place.base == ZYDIS_REGISTER_RIP ? next : 0));
    return;
  }
  Xbyak::RegExp sum(place.disp.value);
  if (base) {
    sum = sum + Xbyak::Reg64(*base);
  }
  if (index) {
    sum = sum + Xbyak::Reg64(*index) * std::max<int>(1, place.scale);
  }
  lea(to, ptr[sum]);
}

void CopyAssembler::load_mask(const Xbyak::Reg64& to, const machine_code::Multiplier& multiplier) {
  const Xbyak::Reg32 low = to.cvt32();
  const Xbyak::Opmask mask(ZydisRegisterGetId(multiplier.source) % 8);
  if (multiplier.kind == machine_code::Multiplier::Kind::sign_bits) {
    const Xbyak::Xmm signs = vector_of(multiplier.source);
    multiplier.lane_bits == 64 ? vmovmskpd(low, signs) : vmovmskps(low, signs);
  } else if (multiplier.lanes <= 16) {
    kmovw(low, mask);
  } else {
    multiplier.lanes <= 32 ? kmovd(low, mask) : kmovq(to, mask);
  }
  if (multiplier.lanes < 16) {
    and_(low, (1U << multiplier.lanes) - 1);
  }
}

void CopyAssembler::copy(const machine_code::Instruction& instruction) {
  if (const std::optional<Address> target = instruction.relative_operand()) {
    relocations.push_back({getSize() + instruction.decoded.raw.disp.offset,
                           getSize() + instruction.decoded.length, *target});
  }
  db(instruction.encoding.data(), instruction.decoded.length);
}

CopyAssembler::Mark CopyAssembler::new_mark() {
  marks_.push_back(0);
  return static_cast<Mark>(marks_.size()) - 1;
}

void CopyAssembler::jump_to(Mark mark, std::optional<int> condition) {
  condition ? dw(0x800F | (*condition << 8)) : db(0xE9);
  jumps_.emplace_back(getSize(), mark);
  dd(0);
}

void CopyAssembler::jump_out(Address target) {
  db(0xE9);
  relocations.push_back({getSize(), getSize() + 4, target});
  dd(0);
}

std::vector<std::uint8_t> CopyAssembler::finish() {
  ready(PROTECT_RW);
  std::vector<std::uint8_t> bytes(getCode(), getCode() + getSize());
  for (const auto& [offset, mark] : jumps_) {
    const auto distance = static_cast<std::int32_t>(marks_[mark] - (offset + 4));
    std::memcpy(&bytes[offset], &distance, sizeof distance);
  }
  return bytes;
}

}  // namespace roofline::x86
