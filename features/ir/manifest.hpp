// Collects what a module's counters mean, for the profiler to read.
#pragma once

#include <llvm/Support/JSON.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "features/ir/effect.hpp"

namespace roofline::ir {

using KernelId = std::uint64_t;

struct KernelPlace {
  std::string name;
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
  bool is_loop = false;
};

/// How much of each item, in each kernel, one step of a counter stands for.
using CounterMeaning = std::map<std::pair<KernelId, Item>, std::uint64_t>;

class Manifest {
 public:
  KernelId add_kernel(const KernelPlace& place);

  /// Returns the counter's number.
  unsigned add_counter(const CounterMeaning& meaning);

  /// Other modules' calls to this symbol are counted work.
  void add_definition(llvm::StringRef symbol);

  [[nodiscard]] unsigned counter_count() const { return counters_.size(); }
  [[nodiscard]] std::string text() const;

 private:
  std::set<KernelId> known_;
  llvm::json::Array kernels_;
  llvm::json::Array counters_;
  llvm::json::Array definitions_;
};

}  // namespace roofline::ir
