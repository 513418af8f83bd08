// The `roofline` program: which command runs, and its exit status.

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "cli/interrupts.hpp"
#include "roofline/error.hpp"

namespace roofline::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

int run(std::vector<std::string> words) {
  const std::optional<CommandLine> given = parse_command_line(std::move(words));
  if (!given) {
    return 0;
  }
  const auto& [command, shared, analyze, peaks, report, diff, imported] = *given;
  if (command == "diff") {
    return run_diff(diff, shared);
  }
  // The others may wait for a pipe, and have nothing to finish.
  if (command != "report" && command != "import") {
    catch_interrupts();
  }
  const api::Installation installation = api::own_installation();
  const Effort effort = api::load_preset(installation, shared.preset);
  const api::Context context{
      .installation = installation,
      .registry =
          api::isolated(api::native_registry(peaks.device.value_or(analyze.device.value_or(0))),
                        installation.probe_child, &interrupts()),
      .cache = {microbench::default_cache_folder(), effort, shared.refresh},
      .observer = console_observer(),
      .interrupts = &interrupts()};
  if (command == "report") {
    return run_report(report, shared, context);
  }
  if (command == "import") {
    return run_import(imported, shared, context);
  }
  return command == "peaks" ? run_peaks(peaks, shared, context)
                            : run_analyze(analyze, shared, context);
}

/// `roofline-cc` is a link to this program.
int dispatch(std::vector<std::string> words) {
  constexpr std::string_view kPrefix = "roofline-";
  const std::string name = std::filesystem::path(words.at(0)).filename();
  if (name.starts_with(kPrefix) && is_compiler(name.substr(kPrefix.size()))) {
    words.insert(words.begin() + 1, name.substr(kPrefix.size()));
  }
  if (words.size() > 1 && is_compiler(words[1])) {
    run_compiler(words[1], {words.begin() + 2, words.end()});
  }
  return run({words.begin() + 1, words.end()});
}

/// An interrupt shows in the status even if all went well after it, so that a script stops.
int unless_interrupted(int status) {
  return interrupts().count > 0 ? 128 + interrupts().last_signal : status;
}

}  // namespace
}  // namespace roofline::cli

int main(int count, char** words) {
  using namespace roofline::cli;
  try {
    return unless_interrupted(dispatch({words, words + count}));
  } catch (const roofline::UsageError& error) {
    say(error.what());
    return kWrongUsage;
  } catch (const std::exception& error) {
    say(error.what());
    return unless_interrupted(kFailed);
  }
}
