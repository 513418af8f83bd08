// A piece of machine code that is to be counted: its blocks, their effects, and their kernels.
#pragma once

#include "features/machine_code/effect.hpp"
#include "features/machine_code/elf_file.hpp"
#include "roofline/model/flow_loops.hpp"

namespace roofline::machine_code {

struct HotCode {
  explicit HotCode(FlowGraph found);

  /// Whether counting there would tell something: a loop that computes, or that never leaves.
  /// Branchy code between calls has no place on a roofline, and a copy would slow it most.
  [[nodiscard]] std::vector<bool> worthwhile_blocks() const;

  /// Whether a loop computes with vectors or floating-point numbers.
  [[nodiscard]] bool has_numeric_loop() const;
  [[nodiscard]] bool calls_in_a_loop() const;

  /// Without what depends on a multiplier.
  [[nodiscard]] Workload work_of(int block) const;

  struct MathCall {
    std::string name;
    int lanes = 1;
  };
  /// Finds those that go through the file's table of imports, which is mapped with that bias.
  void find_math_calls(ElfFile& file, Address bias, const Reader& read);

  FlowGraph graph;
  Edges edges;
  LoopNest nest;
  std::vector<std::vector<Effect>> effects;  ///< For each block and instruction.
  std::map<int, MathCall> math_calls;        ///< By the block that ends in it.
};

/// The symbol of another file that a call goes to through the table of imports, or nothing.
std::string_view imported_callee(Instruction call, ElfFile& file, Address bias, const Reader& read);

/// The outermost loop around an instruction, found from there. Empty if it is in none.
FlowGraph loop_around(const Reader& read, Address instruction, Range bounds);

using SourceFinder = std::function<std::optional<SourcePlace>(Address)>;

/// For each block, the loop that it belongs to, with the place of its outermost level. With none it
/// is work of the function. Code without lines has no such loops, and so is one kernel.
std::vector<std::optional<SourcePlace>> source_loops(const HotCode& code,
                                                     const SourceFinder& source_of);

/// Where the calls of a kernel show in the flow.
struct KernelExit {
  int loop = -1;  ///< Each call leaves it. With -1 the kernel is a function, and starts at block 0.
  bool follows =
      false;  ///< The loop finishes what another of the kernel began, as a remainder does.
};

/// `kernels` has a number for each block.
std::vector<KernelExit> exits_of_kernels(const HotCode& code,
                                         std::span<const std::uint32_t> kernels);

}  // namespace roofline::machine_code
