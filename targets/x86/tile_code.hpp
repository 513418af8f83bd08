// The machine code of AMX probes.
#pragma once

#include <memory>
#include <string_view>

#include "targets/x86/compute_code.hpp"

namespace roofline::x86 {

std::shared_ptr<const ComputeCode> tile_code(std::string_view mnemonic);

}  // namespace roofline::x86
