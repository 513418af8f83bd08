// Connects a module to the runtime: its manifest, and each thread's way to its counters.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "features/ir/manifest.hpp"

namespace roofline::ir {

class RuntimeLink {
 public:
  explicit RuntimeLink(llvm::Module& module);

  /// Loads the thread's `abi::Counters` at the start of the function, after its local variables.
  /// The function's blocks stay as they are, so its analyses still hold.
  llvm::LoadInst* load_counters(llvm::Function& function);

  /// Makes sure that there are counters to load, on a thread's first visit. Adds blocks.
  void attach_before(llvm::LoadInst& counters);

  /// Stores the manifest in the module.
  void finish(const Manifest& manifest);

 private:
  llvm::Module* module_;
  llvm::GlobalVariable* descriptor_;
  llvm::GlobalVariable* thread_counters_;
  llvm::Function* attach_;
};

}  // namespace roofline::ir
