// Whether code that other compilers built can be counted here.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace roofline::api {

/// False in a build without Zydis.
bool is_built_with_patching();

/// Tries to attach to a child that is running. It stays attached until the child ends.
std::optional<std::string> why_not_traceable(pid_t child);

}  // namespace roofline::api
