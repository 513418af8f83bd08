// Finds the floating-point operations that each pass of an innermost loop must wait for.
#pragma once

#include <llvm/Analysis/LoopInfo.h>

#include "features/ir/effect.hpp"

namespace roofline::ir {

/// Tallies a step for each instruction on a loop's longest chain through registers.
void add_chained_steps(const llvm::LoopInfo& loops, Effects& effects);

}  // namespace roofline::ir
