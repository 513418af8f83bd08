// The `roofline` program: its command line and its exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/interrupts.hpp"
#include "roofline/error.hpp"

namespace roofline::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

void add_shared(CLI::App& command, SharedOptions& options, const std::string& formats) {
  command
      .add_option("-o,--output", options.outputs,
                  "Save to this file, in the format of its extension; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_option("--format", options.format, "What goes to standard output")
      ->type_name(formats);
  CLI::Option* machine = command
                             .add_option("--machine", options.machine,
                                         "Use a saved or built-in machine in place of measuring")
                             ->type_name("NAME|FILE");
  command
      .add_option("--preset", options.preset,
                  "How long to sample: quick, standard (the default), thorough, or a file")
      ->type_name("NAME")
      ->excludes(machine);
  command.add_flag("--refresh", options.refresh, "Measure again, whatever is cached")
      ->excludes(machine);
}

void add_running(CLI::App& command, AnalyzeOptions& options, const std::string& default_traffic) {
  const CLI::Range positive(1, std::numeric_limits<int>::max());
  const auto add_count = [&](const char* name, auto& value, const char* help,
                             const CLI::Validator& range) {
    return command.add_option(name, value, help)->check(range.description(""))->type_name("N");
  };
  command
      .add_option("--traffic", options.traffic,
                  "Simulate the caches in a second run (default: " + default_traffic + ")")
      ->check(CLI::IsMember({"off", "fast", "exact"}));
  add_count("--warmup", options.warm_up_calls,
            "Leave out the first N calls of each kernel and region",
            CLI::Range(0, std::numeric_limits<int>::max()));
  add_count("--repeat", options.runs, "Run N times, and report medians and spreads", positive);
  CLI::Option* threads = add_count("--threads", options.settings.threads,
                                   "Give the program N CPUs, and OpenMP N threads", positive);
  command.add_flag("--sequential", options.sequential, "The same as --threads 1")
      ->excludes(threads);
  command
      .add_option("--save-buffers", options.settings.save_buffers, "Let roofline_save write here")
      ->type_name("DIR");
  command
      .add_option("--load-buffers", options.settings.load_buffers,
                  "Let roofline_load read from here")
      ->type_name("DIR");
  command.add_option("--filter", options.filter, "Show what matches this regular expression")
      ->type_name("PATTERN");
  command
      .add_option("--sort", options.sort,
                  "time (the default), gain, efficiency, ops, bytes, intensity or name")
      ->type_name("KEY");
  add_count("--top", options.top, "Show the first N kernels", positive);
  command.add_option("--by", options.by, "A row for each loop (the default), function or file")
      ->type_name("UNIT");
  command.add_option("--device", options.device, "Which of the visible GPUs (default: 0)")
      ->type_name("N");
  command.add_flag("--counters", options.uses_counters,
                   "Have Nsight Compute measure a GPU's L2 and DRAM bytes");
}

CLI::App* add_analyze(CLI::App& app, AnalyzeOptions& options) {
  CLI::App* command = app.add_subcommand(
      "analyze", "Compile and run a program or a kernel spec, and place its kernels");
  command->add_option("sources", options.sources, "C or C++ files, or one kernel spec (.yaml)")
      ->required()
      ->type_name("FILE");
  command->add_option("--args", options.arguments, "The program's arguments, quoted as in a shell");
  add_running(*command, options, "fast");
  command->add_flag("--static", options.is_static, "Count a spec's kernel without running it");
  command
      ->add_option("--time-limit", options.time_limit,
                   "For each run of a spec's kernel (default: 60)")
      ->check(CLI::Range(1e-3, 1e7).description(""))
      ->type_name("SECONDS");
  command->footer(
      "Compiler flags go after --, and follow the defaults -O3 -march=native:\n"
      "  roofline analyze main.c grid.c --args \"512 100\" -- -fopenmp -Iinclude\n"
      "A CUDA kernel needs no GPU:\n  roofline analyze saxpy.yaml --machine h100-sxm");
  return command;
}

CLI::App* add_run(CLI::App& app, AnalyzeOptions& options) {
  CLI::App* command = app.add_subcommand("run", "Run a built program, and place its kernels");
  add_running(*command, options, "off");
  command->add_option("--target", options.target,
                      "Whose kernels to place: x86 or cuda (default: those that it has)");
  command->add_flag("--gpu-work", options.counts_gpu_work,
                    "Count the work of CUDA kernels in a second run");
  command->footer(
      "The program and its arguments go after --. Build it with roofline's compilers:\n"
      "  make CC=roofline-cc CXX=roofline-c++ FC=roofline-fc\n"
      "  roofline run --traffic fast -- ./solver input.txt");
  return command;
}

CLI::App* add_peaks(CLI::App& app, PeaksOptions& options) {
  CLI::App* command = app.add_subcommand("peaks", "Measure and show this machine's roofs");
  command->add_option("--target", options.target, "The kind of device: x86 (the default) or cuda");
  CLI::Option* device =
      command->add_option("--device", options.device, "Which of the visible GPUs (default: 0)")
          ->type_name("N");
  CLI::Option* emit =
      command
          ->add_option("--emit", options.emit, "Write the GPU probes as .ptx files, and run none")
          ->type_name("DIR");
  command
      ->add_option("--arch", options.architecture,
                   "Emit for this architecture, such as sm_90a, with no GPU")
      ->needs(emit)
      ->excludes(device);
  command->add_option("--dtype", options.dtypes, "Only these compute roofs, such as fp32,int8")
      ->delimiter(',');
  command->add_option("--level", options.levels, "Only these memory roofs, such as l1,dram")
      ->delimiter(',');
  command->add_option("--threads", options.threads, "Thread counts, or all (default: 1,all)")
      ->delimiter(',');
  command->footer(
      "Examples:\n  roofline peaks --dtype fp32 --level dram --threads 1 -o machine.yaml\n"
      "  roofline peaks --target cuda --device 1\n  roofline peaks --machine h100-sxm");
  return command;
}

int run(std::vector<std::string> words) {
  CLI::App app("Says how fast a kernel could run on this machine, and what stops it.", "roofline");
  app.set_version_flag("--version", "roofline " ROOFLINE_VERSION);
  app.require_subcommand(0, 1);
  SharedOptions shared;
  AnalyzeOptions analyze;
  PeaksOptions peaks;
  CLI::App* analyze_command = add_analyze(app, analyze);
  add_shared(*analyze_command, shared, "text|json");
  CLI::App* run_command = add_run(app, analyze);
  add_shared(*run_command, shared, "text|json");
  CLI::App* peaks_command = add_peaks(app, peaks);
  add_shared(*peaks_command, shared, "text|json|yaml");
  // Only for the help: their arguments are the compilers' own, and never get here.
  app.add_subcommand("cc", "The C compiler for programs to run; also roofline-cc");
  app.add_subcommand("c++", "The C++ compiler; also roofline-c++");
  app.add_subcommand("fc", "The Fortran compiler; also roofline-fc");
  app.add_subcommand("nvcc", "The CUDA compiler; also roofline-nvcc");

  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && (words.front() == "analyze" || words.front() == "run")) {
    (words.front() == "run" ? analyze.command : analyze.flags).assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) {
      return app.exit(error);
    }
    const bool stray = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    const char* hint =
        run_command->parsed() ? "; the program goes after --" : "; compiler flags go after --";
    throw UsageError(
        std::string(error.what()) +
        (stray && (analyze_command->parsed() || run_command->parsed()) ? hint : "; see --help"));
  }
  if (run_command->parsed() && analyze.command.empty()) {
    throw UsageError("a program is needed, as in: roofline run -- ./program ARGS");
  }
  if (app.get_subcommands().empty()) {
    throw UsageError("a command is needed\n" + app.help());
  }

  catch_interrupts();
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
  return peaks_command->parsed() ? run_peaks(peaks, shared, context)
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
