// Tables of what intrinsics, library functions and x86 mnemonics compute.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

#include "features/ir/effect.hpp"

namespace roofline::ir {

struct Meaning {
  Op op = Op::add;
  int ops_per_lane = 1;        ///< For each lane of the result.
  std::optional<DType> input;  ///< Of a dot product, whose result is its accumulator.
};

/// For a target-independent intrinsic by its bare name ("fmuladd"), or for a libm function that
/// compiles to an instruction ("sqrtf").
std::optional<Meaning> generic_meaning(llvm::StringRef name);

/// For an intrinsic named "llvm.x86.*".
std::optional<Meaning> x86_intrinsic_meaning(llvm::StringRef name);

/// For an SSE or AVX mnemonic without its "v" and without a suffix such as "pd".
std::optional<Meaning> x86_mnemonic_meaning(llvm::StringRef stem);

/// The name to tally a math-library function or intrinsic under; vector variants get the scalar's.
std::optional<std::string> math_function(llvm::StringRef symbol);

/// For a function outside the module.
Transfer transfer_to(llvm::StringRef symbol);

}  // namespace roofline::ir
