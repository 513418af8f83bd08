// Emits the code of a copy, and notes for each of its instructions how to get back to the original.
#pragma once

#include <xbyak/xbyak.h>

#include <cstddef>
#include <vector>

#include "features/machine_code/effect.hpp"
#include "targets/x86/patching/copies/thread_area.hpp"

namespace roofline::x86 {

using machine_code::Address;

/// Holds from its offset up to the next one's.
struct Waypoint {
  std::size_t offset = 0;
  Address original = 0;
  int vertex = 0;           ///< Where the counters have the thread.
  std::uint16_t saved = 0;  ///< A bit for each register whose value is in the thread's area.
  bool has_saved_flags = false;
  int early_counter =
      -1;  ///< One that has counted the block, though the thread is still before it.
};

/// Four bytes that hold the distance from `from` to a place outside the copy.
struct Relocation {
  std::size_t offset = 0;
  std::size_t from = 0;
  Address target = 0;
};

class CopyAssembler : public Xbyak::CodeGenerator {
 public:
  /// A place in the copy that may be jumped to before it is known.
  using Mark = int;

  CopyAssembler();

  /// Makes the next instruction address the thread's area.
  CopyAssembler& at_area() {
    putSeg(gs);
    return *this;
  }

  [[nodiscard]] const Waypoint& state() const { return state_; }
  void set_state(const Waypoint& state);
  void stand_at(Address original, int vertex) {
    set_state({.original = original, .vertex = vertex});
  }

  /// `is_there` says that the area still has its value.
  void save(const Xbyak::Reg64& which, bool is_there = false);
  /// Gives it the program's value for a moment.
  void reload(const Xbyak::Reg64& which);
  void restore(const Xbyak::Reg64& which);
  /// RAX is saved with them, and free until they are restored.
  void save_flags();
  void restore_flags();

  /// `lea`, also of a place that is relative to RIP. A vector index is left out.
  void load_address(const Xbyak::Reg64& to, const ZydisDecodedOperandMem& place, Address next);
  /// A bit for each lane that is switched on. It changes the flags.
  void load_mask(const Xbyak::Reg64& to, const machine_code::Multiplier& multiplier);

  void copy(const machine_code::Instruction& instruction);

  Mark new_mark();
  void put_mark(Mark mark) { marks_[mark] = getSize(); }
  /// With the low four bits of a `jcc`'s opcode, if it is conditional.
  void jump_to(Mark mark, std::optional<int> condition = std::nullopt);
  void jump_out(Address target);

  std::vector<std::uint8_t> finish();

  std::vector<Waypoint> waypoints;
  std::vector<Relocation> relocations;

 private:
  Waypoint state_;
  std::vector<std::size_t> marks_;
  std::vector<std::pair<std::size_t, Mark>> jumps_;
};

/// For the instruction after `at_area`.
inline Xbyak::RegExp in_area(std::size_t offset) {
  return {offset};
}

Xbyak::Xmm vector_of(ZydisRegister vector);

}  // namespace roofline::x86
