// Counts AMX instructions, whose shapes are only known at run time.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include "features/ir/effect.hpp"

namespace roofline::ir {

/// Returns whether the call is a tile load, store or product.
bool add_amx_effect(Effect& effect, llvm::CallBase& call);

/// Makes each `ldtilecfg` also keep a thread-local copy, from which the counts take their shapes.
void copy_tile_configurations(llvm::Function& function);

}  // namespace roofline::ir
