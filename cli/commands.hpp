// The commands of `roofline`, with their options as the user gave them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/collector.hpp"
#include "cli/answer.hpp"

namespace roofline::cli {

struct SharedOptions {
  std::vector<std::string> outputs;
  std::string format = "text";
  std::string machine;
  std::vector<std::string> formula_files;
  std::optional<std::string> launcher;
  std::string preset = "standard";
  bool refresh = false;
  bool saves_text = false;
};

struct ViewOptions {
  std::string filter;
  std::optional<std::string> sort;
  std::optional<int> top;
  std::string by = "loop";
  bool is_verbose = false;
};

/// Of `analyze`, and with no sources, of `run`.
struct AnalyzeOptions {
  std::vector<std::string> sources;
  std::vector<std::string> flags;
  std::string arguments;
  std::vector<std::string> command;
  std::string traffic;  ///< Empty for the command's default.
  std::optional<int> warm_up_calls;
  std::string target;
  std::optional<int> device;
  bool is_static = false;
  bool counts_gpu_work = false;
  std::optional<double> count_limit;
  bool uses_counters = false;
  std::optional<double> time_limit;
  int runs = 1;
  PartOfRun part;
  bool sequential = false;
  bool leaves_code_alone = false;
  bool skips_operators = false;
  ProgramSettings settings;
  ViewOptions view;
};

struct ReportOptions {
  std::vector<std::string> results;
  std::optional<int> rank;
  ViewOptions view;
};

struct DiffOptions {
  std::string before;
  std::string after;
  std::optional<std::string> fail_above;
  bool allows_inconclusive = false;
  std::string filter;
};

struct ImportOptions {
  std::string file;
  std::string dtype;
  std::string level = "dram";
  std::string target;  ///< Empty for the host's.
  ViewOptions view;
};

struct PeaksOptions {
  std::string target;  ///< Empty if the other options decide.
  std::optional<int> device;
  std::string architecture;
  std::optional<std::string> emit;
  std::vector<std::string> dtypes;
  std::vector<std::string> levels;
  std::vector<std::string> threads;
};

/// This machine, or that of `--launcher`.
Context where_to_measure(const SharedOptions& shared, const Context& context);

/// Each gives its result to `answer`, and throws if it has none. A failure that is returned has
/// been said on standard error already.
std::optional<Failure> run_analyze(const AnalyzeOptions& options, const SharedOptions& shared,
                                   const Context& context, Answer& answer);
void run_peaks(const PeaksOptions& options, const SharedOptions& shared, const Context& context,
               Answer& answer);
void run_report(const ReportOptions& options, const SharedOptions& shared, const Context& context,
                Answer& answer);
std::optional<Failure> run_diff(const DiffOptions& options, const SharedOptions& shared,
                                const Context& context, Answer& answer);
void run_import(const ImportOptions& options, const SharedOptions& shared, const Context& context,
                Answer& answer);
std::optional<Failure> run_doctor(const Context& context, Answer& answer);

}  // namespace roofline::cli
