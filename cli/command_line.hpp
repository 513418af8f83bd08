// Reads the command line of `roofline`.
#pragma once

#include "cli/commands.hpp"

namespace roofline::cli {

struct CommandLine {
  std::string command;
  SharedOptions shared;
  AnalyzeOptions analyze;
  PeaksOptions peaks;
  ReportOptions report;
  DiffOptions diff;
  ImportOptions imported;
};

/// Nothing if it asked for the help or the version, which are then printed. Throws a UsageError.
std::optional<CommandLine> parse_command_line(std::vector<std::string> words);

}  // namespace roofline::cli
