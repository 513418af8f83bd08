// Remembers the loops of the source before the optimiser copies, merges and removes them.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace roofline::ir {

inline constexpr int kNoLoop = -1;

struct SourceLoop {
  int parent = kNoLoop;
  unsigned line = 0;
  unsigned column = 0;
};

struct SourceFunction {
  std::string name;  ///< Demangled. An OpenMP body has the name of the function around it.
  std::string file;
  unsigned line = 0;
  std::vector<SourceLoop> loops;
  std::map<std::pair<unsigned, unsigned>, int> loop_at;  ///< The innermost, by line and column.

  [[nodiscard]] int innermost_loop(unsigned at_line, unsigned at_column) const;
};

/// Before optimisation: writes the function's loops into the module's metadata.
void record_source_loops(llvm::Function& function, const llvm::LoopInfo& loops);

/// After optimisation: reads them back, and takes them out of the module.
class SourceFunctions {
 public:
  explicit SourceFunctions(llvm::Module& module);

  const SourceFunction& of(const llvm::DISubprogram& subprogram);
  const SourceFunction& of(const llvm::Function& function);

 private:
  std::map<std::string, SourceFunction> functions_;
};

/// Where a loop's statement starts, or else where it branches back.
const llvm::DILocation* location_of(const llvm::Loop& loop);

/// A symbol as the source names it, without its parameters.
std::string source_name(llvm::StringRef symbol);

}  // namespace roofline::ir
