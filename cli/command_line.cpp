// The options of each command, with their help.
#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>
#include <sstream>
#include <utility>

#include "roofline/formats/json.hpp"
#include "roofline/model/error.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/text/display.hpp"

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
