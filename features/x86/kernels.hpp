// Divides machine code into kernels, by the same rule as source loops.
#pragma once

#include "features/x86/hot_code.hpp"

namespace roofline::machine_code {

using SourceFinder = std::function<std::optional<SourcePlace>(Address)>;

/// For each block, the loop that it belongs to, with the place of its outermost level. With none it
/// is work of the function. Code without lines has no such loops, and so is one kernel.
std::vector<std::optional<SourcePlace>> source_loops(const HotCode& code,
                                                     const SourceFinder& source_of);

}  // namespace roofline::machine_code
