// Lists the loop of a kernel in which its threads run most of their instructions.
#pragma once

#include <memory>
#include <unordered_map>

#include "features/ptx/module.hpp"
#include "roofline/model/code_profile.hpp"

namespace roofline::ptx {

/// How many threads ran each instruction, and found its guard true.
using InstructionRuns = std::unordered_map<const Instruction*, double>;

/// Null if nothing ran.
std::shared_ptr<const HotLoop> hot_loop_of(const Module& module, const Function& entry,
                                           const InstructionRuns& runs);

}  // namespace roofline::ptx
