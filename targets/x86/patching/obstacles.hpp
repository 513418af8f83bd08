// What makes it unsafe to stop a process, or to patch a piece of its code. Each cause reads on from
// "not counted, since".
#pragma once

#include "targets/x86/patching/code_origin.hpp"

namespace roofline::x86 {

/// Why it should not even be sampled.
std::optional<std::string> obstacle_to_sampling(pid_t thread, const AddressSpace& space,
                                                CodeFiles& files);

/// Why it should not be made to do a system call of ours.
std::optional<std::string> obstacle_to_calls(pid_t thread);

std::optional<std::string> obstacle_to_patching(pid_t thread, const AddressSpace& space,
                                                const CodeOrigin& origin, CodeFiles& files);

/// For a thread that could not be attached: the likely cause and what to allow, unless it is
/// ending.
std::optional<std::string> why_not_attached(pid_t thread, int failure);

}  // namespace roofline::x86
