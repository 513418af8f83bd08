// Emits the code that writes a copy's accesses to its thread's ring, for the cache simulator.
#pragma once

#include "features/machine_code/flow_graph.hpp"
#include "targets/x86/patching/copies/copy_assembler.hpp"

namespace roofline::x86 {

class AccessTracer {
 public:
  /// A copy for trace windows is part of the user's own run. It makes no system call, and waits for
  /// roofline only briefly. It gives the accesses of code from our compilers to that code's kernel.
  AccessTracer(CopyAssembler& out, const machine_code::FlowGraph& graph, bool is_for_windows);

  void begin_block(std::span<const machine_code::Effect> effects);

  /// Before the instruction. `has_rcx` says that the area has its value, and is kept up to date.
  void trace(const machine_code::Instruction& instruction, const machine_code::Effect& effect,
             std::uint64_t kernel, bool keeps_flags, bool& has_rcx);

  /// After all else.
  void emit_rare_paths();

 private:
  struct RarePath {
    CopyAssembler::Mark start;
    CopyAssembler::Mark back;
    Waypoint state;
    ZydisDecodedOperandMem place;
    Address next;
    std::uint64_t tag;
    bool is_census;
    bool keeps_flags;
  };

  [[nodiscard]] bool is_fixed(const machine_code::Access& access) const;
  void trace_single(const machine_code::Access& access, Address next, std::uint64_t tag,
                    bool keeps_flags);
  void trace_gathered(const machine_code::Access& access, const machine_code::Multiplier& mask,
                      Address next, std::uint64_t tag);
  void trace_range(const machine_code::Access& access, const machine_code::Multiplier& count,
                   std::uint64_t tag);
  void put_in_census(Address next, std::uint64_t tag);
  void wait_for_room(int entries);
  void sleep();
  void load_tag(std::uint64_t tag);
  void put(int entry, std::uint64_t tag);
  void publish(int entries);

  CopyAssembler* out_;
  bool is_for_windows_;
  bool has_frame_pointer_ = false;
  int fixed_bytes_ = 0;  ///< Of the block, until its first such access has stood for them.
  std::vector<RarePath> rare_paths_;
};

/// Fills in what that code reads. The program sees the area at `address`.
void prepare_for_tracing(ThreadArea& area, Address address, std::uint64_t traced_lines);

/// For a thread that is moved out of a copy. One that was on its way to the census has left a
/// countdown below zero, which would keep that access out of the census from then on.
void rewind_countdowns(ThreadArea& area);

// The layout of a tile configuration: Intel SDM volume 2, LDTILECFG.
inline std::size_t tile_rows_place(ZydisRegister tile) {
  return offsetof(ThreadArea, tile_configuration) + 48 + ZydisRegisterGetId(tile);
}
inline std::size_t tile_row_bytes_place(ZydisRegister tile) {
  return offsetof(ThreadArea, tile_configuration) + 16 + (2 * ZydisRegisterGetId(tile));
}

}  // namespace roofline::x86
