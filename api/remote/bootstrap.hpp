// Starts the agent on a machine that has only a shell.
#pragma once

#include <map>

#include "api/remote/connection.hpp"

namespace roofline::api {

/// By the name that they are asked for under.
using Libraries = std::map<std::string, std::filesystem::path>;

/// All that a program or library needs, as the loader finds them here.
Libraries libraries_of(const std::filesystem::path& file);

/// Sends it with its libraries, the C library and the loader too, to a private folder that goes
/// when the connection does. Returns those libraries.
Libraries start_agent(Connection& connection, const std::filesystem::path& agent);

}  // namespace roofline::api
