// Finds the effect of every instruction of an optimised function.
#pragma once

#include <llvm/IR/Function.h>

#include "features/ir/arithmetic.hpp"
#include "features/ir/data_flow.hpp"
#include "features/ir/effect.hpp"

namespace roofline::ir {

Effects classify(llvm::Function& function, const DataFlow& flow, const Arithmetic& arithmetic);

/// Whether the plugin instruments this function.
bool is_counted(const llvm::Function& function);

}  // namespace roofline::ir
