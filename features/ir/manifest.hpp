// Collects what a module's counters mean, for the profiler to read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "features/ir/effects/effect.hpp"

namespace roofline::ir {

using KernelId = std::uint64_t;

struct KernelPlace {
  std::string name;
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
  bool is_loop = false;
};

/// What the optimiser knew of a loop.
struct LoopHints {
  std::set<std::string> remarks;
  std::optional<bool> interchange_helps;
};

/// How much of each item one step of a counter stands for.
using CounterMeaning = std::map<CountedItem, std::uint64_t>;

/// The bits of a marker that tell which symbol an uncounted call went to.
std::uint64_t callee_bits(llvm::StringRef symbol);

class Manifest {
 public:
  KernelId add_kernel(const KernelPlace& place);

  /// Returns the counter's number.
  unsigned add_counter(KernelId kernel, const CounterMeaning& meaning);

  /// The counter that stays 0 while a thread is warming the kernel up.
  unsigned gate_of(KernelId kernel);

  /// Returns a number that no other loop of the module has.
  unsigned add_loop() { return loop_count_++; }

  LoopHints& hints_of(KernelId kernel) { return hints_[kernel]; }

  /// Other modules' calls to this symbol are counted work.
  void add_definition(llvm::StringRef symbol) { definitions_.push_back(symbol.str()); }

  [[nodiscard]] unsigned counter_count() const { return counters_.size(); }
  /// For each counter, that of its kernel.
  [[nodiscard]] std::vector<std::uint32_t> gates() const;
  [[nodiscard]] std::string text() const;

 private:
  struct Kernel {
    KernelId id;
    KernelPlace place;
    std::optional<unsigned> gate;
  };
  /// Its kernel's number, and then pairs of an item's number and its amount.
  using Counter = std::vector<std::uint64_t>;

  std::map<KernelId, unsigned> kernel_numbers_;
  std::vector<Kernel> kernels_;
  std::map<CountedItem, unsigned> item_numbers_;
  std::vector<Counter> counters_;
  std::vector<std::string> definitions_;
  std::map<KernelId, LoopHints> hints_;
  unsigned loop_count_ = 0;
};

}  // namespace roofline::ir
