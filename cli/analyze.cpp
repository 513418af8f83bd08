// `roofline analyze` and `roofline run`.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/analyze.hpp"
#include "analysis/job/job.hpp"
#include "analysis/source/safe_text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/outputs.hpp"
#include "roofline/files/files.hpp"
#include "roofline/formats/own_files.hpp"
#include "roofline/formats/spec_file.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::cli {
namespace {

/// The files that it is told to read, or that its program is told of.
std::vector<std::string> inputs_of(const AnalyzeOptions& options, const SharedOptions& shared) {
  std::vector<std::string> inputs = options.sources;
  for (const auto& words : {options.command, options.flags, split_arguments(options.arguments)}) {
    std::ranges::move(files_named_in(words), std::back_inserter(inputs));
  }
  return all_inputs(shared, std::move(inputs));
}

std::vector<std::string> inputs_of(const KernelSpec& spec) {
  std::vector<std::string> inputs = files_named_in(spec.flags);
  inputs.push_back(spec.source);
  for (const Argument& argument : spec.calls.front().arguments) {
    inputs.push_back(argument.file);
  }
  return inputs;
}

void check_default_output(const std::vector<std::string>& inputs) {
  try {
    require_writable(default_output(inputs));
  } catch (const Error& error) {
    throw CannotWrite(fmt::format("{}; name another file with -o, or save none with -o {}",
                                  error.what(), kNoOutput));
  }
}

void check_buffers(const ProgramSettings& settings) {
  if (settings.save_buffers.empty()) {
    return;
  }
  if (std::error_code ignored;
      std::filesystem::equivalent(settings.save_buffers, settings.load_buffers, ignored)) {
    throw UsageError(fmt::format("'{}' is an input; name another folder with --save-buffers",
                                 settings.save_buffers));
  }
  failing_as<CannotWrite>([&] { claim_buffer_folder(settings.save_buffers); });
}

/// The ranks of a job meet beside it.
std::string first_output(const SharedOptions& shared) {
  const auto found =
      std::ranges::find_if(shared.outputs, [](const std::string& own) { return own != kNoOutput; });
  return found != shared.outputs.end() ? *found : kDefaultOutput;
}

/// A fuller result of a job replaces the first one, and leaves the backup as it is.
void save_default(const Result& result, const std::vector<std::string>& inputs, bool is_fuller,
                  const microbench::Observer& observer) {
  const std::string path = default_output(inputs);
  if (path != kDefaultOutput) {
    observer.warning(fmt::format("{} is an input or no result of roofline, and is left as it is",
                                 kDefaultOutput));
  }
  if (is_fuller) {
    save(path, to_json(result));
  } else {
    save_over_backup(path, to_json(result), inputs);
  }
}

Traffic traffic_of(const AnalyzeOptions& options, Traffic by_default) {
  return options.traffic.empty() ? by_default : parse<Traffic>(options.traffic, "traffic");
}

ProgramSettings settings_of(const AnalyzeOptions& options) {
  ProgramSettings settings = options.settings;
  settings.threads = options.sequential ? 1 : settings.threads;
  return settings;
}

void refuse(std::initializer_list<std::pair<bool, std::string_view>> given,
            std::string_view cause) {
  for (const auto& [is_given, option] : given) {
    if (is_given) {
      throw UsageError(std::string(option) + " " + std::string(cause));
    }
  }
}

SpecRequest spec_request(const AnalyzeOptions& options, const std::optional<Machine>& machine,
                         const Registry& registry) {
  refuse({{options.sources.size() > 1, "a second file"},
          {!options.arguments.empty(), "--args"},
          {options.runs > 1, "--repeat"},
          {options.part.after_seconds.has_value(), "--after"},
          {options.part.for_seconds.has_value(), "--for"},
          {options.leaves_code_alone, "--no-patch"},
          {options.traffic == name(Traffic::windows), "--traffic windows"},
          {!options.view.filter.empty(), "--filter"},
          {options.view.top.has_value(), "--top"},
          {options.view.sort.value_or("time") != "time", "--sort"},
          {options.view.by != "loop", "--by"},
          {!options.settings.save_buffers.empty(), "--save-buffers"},
          {!options.settings.load_buffers.empty(), "--load-buffers"}},
         "does not go with a kernel spec");
  SpecRequest request;
  request.spec = failing_as<BadInput>(
      [&] { return read_spec(options.sources.front(), registry.source_kinds()); });
  refuse({{options.device && !request.spec.calls.front().launch, "--device"}},
         "is for CUDA kernels");
  std::ranges::copy(options.flags, std::back_inserter(request.spec.flags));
  request.traffic = traffic_of(options, Traffic::fast);
  request.is_static = options.is_static;
  request.uses_counters = options.uses_counters;
  request.warm_up_calls = options.warm_up_calls.value_or(request.warm_up_calls);
  request.threads = settings_of(options).threads;
  request.time_limit = Seconds(options.time_limit.value_or(request.time_limit.count()));
  request.machine = machine;
  return request;
}

RunRequest program_request(const AnalyzeOptions& options, const SharedOptions& shared,
                           const std::optional<Machine>& machine, const View& view,
                           const Registry& registry) {
  refuse({{options.is_static, "--static"},
          {options.time_limit.has_value(), "--time-limit"},
          {shared.launcher.has_value(), "--launcher"},
          {options.uses_counters && !options.sources.empty(), "--counters"},
          {options.device && !options.sources.empty(), "--device"}},
         "needs a kernel spec");
  if (!options.target.empty() && registry.find(options.target).kind != DeviceKind::gpu) {
    refuse({{options.device.has_value(), "--device"},
            {options.counts_gpu_work, "--gpu-work"},
            {options.uses_counters, "--counters"}},
           fmt::format("is for the target '{}', not '{}'", registry.gpu().name, options.target));
  }
  RunRequest request{.sources = options.sources, .flags = options.flags};
  request.arguments =
      options.sources.empty() ? options.command : split_arguments(options.arguments);
  request.traffic = traffic_of(options, Traffic::windows);
  request.completes_traffic = options.traffic.empty() && !options.sources.empty();
  // The user asks for every further run but the default one of `analyze`.
  request.side_effects = request.completes_traffic ? SideEffects::prevented : SideEffects::repeated;
  request.warm_up_calls = options.warm_up_calls.value_or(0);
  request.runs = options.runs;
  request.part = options.part;
  // Samples lengthen a few of the calls that launch the kernels of another target.
  request.patches = !options.leaves_code_alone &&
                    (options.target.empty() || registry.find(options.target).is_host);
  request.settings = settings_of(options);
  request.grouping = view.grouping;
  const bool names_gpu = options.device || options.counts_gpu_work || options.uses_counters;
  request.target = names_gpu && options.target.empty() ? registry.gpu().name : options.target;
  // Options that ask for machine code or for a GPU's own kernels get those.
  request.records_operators = options.sources.empty() && !options.skips_operators &&
                              request.target.empty() && !may_run_again(request) &&
                              !options.part.after_seconds && !options.part.for_seconds;
  request.formula_files = shared.formula_files;
  refuse({{!request.records_operators && !request.formula_files.empty(), "--operators"}},
         "does not go with --traffic, --after, --for, --target or the options for a GPU's kernels");
  request.counts_gpu_work = options.counts_gpu_work;
  request.count_limit_seconds = options.count_limit.value_or(request.count_limit_seconds);
  request.uses_counters = options.uses_counters;
  request.program_output = shared.format == "text" ? -1 : STDERR_FILENO;
  request.machine = machine;
  return request;
}

std::string exited_with(int status) {
  return fmt::format("the program exited with status {}", status);
}

/// `status` is the program's own, or that of its job.
std::optional<Failure> program_failure(const Program& program, int status) {
  if (status == 0) {
    return std::nullopt;
  }
  const bool is_interrupted = interrupts().ended_program;
  // The result of a program that exited by itself may be partial for a reason of roofline's own.
  const bool says_why =
      program.partial && (is_interrupted || status > 128 || !program.spec.empty());
  return Failure{is_interrupted ? FailureKind::interrupted : FailureKind::program,
                 says_why ? *program.partial : exited_with(status), status};
}

}  // namespace

std::optional<Failure> run_analyze(const AnalyzeOptions& options, const SharedOptions& shared,
                                   const Context& context, Answer& answer) {
  const View view = view_of(options.view);
  const bool is_spec = std::ranges::any_of(options.sources, is_spec_file);
  Result result;
  Result chosen;
  const Writers shown = result_writers(
      [&]() -> const Result& { return chosen = viewed(result, view); }, options.view.is_verbose);
  const std::vector<std::string> inputs = inputs_of(options, shared);
  check_outputs(shared, shown, inputs);
  if (shared.outputs.empty()) {
    check_default_output(inputs);
  }
  if (!is_spec) {
    check_buffers(options.settings);
  }
  const analysis::SavedText text =
      shared.saves_text ? analysis::SavedText::whole : analysis::SavedText::safe;
  const std::optional<Machine> machine = machine_of(shared, context);
  const auto hide_in_messages = [&](std::span<const std::string> arguments,
                                    const std::vector<std::string>& flags) {
    if (!shared.saves_text) {
      answer.filter_messages(analysis::message_filter({arguments.begin(), arguments.end()}, flags));
    }
  };
  std::optional<analysis::Job> job;
  if (is_spec) {
    const SpecRequest request = spec_request(options, machine, context.registry);
    hide_in_messages({}, request.spec.flags);
    check_destinations(shared.outputs, inputs_of(request.spec));
    result = analysis::analyze_spec(request, where_to_measure(shared, context));
  } else {
    const RunRequest request = program_request(options, shared, machine, view, context.registry);
    // The first word of `run` is the program, whose name is saved.
    hide_in_messages(std::span(request.arguments).subspan(options.command.empty() ? 0 : 1),
                     request.flags);
    if (const std::optional<analysis::Membership> member = analysis::own_membership()) {
      if (request.runs > 1) {
        throw UsageError("--repeat does not go with a job of several ranks; start the job again");
      }
      job.emplace(*member, first_output(shared), context.interrupts);
      std::optional<Result> whole = job->run(request, text, context);
      if (!whole) {
        answer.leave_to_another();
        return program_failure({}, job->exit_status());
      }
      result = std::move(*whole);
    } else {
      result = analysis::analyze(request, context);
    }
  }

  analysis::prepare_to_save(result, text);
  // A file keeps every kernel, whatever is shown.
  write_outputs(
      shared, result_writers([&]() -> const Result& { return result; }), shown, answer,
      [&] { save_default(result, inputs, job && job->has_saved_before(), context.observer); });
  if (job) {
    // Once the job ends, a rank that failed exits, and the launcher may then kill this one.
    std::optional<Failure> failure = program_failure(result.program, job->exit_status());
    answer.finish(with_interrupt(failure));
    job->end();
    return failure;
  }
  if (result.program.exit_status != 0 && !result.program.partial) {
    say(exited_with(result.program.exit_status));
  }
  return program_failure(result.program, result.program.exit_status);
}

}  // namespace roofline::cli
