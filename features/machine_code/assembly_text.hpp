// An instruction as text, in Intel's syntax.
#pragma once

#include "features/machine_code/instruction.hpp"
#include "roofline/model/code_profile.hpp"

namespace roofline::machine_code {

CodeText assembly_text(const Instruction& instruction);

}  // namespace roofline::machine_code
