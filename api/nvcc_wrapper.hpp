// `roofline nvcc`: builds a program as nvcc does, with a counted copy of each kernel beside it.
//
// nvcc is given us as its host compiler. When it has that compile a file's host stub, the file's
// PTX is there too, and we add to the stub before the real host compiler sees it.
#pragma once

#include "api/installation.hpp"
#include "api/process.hpp"

namespace roofline::api {

/// The name under which nvcc calls us.
inline constexpr std::string_view kNvccHostName = "roofline-nvcc-host";

Command nvcc_command(std::vector<std::string> arguments, const Installation& installation);

/// Returns the real host compiler's command. `warn` hears why a file's kernels get no counters.
Command nvcc_host_command(std::vector<std::string> arguments, const Installation& installation,
                          const std::function<void(const std::string&)>& warn);

}  // namespace roofline::api
