// Adds the counters, as far from the hot path as exact counts allow.
//
// Straight-line code shares one counter. An innermost loop adds its trip count once, on leaving,
// and keeps whatever varies by iteration in registers until then.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>

#include "features/ir/effect.hpp"
#include "features/ir/kernel_map.hpp"
#include "features/ir/manifest.hpp"

namespace roofline::ir {

struct Analyses {
  llvm::LoopInfo* loops;
  llvm::DominatorTree* dominators;
  llvm::ScalarEvolution* evolution;
};

/// `counters` points to the thread's `abi::Counters`.
void add_counters(llvm::Function& function, const Effects& effects, const KernelMap& kernels,
                  const Analyses& analyses, llvm::Value* counters, Manifest& manifest);

}  // namespace roofline::ir
