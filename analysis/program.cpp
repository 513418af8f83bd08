// The whole path for a program.
#include "analysis/analyze.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "analysis/models/model_result.hpp"
#include "analysis/models/operator_collector.hpp"
#include "analysis/source/source_lines.hpp"
#include "roofline/text/display.hpp"
#include "system/temporary_folder.hpp"

namespace roofline::analysis {
namespace {

/// Longest first, with the files under the working folder named from there, and their source.
void tidy_kernels(Result& result, std::optional<int> most_threads) {
  const std::string here = std::filesystem::current_path() / "";
  for_each_placed(result, [&](Kernel& kernel, Placement& /*placement*/) {
    kernel.file.erase(0, kernel.file.starts_with(here) ? here.size() : 0);
    // More threads than CPUs take turns on them.
    kernel.time.threads = std::min(kernel.time.threads, most_threads.value_or(kernel.time.threads));
  });
  std::ranges::stable_sort(result.kernels, {}, [](const PlacedKernel& own) {
    return std::tuple(-own.kernel.time.seconds, std::string_view(own.kernel.file), own.kernel.line);
  });
  add_source_lines(kernels_of(result));
}

class ProgramAnalysis {
 public:
  ProgramAnalysis(RunRequest request, const Context& context, const JobHooks& job)
      : request_(std::move(request)), context_(with_warnings_in(noted_, context)), job_(&job) {
    const Registry& registry = context_.registry;
    std::string& target = request_.target;
    if (target.empty() && !request_.sources.empty()) {
      target = registry.host().name;
    }
    const std::string only = target;
    // A model's operators go on any machine, also one for which there is no backend.
    if (request_.machine &&
        !(request_.records_operators &&
          std::ranges::count(registry.names(), request_.machine->target) == 0)) {
      target = target.empty() ? request_.machine->target : target;
      require_target(*request_.machine, target);
    }
    if (request_.records_operators) {
      const auto timeline = [this] {
        const auto host = std::ranges::find_if(parts_, &Backend::is_host, &Part::backend);
        return host != parts_.end() ? host->collector->timeline() : CodeTimeline();
      };
      const auto launches_of = [this](int process) {
        LaunchWorkFinder finder;
        for (const Part& part : parts_) {
          finder = finder ? finder : part.collector->launches_of(process);
        }
        return finder;
      };
      operators_ = make_operator_collector(request_, context_, {timeline, launches_of});
    }
    if (!target.empty()) {
      const Backend& named = registry.find(target);
      require_part(named.collector != nullptr, named, "profile a program");
    }
    for (const Backend& backend : registry.all()) {
      if (backend.collector && (only.empty() || only == backend.name || backend.is_host)) {
        parts_.push_back(
            {&backend, backend.collector({backend.name, request_, context_, job.share_of_caches})});
      }
    }
  }
  ProgramAnalysis(const ProgramAnalysis&) = delete;
  ProgramAnalysis& operator=(const ProgramAnalysis&) = delete;

  Result run() {
    Command command = first_command();
    const ProgramRun last = run_all(command);
    Program& program = noted_.program;
    program.exit_status = last.ending.status();
    program.partial = last.why_cut_short();
    Replayer replayer(command, last, request_.side_effects,
                      job_->agreement ? job_->agreement(last) : nullptr);
    for (Part& part : parts_) {
      part.presence = part.collector->finish();
    }
    std::vector<Result> devices;
    if (operators_ && operators_->finish() != Presence::none) {
      devices = operators_->refine(replayer, {.program = program}, /*is_main=*/true);
      // They account for the machine code and for a GPU's kernels, but not for what our compilers
      // built.
      std::erase_if(parts_, [](const Part& part) {
        return !part.backend->is_host || part.presence != Presence::clear;
      });
    } else if (request_.machine) {
      require_target(*request_.machine,
                     request_.target.empty() ? context_.registry.host().name : request_.target);
    }
    const auto main = std::ranges::max_element(parts_, {}, [&](const Part& part) {
      return std::pair(part.backend->name == request_.target, part.presence);
    });
    std::rotate(parts_.begin(), main, main + (parts_.empty() ? 0 : 1));
    for (const Part& part : parts_) {
      const Result blank{.program = program, .machine = {.target = part.backend->name}};
      if (devices.empty() || part.presence != Presence::none) {
        if (!part.backend->is_host && (request_.part.after_seconds || request_.part.for_seconds)) {
          context_.observer.warning(
              "--after and --for limit only the host's code, so the other devices have all of the "
              "run");
        }
        std::ranges::move(part.collector->refine(replayer, blank, devices.empty()),
                          std::back_inserter(devices));
      }
    }
    warn_of_steal(last, devices);
    for (Result& device : devices) {
      place_device(device, &device == devices.data());
    }
    devices.front().warnings = noted_.warnings;
    return joined(std::move(devices));
  }

 private:
  struct Part {
    const Backend* backend;
    std::unique_ptr<Collector> collector;
    Presence presence = Presence::none;
  };

  Command first_command() {
    Program& program = noted_.program = {.sources = request_.sources,
                                         .arguments = request_.arguments,
                                         .warm_up_calls = request_.warm_up_calls};
    Command command{.input = request_.program_input,
                    .output = request_.program_output,
                    .interrupts = context_.interrupts};
    if (context_.interrupts != nullptr) {
      command.ignored_signals = context_.interrupts->ignored_signals;
    }
    apply(request_.settings, command);
    if (program.sources.empty()) {
      program.command = program.arguments.at(0);
      program.arguments.erase(program.arguments.begin());
      command.arguments = {find_program(program.command)};
    } else {
      const Backend& backend = context_.registry.find(request_.target);
      require_part(backend.build != nullptr, backend, "build a program");
      program.flags = request_.flags;
      command.arguments = {backend.build(program, folder_.emplace(), context_)};
    }
    std::ranges::copy(program.arguments, std::back_inserter(command.arguments));
    return command;
  }

  ProgramRun run_once(Command command) {
    command.runs_as_alone = true;
    command.typed_name = noted_.program.command;
    for (const Part& part : parts_) {
      part.collector->prepare(command);
    }
    if (operators_) {
      operators_->prepare(command);
    }
    return run_program(command, [&](pid_t program, const RunClock& clock) {
      std::optional<double> seconds;
      for (const Part& part : parts_) {
        seconds = seconds ? seconds : part.collector->attend(command, program, clock);
      }
      return seconds;
    });
  }

  /// Returns the last run that counts.
  ProgramRun run_all(Command& command) {
    std::vector<double> seconds;
    const auto keep = [&](const ProgramRun& run) {
      seconds.push_back(run.seconds);
      std::ranges::for_each(parts_, [&](const Part& part) { part.collector->keep(run); });
      if (operators_) {
        operators_->keep(run);
      }
      return run;
    };
    ProgramRun last = keep(run_once(command));
    stop_saving_buffers(command);
    try {
      while (std::ssize(seconds) < request_.runs) {
        const ProgramRun next = run_once(Replayer(command, last).repeated());
        if (next.ending.status() != last.ending.status() || next.ending.interrupted) {
          throw Error("in the next one the program " + describe(next.ending));
        }
        last = keep(next);
      }
    } catch (const Error& error) {
      context_.observer.warning(
          fmt::format("stopped after {}: {}", counted(std::ssize(seconds), "run"), error.what()));
    }
    Program& program = noted_.program;
    program.runs = static_cast<int>(seconds.size());
    program.run_seconds = request_.runs > 1 ? seconds : std::vector<double>();
    std::ranges::sort(seconds);
    program.seconds = seconds[(seconds.size() - 1) / 2];
    return last;
  }

  /// While the devices are still those that ran, and not the ones to project onto.
  void warn_of_steal(const ProgramRun& run, const std::vector<Result>& devices) const {
    constexpr double kNotableShare = 0.1;
    const auto is_host = [&](const Result& own) {
      return own.machine.target == context_.registry.host().name;
    };
    if (run.stolen_share > kNotableShare && std::ranges::any_of(devices, is_host)) {
      context_.observer.warning(
          fmt::format("the run was disturbed: the host withheld {:.0f}% of this virtual machine's "
                      "CPU time, so times may be too long",
                      100 * run.stolen_share));
    }
  }

  void place_device(Result& result, bool is_main) const {
    if (result.steps) {
      place_model(result, request_.machine, /*ran_here=*/!job_->agreement, context_);
      return;
    }
    Machine& machine = result.machine;
    tidy_kernels(result, request_.settings.threads);
    try {
      const Device here = context_.target(machine.target, machine.device.index).device();
      machine.device = {
          .name = result.program.device = here.name, .kind = here.kind, .index = here.index};
      if (request_.machine && request_.machine->target == machine.target) {
        machine = *request_.machine;
        machine.device.index = here.index;
        result.roofs = is_same_device(machine.device, here) ? Roofs::saved : Roofs::foreign;
      } else if (!job_->agreement) {
        add_roofs(result, context_, request_.grouping);
      }
    } catch (const Error& error) {
      // What was found of the main device must not be lost over another.
      if (is_main) {
        throw;
      }
      context_.observer.warning(fmt::format("a device has no roofs: {}", error.what()));
    }
    place_all(result);
  }

  RunRequest request_;
  Result noted_;  ///< What all devices share.
  Context context_;
  const JobHooks* job_;
  std::optional<TemporaryFolder> folder_;
  std::vector<Part> parts_;
  std::unique_ptr<Collector> operators_;
};

}  // namespace

Result analyze(const RunRequest& request, const Context& context, const JobHooks& job) {
  return ProgramAnalysis(request, context, job).run();
}

}  // namespace roofline::analysis
