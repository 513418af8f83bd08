// Lays out a counted copy: which blocks stand where and how often, and where the counters go.
//
// A counter in memory takes some six cycles from one step to the next, which is more than a pass
// of a tight loop. Such a loop is therefore laid out several times in a row, with one counter.
// Each keeps the original's branches and place in a cache line, so that it is no faster either.
#pragma once

#include "features/machine_code/hot_code.hpp"
#include "targets/x86/patching/copies/flow_counters.hpp"

namespace roofline::x86 {

using machine_code::Address;

/// An instruction that is replaced by a jump to the copy. Those before it in its block have just
/// run where they are, and are counted with it.
struct Entry {
  int block = 0;
  int instruction = 0;
};

struct CopyPlan {
  static constexpr int kOutside = -1;

  struct Link {
    int to = kOutside;  ///< A node.
    Address target = 0;
    int arc = 0;
  };

  /// One appearance of a block. Its arc has its own number.
  struct Node {
    int block = 0;
    int first_instruction = 0;
    bool starts_loop = false;
    std::optional<Link> entry;
    std::optional<Link> jumping;  ///< What a branch jumps to: its other way, if it is short only.
    Link onward;
  };

  CopyPlan(const machine_code::HotCode& code, const std::vector<Entry>& entries);

  static int vertex_before(int node) { return (2 * node) + 1; }
  static int vertex_after(int node) { return (2 * node) + 2; }

  /// The status flags that matter on taking it.
  [[nodiscard]] std::uint32_t live_flags_on(const Link& link) const;

  /// The first of its instructions before which `inc` would do no harm.
  [[nodiscard]] std::optional<int> free_place_in(const Node& node) const;

  std::vector<Node> nodes;  ///< In their order in the copy. The entries' are last, in theirs.
  FlowCounters counters;
  std::vector<std::vector<std::uint32_t>> live_flags;  ///< Before each instruction of each block.
};

inline constexpr std::uint32_t kChangedByInc = machine_code::kStatusFlags & ~ZYDIS_CPUFLAG_CF;

/// Whether it is `loop` or `jrcxz`, which have no opposite and no long form.
bool is_short_only(const machine_code::Instruction& branch);

}  // namespace roofline::x86
