// The options of each command, with their help.
#include "cli/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "roofline/model/lists.hpp"

namespace roofline::cli {
namespace {

/// CLI11's own message would give the limits of the type.
CLI::Validator from(double least, double most, const std::string& wanted) {
  const auto check = [=](const std::string& text) {
    double value = 0;
    return CLI::detail::lexical_cast(text, value) && value >= least && value <= most
               ? std::string()
               : fmt::format("'{}' is not {}", text, wanted);
  };
  return {check, ""};
}

CLI::Validator at_least(int least) {
  return from(least, std::numeric_limits<int>::max(),
              fmt::format("a whole number from {} up", least));
}

void add_outputs(CLI::App& command, SharedOptions& options, const std::string& more_formats = "") {
  command
      .add_option("-o,--output", options.outputs,
                  "Save to this file: .json, .html, .svg, .md or .csv. May be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      .add_option("--format", options.format,
                  "The format of standard output (default: text). With json, errors are JSON too")
      ->type_name("text|json|csv|md|svg|html" + more_formats);
}

void add_save_text(CLI::App& command, SharedOptions& options) {
  command.add_flag("--save-text", options.saves_text,
                   "Save arguments, -D flags and source lines unredacted, secrets too");
}

CLI::Option* add_formulas(CLI::App& command, SharedOptions& options) {
  return command
      .add_option("--operators", options.formula_files,
                  "A file of formulas for the work of custom PyTorch operators. May be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

CLI::Option* add_machine(CLI::App& command, SharedOptions& options) {
  return command
      .add_option(
          "--machine", options.machine,
          "Take the roofs from a saved file or a built-in GPU, such as h100-sxm, and measure none")
      ->type_name("MACHINE");
}

/// For the commands that may measure.
void add_shared(CLI::App& command, SharedOptions& options, const std::string& more_formats = "") {
  add_outputs(command, options, more_formats);
  CLI::Option* machine = add_machine(command, options);
  command
      .add_option(
          "--preset", options.preset,
          "How long to measure each roof: quick, standard (the default), thorough, or a file")
      ->type_name("PRESET")
      ->excludes(machine);
  command
      .add_flag("--refresh", options.refresh, "Measure the roofs again, even if they are cached")
      ->excludes(machine);
}

CLI::Option* add_launcher(CLI::App& command, SharedOptions& options) {
  return command
      .add_option("--launcher", options.launcher,
                  "Measure on another machine through this command, such as \"ssh host\"")
      ->type_name("COMMAND");
}

void add_filter(CLI::App& command, std::string& filter) {
  command
      .add_option("--filter", filter,
                  "Show only the kernels whose name or file matches this regular expression")
      ->type_name("PATTERN");
}

void add_view(CLI::App& command, ViewOptions& options) {
  add_filter(command, options.filter);
  command
      .add_option("--sort", options.sort,
                  "Order the rows by time (the default), gain (time above the roof's; the default "
                  "for a PyTorch model), efficiency, ops, bytes, intensity or name")
      ->type_name("KEY");
  command.add_option("--top", options.top, "Show the first N kernels of each device")
      ->check(at_least(1))
      ->type_name("N");
  command
      .add_option(
          "--by", options.by,
          "A row for each loop (the default), function or file. For a PyTorch model, for each set "
          "of shapes (the default), operator, module or scope")
      ->type_name("loop|function|file|shapes|operator|module|scope");
  command.add_flag("--verbose", options.is_verbose,
                   "Print every note, each kernel's other causes, and the call tree");
}

void add_running(CLI::App& command, AnalyzeOptions& options, const std::string& default_traffic) {
  const auto add_count = [&](const char* name, auto& value, const char* help, int least) {
    return command.add_option(name, value, help)->check(at_least(least))->type_name("N");
  };
  command
      .add_option("--traffic", options.traffic,
                  "How to find cache and DRAM traffic. windows simulates short parts of the run; "
                  "fast and exact run the program a second time, side effects too (default: " +
                      default_traffic + ")")
      ->check(CLI::IsMember({"off", "windows", "fast", "exact"}).description(""))
      ->type_name("off|windows|fast|exact");
  add_count("--warmup", options.warm_up_calls,
            "Leave out the first N calls of each kernel and region, or steps of a model", 0);
  const auto add_seconds = [&](const char* name, auto& value, const char* help) {
    command.add_option(name, value, help)
        ->check(from(1e-3, 1e7, "from 0.001 to 10000000 seconds"))
        ->type_name("SECONDS");
  };
  add_seconds("--after", options.part.after_seconds,
              "Start profiling CPU code this long after the program starts");
  add_seconds("--for", options.part.for_seconds,
              "Stop profiling CPU code after this long; the program runs on");
  add_count("--repeat", options.runs, "Run N times, and report medians and spreads", 1);
  CLI::Option* threads = add_count("--threads", options.settings.threads,
                                   "Give the program N CPUs, and OpenMP N threads", 1);
  command.add_flag("--sequential", options.sequential, "The same as --threads 1")
      ->excludes(threads);
  command.add_flag("--no-patch", options.leaves_code_alone,
                   "Count only what roofline's compilers built, and use no ptrace");
  command
      .add_option("--save-buffers", options.settings.save_buffers,
                  "The folder to which the program's roofline_save() writes arrays")
      ->type_name("DIR");
  command
      .add_option("--load-buffers", options.settings.load_buffers,
                  "The folder from which the program's roofline_load() reads arrays")
      ->type_name("DIR");
  add_view(command, options.view);
  command.add_option("--device", options.device, "The number of the GPU to use (default: 0)")
      ->type_name("N");
  command.add_flag("--counters", options.uses_counters,
                   "Have Nsight Compute measure the bytes and operations of GPU kernels");
}

CLI::App* add_analyze(CLI::App& app, AnalyzeOptions& options) {
  CLI::App* command = app.add_subcommand(
      "analyze", "Compile and profile C or C++ sources, or one kernel from a YAML spec");
  command->add_option("sources", options.sources, "C or C++ files, or one kernel spec (.yaml)")
      ->required()
      ->type_name("FILE");
  command->add_option("--args", options.arguments, "The program's arguments, quoted as in a shell");
  add_running(*command, options, "windows, then a second run without side effects if needed");
  command->add_flag("--static", options.is_static,
                    "Count the work of a spec's kernel without running it");
  command
      ->add_option("--time-limit", options.time_limit,
                   "Stop a run of a spec's kernel after this long (default: 60)")
      ->check(from(1e-3, 1e7, "from 0.001 to 10000000 seconds"))
      ->type_name("SECONDS");
  command->footer(
      "Compiler flags go after --, and follow the defaults -O3 -march=native. A CUDA kernel needs\n"
      "no GPU.\n\n"
      "Examples:\n"
      "  roofline analyze main.c grid.c --args \"512 100\" -- -fopenmp -Iinclude\n"
      "  roofline analyze product.yaml --machine h100-sxm -o page.html");
  return command;
}

/// "a (the default), b or c".
std::string choice_of_targets(const Registry& registry, std::string_view after_first) {
  std::string text;
  for (const Backend& backend : registry.all()) {
    const char* joint = &backend == &registry.all().back() ? " or " : ", ";
    text += text.empty() ? backend.name + std::string(after_first) : joint + backend.name;
  }
  return text;
}

CLI::App* add_run(CLI::App& app, AnalyzeOptions& options, const Registry& registry) {
  CLI::App* command =
      app.add_subcommand("run", "Profile a program: a binary, a CUDA program or a PyTorch script");
  add_running(*command, options, "windows");
  command
      ->add_option("--target", options.target,
                   "The kind of device whose kernels come first: " +
                       choice_of_targets(registry, "") + " (default: by what the program runs)")
      ->type_name("TARGET");
  command->add_flag("--gpu-work", options.counts_gpu_work,
                    "Run the program again to count CUDA kernels whose work depends on their data");
  command
      ->add_option("--count-limit", options.count_limit,
                   "The most time to spend counting CUDA kernels after the run (default: 10)")
      ->check(from(0.0, 1e7, "from 0 to 10000000 seconds"))
      ->type_name("SECONDS");
  command->footer(
      "The program and its arguments go after --. Any 64-bit program will do. If it was built "
      "with\n"
      "`roofline cc`, `c++` or `fc`, all of its loops are counted exactly. For a PyTorch program, "
      "the\n"
      "report shows the operators of a few steady steps.\n\n"
      "Examples:\n"
      "  roofline run -- python3 model.py\n"
      "  roofline run --traffic fast -- ./solver input.txt");
  return command;
}

CLI::App* add_peaks(CLI::App& app, PeaksOptions& options, const Registry& registry) {
  CLI::App* command = app.add_subcommand(
      "peaks", "Measure this machine's roofs: peak compute rates and bandwidths");
  command
      ->add_option("--target", options.target,
                   "The kind of device: " + choice_of_targets(registry, " (the default)"))
      ->type_name("TARGET");
  CLI::Option* device =
      command->add_option("--device", options.device, "The number of the GPU to use (default: 0)")
          ->type_name("N");
  CLI::Option* emit =
      command
          ->add_option("--emit", options.emit, "Write the GPU probes as .ptx files, and run none")
          ->type_name("DIR");
  command
      ->add_option("--arch", options.architecture,
                   "Emit for this architecture, such as sm_90a, with no GPU")
      ->type_name("ARCH")
      ->needs(emit)
      ->excludes(device);
  command->add_option("--dtype", options.dtypes, "Only these compute roofs, such as fp32,int8")
      ->type_name("DTYPE")
      ->delimiter(',');
  command->add_option("--level", options.levels, "Only these memory roofs, such as l1,dram")
      ->type_name("LEVEL")
      ->delimiter(',');
  command->add_option("--threads", options.threads, "Thread counts, or all (default: 1,all)")
      ->type_name("N")
      ->delimiter(',');
  command->footer(
      "Examples:\n  roofline peaks --dtype fp32 --level dram --threads 1 -o machine.yaml\n"
      "  roofline peaks --device 1\n  roofline peaks --machine h100-sxm");
  return command;
}

void add_report(CLI::App& app, ReportOptions& options, SharedOptions& shared) {
  CLI::App* command = app.add_subcommand(
      "report", "Show or convert a saved result, or project it onto another machine");
  command->add_option("results", options.results, "JSON files that analyze, run or import saved")
      ->required()
      ->type_name("FILE");
  add_view(*command, options.view);
  command
      ->add_option("--rank", options.rank,
                   "Show one rank of an MPI job, in place of the sum of all")
      ->type_name("N");
  add_outputs(*command, shared);
  add_save_text(*command, shared);
  add_machine(*command, shared);
  command->footer(
      "Examples:\n  roofline report roofline.json -o page.html -o chart.svg\n"
      "  roofline report roofline.json --machine server.yaml --sort gain --top 5 --format md");
}

void add_diff(CLI::App& app, DiffOptions& options, SharedOptions& shared) {
  CLI::App* command =
      app.add_subcommand("diff", "Compare two saved results, and optionally fail on a slowdown");
  command->add_option("old", options.before, "The saved result that serves as the baseline")
      ->required()
      ->type_name("FILE");
  command->add_option("new", options.after, "The saved result to compare with the baseline")
      ->required()
      ->type_name("FILE");
  CLI::Option* gate =
      command
          ->add_option("--fail-above", options.fail_above,
                       "Exit with 1 if a kernel or the total is slower by over this, such as 10%")
          ->type_name("PERCENT");
  command
      ->add_flag("--allow-inconclusive", options.allows_inconclusive,
                 "Exit with 0, not 3, if the times look slower but are within the noise")
      ->needs(gate);
  add_filter(*command, options.filter);
  add_outputs(*command, shared);
  add_save_text(*command, shared);
  command->footer(
      "Examples:\n  roofline run --repeat 10 -o new.json -- ./solver\n"
      "  roofline diff reference.json new.json --fail-above 10% -o diff.md");
}

void add_import(CLI::App& app, ImportOptions& options, SharedOptions& shared,
                const Registry& registry) {
  CLI::App* command =
      app.add_subcommand("import", "Analyze another profiler's output, or a table of kernels");
  command
      ->add_option("file", options.file,
                   "A trace of torch.profiler, a table, or a file of Nsight Compute, nvprof, "
                   "Google Benchmark, NVBench or ERT")
      ->required()
      ->type_name("FILE");
  command
      ->add_option("--dtype", options.dtype,
                   "The data type of operations for which the file names none, such as fp32")
      ->type_name("DTYPE");
  command
      ->add_option("--level", options.level,
                   "The memory level of bytes for which the file names none (default: dram)")
      ->type_name("LEVEL");
  CLI::Option* target = command
                            ->add_option("--target", options.target,
                                         "The kind of device whose roofs to measure: " +
                                             choice_of_targets(registry, " (the default)"))
                            ->type_name("TARGET");
  add_view(*command, options.view);
  add_shared(*command, shared, "|yaml");
  add_formulas(*command, shared);
  target->excludes("--machine");
  command->footer(
      "A table has the columns name, dtype, flops, bytes and seconds, and may have unit, threads\n"
      "and level.\n\nExamples:\n  roofline import trace.json.gz --by module\n"
      "  roofline import kernels.csv --machine h100-sxm -o page.html\n"
      "  roofline import ert/roofline.json -o machine.yaml");
}

/// Only for the help: their arguments are the compilers' own, and never get here.
void add_compiler(CLI::App& app, const CompilerWrapper& own) {
  app.add_subcommand(
         own.name,
         fmt::format("Compile {} so that `roofline run` can count its work exactly", own.language))
      ->footer(fmt::format(
          "It takes the arguments of {1}, which `roofline-{0} --help` lists. Link with it too.\n\n"
          "Examples:\n  roofline {0} {2} -o solver\n  make {3}=roofline-{0}",
          own.name, own.wrapped, own.example_arguments, own.make_variable));
}

void add_doctor(CLI::App& app, SharedOptions& shared) {
  CLI::App* command = app.add_subcommand(
      "doctor", "Check what works on this machine, and say how to get what is missing");
  command->add_option("--format", shared.format, "The format of standard output (default: text)")
      ->check(CLI::IsMember({"text", "json"}).description(""))
      ->type_name("text|json");
  command->footer(
      "It exits with 1 if `roofline analyze` of a C file cannot work.\n\n"
      "Examples:\n  roofline doctor\n  CUDA_HOME=/opt/cuda roofline doctor");
}

}  // namespace

void add_commands(CLI::App& app, CommandLine& given, const Registry& registry) {
  app.name("roofline");
  app.description(
      "Says how fast each kernel (a loop, a GPU kernel or a PyTorch operator) could run on "
      "this\nmachine, what holds it back, and what would help.\n");
  app.set_version_flag("--version", "roofline " ROOFLINE_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n  roofline analyze kernel.c -o page.html\n  roofline run -- ./solver input.txt\n"
      "  roofline peaks\n  roofline analyze --help");
  auto& [command, shared, analyze, peaks, report, diff, imported] = given;
  CLI::App* analyze_command = add_analyze(app, analyze);
  add_shared(*analyze_command, shared);
  add_launcher(*analyze_command, shared);
  add_save_text(*analyze_command, shared);
  CLI::App* run_command = add_run(app, analyze, registry);
  add_shared(*run_command, shared);
  add_save_text(*run_command, shared);
  run_command
      ->add_flag("--no-operators", analyze.skips_operators,
                 "Show a PyTorch program's machine code and kernels, in place of its operators")
      ->excludes(add_formulas(*run_command, shared));
  CLI::App* peaks_command = add_peaks(app, peaks, registry);
  add_shared(*peaks_command, shared, "|yaml");
  add_launcher(*peaks_command, shared)->excludes("--machine");
  add_report(app, report, shared);
  add_diff(app, diff, shared);
  add_import(app, imported, shared, registry);
  add_doctor(app, shared);
  for (const Backend& backend : registry.all()) {
    for (const CompilerWrapper& compiler : backend.compilers) {
      if (!compiler.language.empty()) {
        add_compiler(app, compiler);
      }
    }
  }
}

}  // namespace roofline::cli
