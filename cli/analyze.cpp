// `roofline analyze`.
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/reports/terminal_report.hpp"

namespace roofline::cli {
namespace {

/// Keeps the result that is there under another name. Nobody asked for this file, so a folder that
/// cannot take it is no failure.
std::vector<std::string> default_outputs() {
  const std::string path = "roofline.json";
  try {
    require_writable(path);
    if (std::filesystem::is_regular_file(path)) {
      write_file(path + ".old", read_file(path));
    }
    return {path};
  } catch (const Error& error) {
    say(std::string("warning: the result is not saved: ") + error.what());
    return {};
  }
}

}  // namespace

int run_analyze(const AnalyzeOptions& options, const SharedOptions& shared,
                const api::Context& context) {
  Result result;
  const Writers writers = {
      {"text", [&] { return "\n" + report_result(result, output_terminal()); }},
      {"json", [&] { return write_result(result); }}};
  check_outputs(shared, writers);
  api::AnalyzeRequest request{.sources = options.sources,
                              .flags = options.flags,
                              .arguments = api::split_arguments(options.arguments),
                              .traffic = options.traffic != "off",
                              .program_output = shared.format == "text" ? -1 : STDERR_FILENO};
  if (!shared.machine.empty()) {
    request.machine = api::load_machine(context.installation, shared.machine);
  }
  result = api::analyze(request, context);

  SharedOptions destinations = shared;
  if (destinations.outputs.empty()) {
    destinations.outputs = default_outputs();
  }
  write_outputs(destinations, writers);
  if (result.program.exit_status != 0 && !result.program.partial) {
    say("the program exited with status " + std::to_string(result.program.exit_status));
  }
  return result.program.exit_status;
}

}  // namespace roofline::cli
