// The distances by which the loads and stores of a trace move through memory.
#pragma once

#include "roofline/model/code_profile.hpp"
#include "targets/x86/limiters/emulator.hpp"

namespace roofline::x86 {

/// `steps` are those of `trace` that access the kernel's data, in their order.
std::vector<Stride> strides_in(const Trace& trace, std::span<const TraceStep* const> steps);

}  // namespace roofline::x86
