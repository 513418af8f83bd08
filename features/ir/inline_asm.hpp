// Counts the SSE and AVX arithmetic in inline assembly, and names the rest.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include "features/ir/effect.hpp"

namespace roofline::ir {

void add_asm_effect(Effect& effect, llvm::CallBase& call);

}  // namespace roofline::ir
