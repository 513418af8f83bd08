// The `roofline` program: which command runs, and its exit status.
#include <fmt/format.h>
#include <unistd.h>

#include "backend/configs.hpp"
#include "cli/command_line.hpp"
#include "cli/completion.hpp"
#include "cli/console.hpp"
#include "roofline/files/files.hpp"
#include "roofline/model/error_kinds.hpp"
#include "system/interrupts.hpp"
#include "targets/backends.hpp"

namespace roofline::cli {
namespace {

std::optional<Failure> run(std::vector<std::string> words, Context context, Answer& answer) {
  std::optional<CommandLine> given = parse_command_line(std::move(words), context.registry, answer);
  if (!given) {
    return std::nullopt;
  }
  auto& [command, shared, analyze, peaks, report, diff, imported] = *given;
  for (std::string* target : {&analyze.target, &peaks.target, &imported.target}) {
    if (*target == name(DeviceKind::cpu) || *target == name(DeviceKind::gpu)) {
      *target = context.registry.find(*target).name;
    }
  }
  if (command == "diff") {
    return run_diff(diff, shared, context, answer);
  }
  // The others may wait for a pipe, and have nothing to finish.
  if (command != "report" && command != "import") {
    catch_interrupts();
  }
  context.device = peaks.device.value_or(analyze.device.value_or(0));
  const auto read_preset = [&] { return load_preset(context.installation, given->shared.preset); };
  context.cache = {
      .folder = microbench::default_cache_folder(),
      // The doctor must get as far as saying that the presets are gone.
      .preset = command == "doctor" ? SamplingPreset() : failing_as<BadInput>(read_preset),
      .refresh = shared.refresh,
      .is_interrupted = [] { return interrupts().count > 0; }};
  if (command == "doctor") {
    return run_doctor(context, answer);
  }
  if (command == "report") {
    run_report(report, shared, context, answer);
  } else if (command == "import") {
    run_import(imported, shared, context, answer);
  } else if (command == "peaks") {
    run_peaks(peaks, shared, context, answer);
  } else {
    return run_analyze(analyze, shared, context, answer);
  }
  return std::nullopt;
}

[[noreturn]] void become(Command command) {
  for (const auto& [variable, value] : command.environment) {
    setenv(variable.c_str(), value.c_str(), 1);
  }
  std::vector<std::string>& words = command.arguments;
  execv(words.front().c_str(), pointers_to(words).data());
  throw Error(fmt::format("cannot start {}: {}", words.front(), system_message(errno)));
}

std::optional<Failure> dispatch(std::vector<std::string> words, Answer& answer) {
  const Context context{.installation = own_installation(),
                        .registry = listed_backends(),
                        .observer = answer.observer(),
                        .interrupts = &interrupts()};
  const bool asks_for_help = words.size() == 3 && (words[2] == "--help" || words[2] == "-h");
  for (const Backend& backend : context.registry.all()) {
    for (const CompilerWrapper& compiler : backend.compilers) {
      // `roofline-cc` is a link to this program.
      if (std::filesystem::path(words.at(0)).filename() == "roofline-" + compiler.name) {
        become(compiler.command({words.begin() + 1, words.end()}, context));
      }
      if (words.size() > 1 && words[1] == compiler.name && !asks_for_help) {
        become(compiler.command({words.begin() + 2, words.end()}, context));
      }
    }
  }
  if (words.size() > 1 && words[1] == kCompletionCommand) {
    print(complete({words.begin() + 2, words.end()}));
    return std::nullopt;
  }
  return run({words.begin() + 1, words.end()}, context, answer);
}

template <class Step>
std::optional<Failure> outcome_of(const Step& step) {
  try {
    return with_interrupt(step());
  } catch (const UsageError& error) {
    return announced(failure_of(error));
  } catch (const std::exception& error) {
    return with_interrupt(announced(failure_of(error)));
  }
}

}  // namespace
}  // namespace roofline::cli

int main(int count, char** words) {
  using namespace roofline::cli;
  Answer answer({words + 1, words + count});
  const std::optional<Failure> failure =
      outcome_of([&] { return dispatch({words, words + count}, answer); });
  // The JSON document may fail to print.
  const std::optional<Failure> last = outcome_of([&] {
    answer.finish(failure);
    return std::optional<Failure>();
  });
  return last ? last->exit_status : failure ? failure->exit_status : 0;
}
