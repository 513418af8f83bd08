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

/// Nothing if it asked for the help or the version, which are then given to `answer`. Tells
/// `answer` whether to use JSON, also before it throws a UsageError.
std::optional<CommandLine> parse_command_line(std::vector<std::string> words,
                                              const Registry& registry, Answer& answer);

struct OptionOutline {
  std::vector<std::string> names;  ///< With their dashes.
  std::string help;
  std::string value_type;  ///< As the help names it: "FILE", "off|fast|exact". Empty for a flag.
  bool takes_list = false;
};

struct CommandOutline {
  std::string name;
  std::string help;
  std::vector<OptionOutline> options;
  bool takes_files = false;
  bool is_compiler = false;  ///< Its arguments are those of the compiler that it wraps.
};

/// What the parser accepts: the program itself, and then each command.
std::vector<CommandOutline> outline_commands(const Registry& registry);

}  // namespace roofline::cli
