// The commands of `roofline` and their options, as the parser knows them.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/command_line.hpp"

namespace roofline::cli {

/// Parsing with `app` then fills `given`.
void add_commands(CLI::App& app, CommandLine& given, const Registry& registry);

}  // namespace roofline::cli
