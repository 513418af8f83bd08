// Reads the command line of `roofline`, and answers requests for help.
#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "cli/options.hpp"
#include "roofline/formats/json.hpp"
#include "roofline/model/error.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/text/display.hpp"

namespace roofline::cli {
namespace {

std::string name_the_stray(const CLI::App& app) {
  const std::string first = app.remaining(/*recurse=*/true).at(0);
  if (app.get_subcommands().empty() && !first.starts_with('-')) {
    std::vector<std::string> names =
        mapped(app.get_subcommands(/*filter=*/nullptr),
               [&](const CLI::App* command) -> std::string { return command->get_name(); });
    return fmt::format("unknown command '{}'; choose from {}", first, fmt::join(names, ", "));
  }
  const char* hint = app.got_subcommand("analyze") ? "compiler flags go after --"
                     : !app.got_subcommand("run")  ? "see --help"
                     : first == "--launcher"       ? "it is for peaks and kernel specs"
                                                   : "the program goes after --";
  return fmt::format("'{}' was not expected; {}", first, hint);
}

CommandOutline outline_of(const CLI::App& app) {
  CommandOutline command{.name = app.get_name(), .help = app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      command.takes_files = true;
      continue;
    }
    OptionOutline& outline = command.options.emplace_back();
    for (const std::string& name : option->get_snames()) {
      outline.names.push_back("-" + name);
    }
    for (const std::string& name : option->get_lnames()) {
      outline.names.push_back("--" + name);
    }
    outline.help = option->get_description();
    outline.value_type = option->get_items_expected_max() > 0 ? option->get_type_name() : "";
    outline.takes_list = option->get_delimiter() == ',';
  }
  return command;
}

/// Keeps the options' help, which starts in the 31st column, within 100 columns.
void wrap_help(CLI::App& app) {
  constexpr int kHelpColumns = 70;
  for (CLI::App* command : app.get_subcommands(/*filter=*/nullptr)) {
    for (CLI::Option* option : command->get_options()) {
      std::string lines = wrap(option->get_description(), kHelpColumns);
      lines.pop_back();
      option->description(std::move(lines));
    }
  }
}

/// For a command line that the parser gave up on, perhaps before it came to `--format`.
bool asks_for_json(const std::vector<std::string>& words) {
  for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const bool is_before_json = i + 1 < words.size() && words[i + 1] == "json";
    if (words[i] == "--format=json" || (words[i] == "--format" && is_before_json)) {
      return true;
    }
    // Its value is for the user's program.
    i += words[i] == "--args" ? 1 : 0;
  }
  return false;
}

/// `--version` gives the release alone. `--help` adds the command that was named, or else all.
std::string help_document(const CLI::App& app, const CLI::ParseError& request,
                          const Registry& registry) {
  Json document = {{"format", "roofline-help"}, {"version", 1}, {"release", ROOFLINE_VERSION}};
  if (dynamic_cast<const CLI::CallForVersion*>(&request) != nullptr) {
    return to_text(document);
  }
  const std::vector<CommandOutline> commands = outline_commands(registry);
  for (const CommandOutline& command : std::span(commands).subspan(1)) {
    if (app.get_subcommands().empty() || app.got_subcommand(command.name)) {
      Json options = Json::array();
      for (const OptionOutline& option : command.options) {
        options.push_back({{"names", option.names},
                           {"value", option.value_type.empty() ? Json() : Json(option.value_type)},
                           {"help", option.help}});
      }
      document["commands"].push_back({{"name", command.name},
                                      {"help", command.help},
                                      {"text", app.get_subcommand(command.name)->help("roofline")},
                                      {"options", std::move(options)}});
    }
  }
  return to_text(document);
}

}  // namespace

std::vector<CommandOutline> outline_commands(const Registry& registry) {
  CLI::App app;
  CommandLine unused;
  add_commands(app, unused, registry);
  std::vector<CommandOutline> commands = {outline_of(app)};
  for (const CLI::App* command : std::as_const(app).get_subcommands(/*filter=*/nullptr)) {
    commands.push_back(outline_of(*command));
    commands.back().is_compiler = std::ranges::any_of(registry.all(), [&](const Backend& backend) {
      return std::ranges::count(backend.compilers, command->get_name(), &CompilerWrapper::name) > 0;
    });
  }
  return commands;
}

std::optional<CommandLine> parse_command_line(std::vector<std::string> words,
                                              const Registry& registry, Answer& answer) {
  const bool names_json = asks_for_json(words);
  CLI::App app;
  CommandLine given;
  add_commands(app, given, registry);
  AnalyzeOptions& analyze = given.analyze;
  const CLI::App* run_command = app.get_subcommand("run");

  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && (words.front() == "analyze" || words.front() == "run")) {
    (words.front() == "run" ? analyze.command : analyze.flags).assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (names_json) {
      answer.use_json();
    }
    if (error.get_exit_code() == 0) {
      wrap_help(app);
      std::ostringstream text;
      app.exit(error, text);
      answer.give(names_json ? help_document(app, error, registry) : text.str());
      return std::nullopt;
    }
    const bool is_stray =
        dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && app.remaining_size(true) > 0;
    throw UsageError(is_stray ? name_the_stray(app) : std::string(error.what()) + "; see --help");
  }
  if (given.shared.format == "json") {
    answer.use_json();
  }
  if (run_command->parsed() && analyze.command.empty()) {
    throw UsageError("a program is needed, as in: roofline run -- ./program ARGS");
  }
  if (app.get_subcommands().empty()) {
    throw UsageError("a command is needed\n" + app.help());
  }

  given.command = app.get_subcommands().front()->get_name();
  return given;
}

}  // namespace roofline::cli
