// What -march=native means on this CPU, for a compiler that runs on another.
#pragma once

#include <string>
#include <vector>

namespace roofline::x86 {

/// Clang's flags for its instructions, and the tuning of its family.
std::vector<std::string> native_flags();

}  // namespace roofline::x86
