// A copy of hot code that counts what it does, and tells the sampler which kernel it is in.
//
// Calls and system calls are not copied: the copy jumps to the original one. So every return
// address is the original's, and unwinding, exceptions and garbage collectors never meet the copy.
#pragma once

#include <sys/user.h>

#include <map>

#include "targets/x86/patching/copies/copy_assembler.hpp"
#include "targets/x86/patching/copies/copy_plan.hpp"

namespace roofline::x86 {

using Registers = user_regs_struct;

struct CopyCounts {
  Workload work;
  double entries = 0;  ///< From outside the copy.
  double calls = 0;    ///< That ended in the copy.
  double passes = 0;   ///< Of its busiest innermost loop.
  double exits = 0;    ///< Likewise.

  void add(const CopyCounts& more, double times = 1) {
    add_counts(work, more.work, times);
    entries += times * more.entries;
    calls += times * more.calls;
    passes += times * more.passes;
    exits += times * more.exits;
  }
};
using CountsByPlace = std::map<PlaceNumber, CopyCounts>;

/// For each vertex, the threads that were put there less those that were taken from there.
using Arrivals = std::map<int, std::int64_t>;

struct CopySettings {
  std::vector<PlaceNumber> places;         ///< For each block.
  std::map<int, PlaceNumber> call_places;  ///< For the time of the call that ends a block.
  std::size_t first_counter = 0;
  std::uint64_t mirror_distance = 0;  ///< From a thread's area to another view of it.
  /// For each block, its kernel's id. Empty unless accesses are to be traced.
  std::vector<std::uint64_t> traced_kernels;
  bool is_for_windows = false;
};

class CountedCopy {
 public:
  CountedCopy(const machine_code::HotCode& code, const std::vector<Entry>& entries,
              const CopySettings& settings);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t end_of_counters() const { return end_of_counters_; }
  [[nodiscard]] machine_code::Range range() const { return {start_, start_ + size_}; }

  /// Where it may start, to be within reach of all that it refers to.
  [[nodiscard]] machine_code::Range possible_starts() const;
  /// Its bytes for that start. It can be called once.
  std::vector<std::uint8_t> settle_at(Address start);
  [[nodiscard]] Address entry(std::size_t number) const { return start_ + entries_[number]; }

  /// Moves a stopped thread from the original to the copy. False if it is at no copied instruction.
  bool move_in(Registers& registers, ThreadArea& area, Arrivals& arrivals) const;
  /// Moves one from anywhere in the copy to the original, with the program's own registers.
  void move_out(Registers& registers, ThreadArea& area, Arrivals& arrivals) const;

  /// Whether a thread has gone some way in it.
  [[nodiscard]] bool has_run(const ThreadArea& area) const;
  /// Of a stopped thread anywhere in the copy, as the original would have them.
  [[nodiscard]] Registers original_registers(Registers registers, const ThreadArea& area) const;

  void add_work(const ThreadArea& area, const Arrivals& arrivals, CountsByPlace& work) const;

 private:
  class Writer;

  struct Share {
    PlaceNumber place;
    Workload work;
  };
  /// Arcs whose passes add up to a count.
  struct Tally {
    PlaceNumber place;
    std::vector<int> arcs;
    bool follows = false;  ///< As in `KernelExit`.
    int header = 0;        ///< Of an innermost loop.
  };
  struct Landing {
    Waypoint waypoint;
    PlaceNumber place;
  };

  [[nodiscard]] const Waypoint& waypoint_at(Address address) const;
  void find_tallies(const machine_code::HotCode& code, const CopyPlan& plan,
                    const CopySettings& settings);
  void add_loop_counts(const std::vector<std::int64_t>& passes, const std::vector<double>& by_block,
                       CountsByPlace& work) const;

  Address start_ = 0;
  std::size_t size_ = 0;
  std::vector<std::uint8_t> bytes_;
  std::vector<Relocation> relocations_;
  std::vector<Waypoint> waypoints_;
  std::vector<std::size_t> entries_;
  std::map<Address, Landing> landings_;
  machine_code::Range original_;

  std::size_t first_counter_;
  std::size_t end_of_counters_;
  FlowCounters flow_;
  std::vector<int> block_of_node_;
  std::vector<Tally> calls_;
  std::vector<Tally> inner_exits_;
  std::vector<Share> of_blocks_;
  std::vector<Share> of_multipliers_;  ///< Their counters follow the flow's.
};

}  // namespace roofline::x86
