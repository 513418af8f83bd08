// Results that were saved or come from another tool.
#include "analysis/saved_results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/models/model_result.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/formats/yaml.hpp"
#include "roofline/model/limits.hpp"
#include "roofline/spec/spec.hpp"

namespace roofline::analysis {
namespace {

namespace fs = std::filesystem;

/// Declared work suits any machine.
bool suits(const Machine& machine, const Result& result) {
  return result.steps || result.machine.target.empty() || result.machine.target == machine.target ||
         std::ranges::all_of(result.kernels, [](const PlacedKernel& placed) {
           return placed.kernel.work.origin == Origin::declared;
         });
}

/// On another device than its kernels ran on, that is a projection.
void place_on(const Machine& machine, Result& result) {
  if (result.steps) {
    result.grouping == Grouping::loop
        ? move_model_to(machine, result)
        : throw UsageError("--machine needs a result whose operators are not grouped");
    return;
  }
  const Device simulated = result.machine.device;
  const Device ran_on =
      result.roofs == Roofs::foreign ? Device{.name = result.program.device} : simulated;
  const bool is_same = result.program.device.empty() ? result.program.was_timed
                       : ran_on.caches.empty()       ? ran_on.name == machine.device.name
                                                     : is_same_device(machine.device, ran_on);
  result.roofs = is_same ? Roofs::saved : Roofs::foreign;
  result.machine = machine;
  result.machine.device.index = machine.device.is_gpu() ? simulated.index : std::nullopt;
  for_each_placed(result, [&](Kernel& kernel, Placement& /*placement*/) {
    Workload& work = kernel.work;
    const bool is_of_caches =
        !work.interpreted || (!work.interpreted->stands_for_dram && !simulated.caches.empty());
    if (work.bytes.contains(Level::dram) && is_of_caches && work.origin != Origin::declared &&
        !is_same_device(machine.device, simulated)) {
      work.traffic_note =
          fmt::format("its traffic is that of another machine's caches: {}", simulated.name);
    }
    if (!is_same && machine.device.is_gpu()) {
      kernel.fixed_seconds.reset();
    }
  });
  place_all(result);
}

/// Each one's kernels are named after its file, since two runs of a program have the same ones.
void append(Result& all, Result& part, const std::string& label) {
  std::set<std::string> known;
  for (const Figure& figure : figures_of(all.machine)) {
    known.insert(identify(figure));
  }
  for (const Figure& figure : figures_of(part.machine)) {
    if (!known.contains(identify(figure))) {
      add(all.machine, figure);
    }
  }
  for (PlacedKernel& placed : part.kernels) {
    placed.kernel.name = fmt::format("{}: {}", label, placed.kernel.name);
    all.kernels.push_back(std::move(placed));
  }
  for (PlacedRegion& placed : part.regions) {
    placed.region.path.insert(placed.region.path.begin(), label);
    placed.region.whole.name = fmt::format("{}/{}", label, placed.region.whole.name);
    all.regions.push_back(std::move(placed));
  }
  all.roofs = std::max(all.roofs, part.roofs);
  all.program.was_timed = all.program.was_timed || part.program.was_timed;
  all.program.device = part.program.device;
}

/// What the main device says for all of them.
void append_caveats(Result& all, const Result& part, const std::string& label) {
  all.program.exit_status = std::max(all.program.exit_status, part.program.exit_status);
  if (part.program.partial) {
    const std::string earlier = all.program.partial ? *all.program.partial + "; " : "";
    all.program.partial = fmt::format("{}in {}, {}", earlier, label, *part.program.partial);
  }
  std::ranges::copy(part.warnings, std::back_inserter(all.warnings));
}

/// A file that does not say otherwise is taken to be from the machine.
bool may_be(const Device& named, const Device& device) {
  const auto agree = [](const std::string& one, const std::string& other) {
    return one.empty() || other.empty() || one == other;
  };
  return agree(named.name, device.name) && agree(named.architecture, device.architecture);
}

std::string name_of(const Device& device) {
  return device.name.empty() ? fmt::format("a GPU{}{}", device.architecture.empty() ? "" : " of ",
                                           device.architecture)
                             : device.name;
}

void choose_machine(const ImportRequest& request, const imports::Imported& imported,
                    const Context& context, Result& result) {
  const Device& named = imported.machine.device;
  result.roofs = Roofs::saved;
  if (request.machine) {
    if (!imported.machine.target.empty()) {
      require_target(*request.machine, imported.machine.target);
    }
    result.machine = *request.machine;
    result.roofs = may_be(named, result.machine.device) ? Roofs::saved : Roofs::foreign;
  } else if (!imported.machine.target.empty()) {
    result.machine = imported.machine;
    result.machine.device.name = name_of(named);
    if (result.machine.compute.empty() || result.machine.memory.empty()) {
      context.observer.note("the file lacks some of its GPU's peaks; give them with --machine");
    }
  } else if (!imported.host.empty() && imported.host != host_name()) {
    result.machine = {.target = request.target, .device = {.name = imported.host}};
    context.observer.note(fmt::format(
        "the file is from '{}'; give what `roofline peaks -o` saves there with --machine",
        imported.host));
  } else {
    result.machine.target = request.target;
    add_roofs(result, context);
    result.roofs = Roofs::selected;
    context.observer.note("the file names no device, so it is taken to be from this machine");
  }
  result.program.device =
      result.roofs == Roofs::foreign ? name_of(named) : result.machine.device.name;
}

Result import_trace(imports::ByteStream& stream, const ImportRequest& request,
                    const Context& context) {
  const operators::OperatorTable table = operator_table(request.formula_files);
  std::vector<ModelTrace> traces;
  traces.push_back(
      at_place(request.path, [&] { return imports::torch::read_model_trace(stream, table); }));
  const bool may_be_elsewhere = traces.front().host_name.empty() && !traces.front().threads;
  Result noted{.program = {.imported = request.path}};
  const Context recording = with_warnings_in(noted, context);
  warn_of_cpu_waits({&traces, 1}, recording);
  std::vector<Result> devices = devices_of_model(std::move(traces), noted, recording);
  if (may_be_elsewhere && !request.machine && !devices.front().machine.device.is_gpu()) {
    context.observer.note("the file names no device, so it is taken to be from this machine");
  }
  for (Result& device : devices) {
    place_model(device, request.machine, /*ran_here=*/false, recording);
  }
  devices.front().warnings = noted.warnings;
  return joined(std::move(devices));
}

}  // namespace

Result load_result(const fs::path& path, const Registry& registry) {
  const Json document = read_document(path);
  if (!document.contains("format")) {
    throw Error(fmt::format("{}: it is no result; `roofline import` reads the files of other tools",
                            path.string()));
  }
  return at_place(path, [&] {
    for (const char* list : {"kernels", "regions"}) {
      limits::kKernels.check(document.contains(list) ? document[list].size() : 0);
    }
    return result_from_json(document, registry.names(DeviceKind::gpu));
  });
}

Result load_results(std::span<const std::string> paths, const std::optional<Machine>& machine,
                    const Registry& registry) {
  std::vector<Result> joint;
  double seconds = 0;
  for (const std::string& path : paths) {
    Result part = load_result(path, registry);
    const std::vector<Result*> devices = devices_of(part);
    const auto is_suited = [&](const Result* own) { return machine && suits(*machine, *own); };
    if (machine && paths.size() == 1 && std::ranges::none_of(devices, is_suited)) {
      require_target(*machine, part.machine.target);
    }
    for (Result* device : devices) {
      if (is_suited(device)) {
        place_on(*machine, *device);
      }
      // Its groups may need roofs that were not measured.
      device->roofs = std::max(device->roofs, paths.size() == 1 ? Roofs::saved : Roofs::selected);
    }
    if (paths.size() == 1) {
      return part;
    }
    const std::string label = fs::path(path).replace_extension();
    for (Result* device : devices) {
      auto same = std::ranges::find_if(joint, [&](const Result& own) {
        return is_same_device(own.machine.device, device->machine.device) &&
               (!own.machine.device.is_gpu() || own.program.device == device->program.device) &&
               own.machine.device.index.value_or(0) == device->machine.device.index.value_or(0);
      });
      if (same == joint.end()) {
        same = joint.insert(
            same, {.program = {.sources = {paths.begin(), paths.end()}, .was_timed = false},
                   .machine = device->machine});
      }
      append(*same, *device, label);
    }
    append_caveats(joint.front(), part, label);
    seconds += part.program.seconds;
  }
  if (machine && std::ranges::count(joint, machine->target,
                                    [](const Result& own) { return own.machine.target; }) == 0) {
    require_target(*machine, joint.front().machine.target);
  }
  for (Result& device : joint) {
    device.program.seconds = seconds;
    place_all(device);
  }
  return joined(std::move(joint));
}

std::variant<Result, Machine> import_file(const ImportRequest& request, const Context& context) {
  imports::ByteStream stream(request.path);
  if (imports::torch::is_trace(stream.piece())) {
    return import_trace(stream, request, context);
  }
  if (!request.formula_files.empty()) {
    throw UsageError("--operators needs a trace of torch.profiler");
  }
  std::string bytes = stream.rest();
  imports::Defaults defaults = request.defaults;
  defaults.architecture = request.machine ? request.machine->device.architecture : "";
  const imports::Imported imported =
      at_place(request.path, [&] { return imports::read_import(std::move(bytes), defaults); });
  Result result;
  const Context recording = with_warnings_in(result, context);
  std::ranges::for_each(imported.warnings, recording.observer.warning);
  if (imported.is_machine) {
    return request.machine ? throw UsageError("the file is a machine, so it takes no --machine")
                           : imported.machine;
  }
  Program& program = result.program;
  program.imported = request.path;
  program.was_timed = false;
  program.partial = imported.partial;
  for (const Region& region : imported.regions) {
    result.regions.push_back({region});
    program.was_timed = program.was_timed || !too_short(region.whole.time);
  }
  int most_threads = 1;
  for (const Kernel& kernel : imported.kernels) {
    result.kernels.push_back({kernel});
    program.seconds += kernel.time.is_nominal ? 0 : kernel.time.seconds;
    program.was_timed = program.was_timed || !too_short(kernel.time);
    most_threads = std::max(most_threads, kernel.time.threads);
  }
  std::ranges::stable_sort(result.kernels, std::greater{},
                           [](const PlacedKernel& own) { return own.kernel.time.seconds; });
  choose_machine(request, imported, recording, result);
  if (most_threads > result.machine.device.threads && !figures_of(result.machine).empty()) {
    recording.observer.warning(
        fmt::format("a kernel has {} threads, and is held to the roofs of {}", most_threads,
                    result.machine.device.threads));
  }
  place_all(result);
  return result;
}

}  // namespace roofline::analysis
