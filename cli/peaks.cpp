// `roofline peaks`.
#include <fmt/format.h>

#include <charconv>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/yaml.hpp"
#include "roofline/parse.hpp"
#include "roofline/reports/terminal_report.hpp"

namespace roofline::cli {
namespace {

int parse_threads(const std::string& text, int all) {
  int threads = all;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, threads);
  if (text != "all" && (error != std::errc() || stop != end)) {
    throw UsageError(
        fmt::format("--threads takes a number from 1 to {} or 'all', not '{}'", all, text));
  }
  return threads;
}

PeakQuery query_of(const PeaksOptions& options, const Device& device) {
  PeakQuery query;
  for (const std::string& text : options.dtypes) {
    query.dtypes.push_back(parse<DType>(text, "dtype"));
  }
  for (const std::string& text : options.levels) {
    query.levels.push_back(parse<Level>(text, "level"));
  }
  for (const std::string& text : options.threads) {
    query.threads.push_back(parse_threads(text, device.threads));
  }
  return query;
}

}  // namespace

int run_peaks(const PeaksOptions& options, const SharedOptions& shared,
              const api::Context& context) {
  Machine machine;
  const Writers writers = {{"text", [&] { return report_machine(machine, output_terminal()); }},
                           {"json", [&] { return to_text(machine_to_json(machine)); }},
                           {"yaml", [&] { return to_yaml(machine_to_json(machine)); }}};
  check_outputs(shared, writers);
  if (shared.machine.empty()) {
    const Device device = context.registry.find(options.target)->device();
    machine = api::peaks(options.target, query_of(options, device), context);
    if (context.interrupts->count > 0) {
      throw Error("interrupted; what was measured is cached, and no file was written");
    }
    if (figures_of(machine).empty()) {
      throw Error("nothing could be measured");
    }
  } else {
    machine = api::load_machine(context.installation, shared.machine);
    machine = select_figures(machine, query_of(options, machine.device));
  }
  write_outputs(shared, writers);
  return 0;
}

}  // namespace roofline::cli
