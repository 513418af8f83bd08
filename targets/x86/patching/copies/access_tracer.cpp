// Emits the code that writes a copy's accesses to its thread's ring.
#include "targets/x86/patching/copies/access_tracer.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace roofline::x86 {
namespace {

using namespace Xbyak::util;
using machine_code::Access;
using machine_code::Multiplier;

constexpr std::size_t kRing = offsetof(ThreadArea, ring);
constexpr std::size_t kWritten = kRing + offsetof(abi::Ring, written);
constexpr std::size_t kRead = kRing + offsetof(abi::Ring, read);
constexpr std::size_t kIsOverrun = kRing + offsetof(abi::Ring, is_overrun);
constexpr std::size_t kEntries = kRing + offsetof(abi::Ring, accesses);
constexpr int kLineBytes = 1 << abi::kLineShift;

constexpr unsigned kGrainShift = abi::LineTables::kGrainShift;
constexpr std::uint64_t kCensusGap = abi::kCopyCensusGap;
/// A countdown from when it passes zero until the census has taken the access.
constexpr std::uint32_t kRunOut = ~std::uint32_t{0};

std::size_t table_for(int bytes) {
  const std::size_t table =
      std::min<std::size_t>((bytes - 1) >> kGrainShift, abi::LineTables::kCount - 1);
  return kRing + offsetof(abi::Ring, tables) + (table * abi::LineTables::kGrains);
}

/// Each access counts down by itself, so that the counts of a loop do not wait for each other.
std::size_t countdown_for(Address next) {
  constexpr std::size_t kCountdowns = sizeof(ThreadArea::until_census) / sizeof(std::uint32_t);
  return offsetof(ThreadArea, until_census) + (next / 2 % kCountdowns * sizeof(std::uint32_t));
}

}  // namespace

void prepare_for_tracing(ThreadArea& area, Address address, std::uint64_t traced_lines) {
  area.pause = {.tv_sec = 0, .tv_nsec = 20'000};
  area.pause_address = address + offsetof(ThreadArea, pause);
  area.marker_address = address + offsetof(ThreadArea, no_marker);
  area.ring.tables.set(traced_lines);
  // With every line traced there is no use for a census.
  const bool is_whole = traced_lines == ~std::uint64_t{0};
  for (std::size_t i = 0; i < std::size(area.until_census); ++i) {
    area.until_census[i] = is_whole ? kRunOut - 1 : i * 79 % kCensusGap;
  }
}

void rewind_countdowns(ThreadArea& area) {
  std::ranges::replace(area.until_census, kRunOut, 0);
}

AccessTracer::AccessTracer(CopyAssembler& out, const machine_code::FlowGraph& graph,
                           bool is_for_windows)
    : out_(&out), is_for_windows_(is_for_windows) {
  for (const machine_code::Block& block : graph.blocks) {
    for (const machine_code::Instruction& own : block.instructions) {
      has_frame_pointer_ = has_frame_pointer_ ||
                           (own.decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
                            machine_code::register_of(own.all_operands[0]) == ZYDIS_REGISTER_RBP &&
                            machine_code::register_of(own.all_operands[1]) == ZYDIS_REGISTER_RSP);
    }
  }
}

void AccessTracer::begin_block(std::span<const machine_code::Effect> effects) {
  fixed_bytes_ = 0;
  for (const machine_code::Effect& effect : effects) {
    for (const Access& access : effect.accesses) {
      fixed_bytes_ += is_fixed(access) ? access.bytes : 0;
    }
  }
}

// Constants and spilled registers stay in L1, so a window only has their bytes in its census.
bool AccessTracer::is_fixed(const Access& access) const {
  const ZydisRegister base = access.place.base;
  return is_for_windows_ && access.shape == Access::Shape::single &&
         access.place.index == ZYDIS_REGISTER_NONE &&
         (base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_RSP ||
          (base == ZYDIS_REGISTER_RBP && has_frame_pointer_));
}

void AccessTracer::trace(const machine_code::Instruction& instruction,
                         const machine_code::Effect& effect, std::uint64_t kernel, bool keeps_flags,
                         bool& has_rcx) {
  for (const Access& access : effect.accesses) {
    // Thread-local variables and pushed registers stay in L1.
    if (access.place.segment == ZYDIS_REGISTER_FS ||
        instruction.decoded.meta.category == ZYDIS_CATEGORY_PUSH ||
        instruction.decoded.meta.category == ZYDIS_CATEGORY_POP ||
        (is_fixed(access) && fixed_bytes_ == 0)) {
      continue;
    }
    const std::uint64_t tag = kernel | (access.is_written ? abi::kWrite : 0) |
                              (access.is_non_temporal ? abi::kNonTemporal : 0);
    const std::uint64_t bytes = std::clamp<int>(
        is_fixed(access) ? std::exchange(fixed_bytes_, 0) : access.bytes, 1, abi::kMostAccessBytes);
    out_->save(rcx, std::exchange(has_rcx, true));
    if (access.shape == Access::Shape::single) {
      trace_single(access, instruction.end(), tag | bytes, keeps_flags);
    } else if (access.shape == Access::Shape::gathered) {
      trace_gathered(access, effect.multiplier, instruction.end(), tag | bytes);
    } else {
      trace_range(access, effect.multiplier, tag | kLineBytes);
    }
    out_->restore(rcx);
  }
}

// Keeping the flags costs a taken jump for each of the two tests.
void AccessTracer::trace_single(const Access& access, Address next, std::uint64_t tag,
                                bool keeps_flags) {
  constexpr int kIfCarry = 0x2;
  constexpr int kIfNotZero = 0x5;
  CopyAssembler& out = *out_;
  const auto add_rare_path = [&](bool is_census, std::optional<int> condition) {
    rare_paths_.push_back({out.new_mark(), out.new_mark(), out.state(), access.place, next, tag,
                           is_census, keeps_flags});
    out.jump_to(rare_paths_.back().start, condition);
  };
  if (!is_fixed(access)) {
    const Xbyak::Address meets = byte[rcx + table_for(static_cast<int>(tag & abi::kBytesMask))];
    out.load_address(rcx, access.place, next);
    if (keeps_flags) {
      static_assert(kGrainShift == 4);
      out.lea(ecx, ptr[rcx * 8]);
      out.lea(ecx, ptr[rcx + rcx]);
      out.movzx(ecx, ch);
      out.at_area().movzx(ecx, meets);
      out.dw(0x05E3);  // jrcxz, over the next jump.
      add_rare_path(false, std::nullopt);
    } else {
      out.shr(ecx, kGrainShift);
      out.movzx(ecx, cl);
      out.at_area().cmp(meets, 0);
      add_rare_path(false, kIfNotZero);
    }
    out.put_mark(rare_paths_.back().back);
  }
  const Xbyak::Address countdown = dword[in_area(countdown_for(next))];
  if (keeps_flags) {
    out.at_area().mov(ecx, countdown);
    out.dw(0x02E3);  // jrcxz, over the next jump.
    out.dw(0x05EB);  // jmp, likewise.
    add_rare_path(true, std::nullopt);
    out.lea(ecx, ptr[rcx - 1]);
    out.at_area().mov(countdown, ecx);
  } else {
    out.at_area().sub(countdown, 1);
    add_rare_path(true, kIfCarry);
  }
  out.put_mark(rare_paths_.back().back);
}

/// With the address in RDX. It changes RAX, RCX, RDX and the flags.
void AccessTracer::put_in_census(Address next, std::uint64_t tag) {
  // The generator of Numerical Recipes. Its top byte is the count until the next time.
  constexpr int kMultiplier = 1664525;
  constexpr int kIncrement = 1013904223;
  static_assert(kCensusGap == 256 / 2);
  CopyAssembler& out = *out_;
  out.at_area().mov(ecx, ptr[in_area(offsetof(ThreadArea, random))]);
  out.imul(ecx, ecx, kMultiplier);
  out.add(ecx, kIncrement);
  out.at_area().mov(ptr[in_area(offsetof(ThreadArea, random))], ecx);
  out.shr(ecx, 24);
  out.at_area().mov(ptr[in_area(countdown_for(next))], ecx);
  out.bts(rdx, abi::kWeightShift + std::countr_zero(kCensusGap));
  put(0, tag);
  publish(1);
}

void AccessTracer::emit_rare_paths() {
  CopyAssembler& out = *out_;
  for (const RarePath& path : rare_paths_) {
    out.put_mark(path.start);
    out.set_state(path.state);
    out.reload(rcx);
    out.save(rdx);
    out.load_address(rdx, path.place, path.next);
    path.keeps_flags ? out.save_flags() : out.save(rax);
    wait_for_room(1);
    if (path.is_census) {
      put_in_census(path.next, path.tag);
    } else {
      put(0, path.tag);
      publish(1);
    }
    path.keeps_flags ? out.restore_flags() : out.restore(rax);
    out.restore(rdx);
    out.jump_to(path.back);
  }
}

void AccessTracer::trace_gathered(const Access& access, const Multiplier& mask, Address next,
                                  std::uint64_t tag) {
  CopyAssembler& out = *out_;
  out.save(rdx);
  out.load_address(rdx, access.place, 0);
  out.at_area().mov(ptr[in_area(offsetof(ThreadArea, gather_base))], rdx);
  out.at_area().vmovups(ptr[in_area(offsetof(ThreadArea, gather_indices))],
                        vector_of(access.place.index));
  out.save_flags();
  out.load_mask(rcx, mask);
  out.at_area().mov(ptr[in_area(offsetof(ThreadArea, gather_mask))], ecx);
  wait_for_room(2 * mask.lanes);
  for (int lane = 0; lane < mask.lanes; ++lane) {
    const std::size_t index = offsetof(ThreadArea, gather_indices) + (lane * access.index_bits / 8);
    Xbyak::Label counts_down;
    Xbyak::Label skip;
    out.at_area().test(dword[in_area(offsetof(ThreadArea, gather_mask))], 1U << lane);
    out.jz(skip);
    access.index_bits == 32 ? out.at_area().movsxd(rdx, dword[in_area(index)])
                            : out.at_area().mov(rdx, ptr[in_area(index)]);
    out.shl(rdx, std::countr_zero(std::max<unsigned>(1, access.place.scale)));
    out.at_area().add(rdx, ptr[in_area(offsetof(ThreadArea, gather_base))]);
    out.mov(ecx, edx);
    out.shr(ecx, kGrainShift);
    out.movzx(ecx, cl);
    out.at_area().cmp(byte[rcx + table_for(access.bytes)], 0);
    out.jz(counts_down);
    put(0, tag);
    publish(1);
    out.L(counts_down);
    out.at_area().sub(dword[in_area(countdown_for(next))], 1);
    out.jnc(skip);
    put_in_census(next, tag);
    out.L(skip);
  }
  out.restore_flags();
  out.restore(rdx);
}

/// A string or a tile is handed over as a loop with one stream of whole lines.
void AccessTracer::trace_range(const Access& access, const Multiplier& count, std::uint64_t tag) {
  CopyAssembler& out = *out_;
  const bool is_tile = access.shape == Access::Shape::tile;
  const auto put_address = [&](int entry, const ZydisDecodedOperandMem& place, std::uint64_t own) {
    for (const Xbyak::Reg64& changed : {rax, rcx, rdx}) {
      out.reload(changed);
    }
    out.load_address(rdx, place, 0);
    put(entry, own);
  };
  out.save(rdx);
  out.save_flags();
  wait_for_room(4);
  if (is_tile) {
    out.at_area().movzx(edx, byte[in_area(tile_rows_place(count.source))]);
  } else {
    out.reload(rcx);
    out.lea(rdx, ptr[(rcx * access.bytes) + (kLineBytes - 1)]);
    out.shr(rdx, abi::kLineShift);
  }
  put(0, abi::kLoopTag);
  out.mov(edx, 1);
  put(1, 0);
  ZydisDecodedOperandMem first = access.place;
  first.index = ZYDIS_REGISTER_NONE;
  put_address(2, first, tag | (!is_tile && access.is_written ? abi::kBulk : 0));
  ZydisDecodedOperandMem stride = access.place;
  stride.base = ZYDIS_REGISTER_NONE;
  stride.disp.value = is_tile ? 0 : kLineBytes;
  put_address(3, stride, 0);
  publish(4);
  out.restore_flags();
  out.restore(rdx);
}

/// It changes RAX, RCX and the flags.
void AccessTracer::wait_for_room(int entries) {
  CopyAssembler& out = *out_;
  Xbyak::Label again;
  Xbyak::Label done;
  // Some 5 to 50 ms, as `pause` takes 10 to 140 cycles.
  constexpr int kMostPauses = 1 << 20;
  if (is_for_windows_) {
    out.mov(eax, kMostPauses);
  }
  out.L(again);
  out.at_area().mov(rcx, ptr[in_area(kWritten)]);
  out.at_area().sub(rcx, ptr[in_area(kRead)]);
  out.cmp(rcx, abi::kRingAccesses - entries);
  out.jbe(done);
  if (is_for_windows_) {
    out.at_area().cmp(byte[in_area(kIsOverrun)], 0);
    out.jne(done);
    out.pause();
    out.dec(eax);
    out.jnz(again);
    out.at_area().mov(byte[in_area(kIsOverrun)], 1);
  } else {
    sleep();
    out.jmp(again);
  }
  out.L(done);
}

/// It changes RAX, RCX and the flags.
void AccessTracer::sleep() {
  CopyAssembler& out = *out_;
  for (const Xbyak::Reg64& changed : {rdi, rsi, r11}) {
    out.save(changed);
  }
  out.at_area().mov(rdi, ptr[in_area(offsetof(ThreadArea, pause_address))]);
  out.xor_(esi, esi);
  out.mov(eax, SYS_nanosleep);
  out.syscall();
  for (const Xbyak::Reg64& changed : {rdi, rsi, r11}) {
    out.restore(changed);
  }
}

/// Into RAX. It changes the flags.
void AccessTracer::load_tag(std::uint64_t tag) {
  CopyAssembler& out = *out_;
  if (!is_for_windows_ || (tag & abi::kBytesMask) == 0) {
    out.mov(rax, tag);
    return;
  }
  Xbyak::Label is_open;
  Xbyak::Label has_kernel;
  out.at_area().mov(rax, ptr[in_area(offsetof(ThreadArea, marker_address))]);
  out.mov(rax, ptr[rax]);
  out.test(al, abi::kInUncountedCall);
  out.jnz(is_open);
  out.and_(rax, static_cast<std::uint32_t>(abi::kIdMask));  // It is extended by its sign.
  out.jnz(has_kernel);
  out.L(is_open);
  out.mov(rax, tag & abi::kIdMask);
  out.L(has_kernel);
  out.or_(rax, static_cast<std::uint32_t>(tag & ~abi::kIdMask));
}

/// With the address in RDX. It changes RAX, RCX and the flags.
void AccessTracer::put(int entry, std::uint64_t tag) {
  CopyAssembler& out = *out_;
  out.at_area().mov(ecx, ptr[in_area(kWritten)]);
  out.add(ecx, entry);
  out.and_(ecx, abi::kRingAccesses - 1);
  out.shl(ecx, std::countr_zero(sizeof(abi::Access)));
  out.at_area().mov(ptr[rcx + kEntries + offsetof(abi::Access, address)], rdx);
  load_tag(tag);
  out.at_area().mov(ptr[rcx + kEntries + offsetof(abi::Access, tag)], rax);
}

void AccessTracer::publish(int entries) {
  out_->at_area().add(qword[in_area(kWritten)], entries);
}

}  // namespace roofline::x86
