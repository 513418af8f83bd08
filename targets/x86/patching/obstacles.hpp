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

/// As after `clone` with CLONE_VM alone. The other would run a copy with no counters of its own.
bool share_memory(pid_t one, pid_t other);
bool shares_memory_with_parent_or_child(pid_t process);

/// For a thread that could not be attached: the likely cause and what to allow, unless it is
/// ending.
std::optional<std::string> why_not_attached(pid_t thread, int failure);

}  // namespace roofline::x86
