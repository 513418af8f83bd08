// `roofline peaks`.
#include <fmt/format.h>

#include <charconv>

#include "backend/remote_machine.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/outputs.hpp"
#include "roofline/text/display.hpp"
#include "roofline/text/parse.hpp"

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

std::string target_of(const PeaksOptions& options, const Registry& registry) {
  const bool for_gpu = options.device || options.emit;
  if (options.target.empty()) {
    return (for_gpu ? registry.gpu() : registry.host()).name;
  }
  if (for_gpu && registry.find(options.target).kind != DeviceKind::gpu) {
    throw UsageError(fmt::format("--device and --emit are for the target '{}', not '{}'",
                                 registry.gpu().name, options.target));
  }
  return options.target;
}

void emit(const Backend& backend, const PeaksOptions& options, const SharedOptions& shared,
          const Context& context) {
  if (!shared.outputs.empty() || shared.format != "text") {
    throw UsageError("--emit measures nothing, so it takes neither --output nor --format");
  }
  require_part(backend.emit_probes != nullptr, backend, "write out its probes");
  const std::string architecture =
      options.architecture.empty()
          ? where_to_measure(shared, context).target(backend.name).device().architecture
          : options.architecture;
  const int count = backend.emit_probes(architecture, query_of(options, {}), *options.emit);
  say(fmt::format("wrote {} for {} to {}", counted(count, "probe"), architecture, *options.emit));
}

}  // namespace

Context where_to_measure(const SharedOptions& shared, const Context& context) {
  return shared.launcher ? launched(*shared.launcher, context) : context;
}

void run_peaks(const PeaksOptions& options, const SharedOptions& shared, const Context& context,
               Answer& answer) {
  const std::string target = target_of(options, context.registry);
  if (!shared.machine.empty() && (options.device || options.emit)) {
    throw UsageError("--machine uses no GPU, so it takes neither --device nor --emit");
  }
  if (options.emit) {
    emit(context.registry.find(target), options, shared, context);
    return;
  }
  Machine machine;
  const Writers writers = machine_writers(machine, context);
  check_outputs(shared, writers, {});
  if (shared.machine.empty()) {
    const Context there = where_to_measure(shared, context);
    const Target& own = there.target(target);
    machine = measured(target, select_probes(own, query_of(options, own.device())), there);
    if (was_interrupted(context.interrupts)) {
      throw Error("interrupted; what was measured is cached, and no file was written");
    }
    if (figures_of(machine).empty()) {
      throw Error("nothing could be measured");
    }
  } else {
    machine = machine_of(shared, context).value();
    if (!options.target.empty() && machine.target != target) {
      throw UsageError(fmt::format("the machine '{}' is for the target '{}', not '{}'",
                                   shared.machine, machine.target, target));
    }
    machine = select_figures(machine, query_of(options, machine.device));
  }
  write_outputs(shared, writers, writers, answer);
}

}  // namespace roofline::cli
