// Makes one result of the traces of a model, and places its operators.
#include "analysis/models/model_result.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "backend/configs.hpp"
#include "features/operators/formula_file.hpp"
#include "features/profile/cpu_contention.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/placement/demand.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/placement/ranks.hpp"

namespace roofline::analysis {
namespace {

/// The step is that of the slowest rank.
Result sum_of_ranks(std::vector<ModelTrace>& traces, const Device& device) {
  int steps = traces.front().devices.front().steps->count;
  std::ranges::sort(traces, {}, &ModelTrace::rank);
  for (ModelTrace& trace : traces) {
    steps = std::min(steps, trace.devices.front().steps->count);
  }
  std::vector<Rank> ranks;
  std::map<std::string, std::vector<RankPart>> parts;
  std::set<std::string> devices;
  for (ModelTrace& trace : traces) {
    Result& own = trace.devices.front();
    scale_to_steps(own, steps);
    const int number = trace.rank.value_or(static_cast<int>(ranks.size()));
    ranks.push_back({number, trace.host_name, own.steps->seconds, 0, trace.partial,
                     mapped(own.kernels, &PlacedKernel::kernel)});
    const std::string place = std::to_string(own.machine.device.index.value_or(0));
    devices.insert(place);
    for (const PlacedKernel& placed : own.kernels) {
      parts[key_of(placed.kernel)].push_back({&placed.kernel, number, place});
    }
  }
  Result job = std::ranges::max_element(traces, {}, [](const ModelTrace& own) {
                 return own.devices.front().steps->seconds;
               })->devices.front();
  job.steps->devices = static_cast<int>(devices.size());
  job.kernels = mapped(parts, [&](const auto& entry) {
    return PlacedKernel{sum_of(entry.second, static_cast<int>(traces.size()), device).kernel};
  });
  job.ranks = std::move(ranks);
  return job;
}

/// With the roofs of each number of its devices.
Machine as_many_as_ran(const Machine& one, int devices) {
  if (devices == 1) {
    return one;
  }
  Machine all{.target = one.target, .device = one.device};
  all.device.name = fmt::format("{} x {}", devices, one.device.name);
  all.device.threads *= devices;
  for (int count = 1; count <= devices; ++count) {
    add_scaled_roofs(all, one, one.device.threads, one.device.threads * count, count);
  }
  return all;
}

/// What was measured comes first, and the datasheet has the rest.
std::optional<Machine> known_gpu(const Machine& named, const Context& context) {
  const std::optional<Machine> sheet = datasheet_for(context, named.device);
  std::optional<Machine> machine = microbench::cached_machine(context.cache.folder, named);
  if (!machine || !sheet) {
    return machine ? machine : sheet;
  }
  const Machine measured = *machine;
  const auto is_missing = [&](const auto& roof) { return !rate_of_counterpart(roof, measured); };
  std::ranges::copy_if(sheet->compute, std::back_inserter(machine->compute), is_missing);
  std::ranges::copy_if(sheet->memory, std::back_inserter(machine->memory), is_missing);
  return machine;
}

/// As that of a tensor on the `meta` device, which a trace does not tell from others.
void withdraw_disproved_work(Result& device) {
  // A datasheet's clock or a busy machine's roof is not off by this much.
  constexpr double kMostEfficiency = 1.5;
  for (auto& [kernel, placement] : device.kernels) {
    if (kernel.op && placement.efficiency > kMostEfficiency) {
      kernel.work = {.origin = Origin::declared,
                     .unknown_because = "its time shows that it does less work than its formula"};
      kernel.op->chains.clear();
      placement = place(kernel, device.machine, device.roofs);
    }
  }
}

/// Processes that are no ranks of one job may not even have run at the same time.
void keep_one_job(std::vector<ModelTrace>& traces, const Context& context) {
  std::set<std::optional<int>> ranks;
  std::ranges::transform(traces, std::inserter(ranks, ranks.end()), &ModelTrace::rank);
  if (traces.size() == 1 || (ranks.size() == traces.size() && !ranks.contains(std::nullopt))) {
    return;
  }
  context.observer.warning(
      fmt::format("{} processes ran models, and are not the ranks of one job; only the one with "
                  "the longest step is shown",
                  traces.size()));
  ModelTrace longest = std::move(*std::ranges::max_element(traces, {}, [](const ModelTrace& own) {
    const Steps& steps = *own.devices.front().steps;
    return steps.each(steps.busy_seconds);
  }));
  traces.clear();
  traces.push_back(std::move(longest));
}

bool is_here(const Machine& named, const Context& context) {
  try {
    return context.target(named.target, named.device.index).device().name == named.device.name;
  } catch (const Error&) {
    return false;
  }
}

/// Its kernels then have the threads of one device.
Machine measured_for(Result result, const Context& context) {
  Machine& machine = result.machine;
  machine.device = context.target(machine.target, machine.device.index).device();
  for (Kernel* kernel : kernels_of(result)) {
    kernel->time.threads = std::min(kernel->time.threads, machine.device.threads);
    spread_over_levels(*kernel, machine.device);
  }
  add_roofs(result, context);
  return machine;
}

}  // namespace

operators::OperatorTable operator_table(std::span<const std::string> formula_files) {
  operators::OperatorTable table;
  for (const std::string& path : formula_files) {
    failing_as<BadInput>([&] { operators::add_formulas(path, table); });
  }
  return table;
}

// A run is judged by the rank that waited most, since the others wait for that one.
void warn_of_cpu_waits(std::span<const std::vector<ModelTrace>> runs, const Context& context) {
  std::vector<double> shares;
  for (const std::vector<ModelTrace>& ranks : runs) {
    double& share = shares.emplace_back();
    for (const ModelTrace& own : ranks) {
      share = std::max(share, profile::cpu_wait_share(own.cpu_seconds, own.cpu_wait_seconds));
    }
  }
  std::ranges::sort(shares);
  if (const auto warning = profile::warning_of_cpu_waits(shares[(shares.size() - 1) / 2])) {
    context.observer.warning(*warning);
  }
}

std::vector<Result> devices_of_model(std::vector<ModelTrace> traces, const Result& blank,
                                     const Context& context) {
  // An operator has all threads of whichever machine it is placed on, unless the trace says
  // otherwise.
  constexpr int kAllThreads = 1 << 16;
  keep_one_job(traces, context);
  std::optional<std::string> partial = blank.program.partial;
  for (ModelTrace& trace : traces) {
    std::ranges::for_each(trace.warnings, [&](const std::string& own) {
      context.observer.warning("the trace: " + own);
    });
    partial = partial ? partial : trace.partial;
    for (Result& device : trace.devices) {
      if (device.machine.target.empty()) {
        device.machine = {.target = context.registry.host().name,
                          .device = {.name = trace.host_name == host_name() ? "" : trace.host_name,
                                     .threads = kAllThreads}};
        for (Kernel* kernel : kernels_of(device)) {
          kernel->time.threads = std::clamp(trace.threads.value_or(kAllThreads), 1, kAllThreads);
        }
      }
    }
  }
  std::vector<Result> devices;
  if (traces.size() > 1) {
    const Device device = traces.front().devices.front().machine.device;
    devices.push_back(sum_of_ranks(traces, device));
  } else {
    devices = std::move(traces.front().devices);
  }
  for (Result& device : devices) {
    const bool was_timed = device.program.was_timed;
    device.program = blank.program;
    device.program.was_timed = was_timed;
    device.program.partial = partial;
    device.program.seconds =
        blank.program.imported.empty() ? blank.program.seconds : device.steps->seconds;
  }
  return devices;
}

void place_model(Result& device, const std::optional<Machine>& machine, bool ran_here,
                 const Context& context) {
  const Machine named = device.machine;
  const bool is_gpu = named.device.is_gpu();
  std::optional<Machine> own;
  bool is_measured = false;
  if (is_gpu) {
    own = known_gpu(named, context);
    is_measured = !machine && (ran_here || !own) && is_here(named, context);
  } else if (named.device.name.empty() && (ran_here || !machine || machine->device.is_gpu())) {
    const Device here = context.target(named.target).device();
    own = {.target = named.target, .device = here};
    is_measured = !machine || !is_same_device(machine->device, here);
  }
  if (is_measured) {
    own = measured_for(device, context);
  } else if (!own && machine && machine->device.kind == named.device.kind &&
             (!is_gpu || named.device.name.empty())) {
    own = machine;  // The trace does not say otherwise, so it is taken to be from that machine.
  } else if (!own && !machine) {
    context.observer.warning(
        fmt::format("there are no roofs for {}; give --machine a datasheet, or what `roofline "
                    "peaks -o` saves there",
                    named.device.name.empty() ? "its GPU, which the trace does not name"
                                              : "'" + named.device.name + "'"));
  }
  Machine one = own.value_or(named);
  one.device.index = named.device.index;
  one.device.name = one.device.name.empty() ? "an unnamed GPU" : one.device.name;
  one.device.threads = own ? one.device.threads : 1;
  device.machine = as_many_as_ran(one, device.steps->devices);
  device.program.device = device.machine.device.name;
  device.roofs = Roofs::saved;
  const auto limit_threads = [&](Kernel& kernel) {
    kernel.time.threads = std::min(kernel.time.threads, device.machine.device.threads);
    spread_over_levels(kernel, device.machine.device);
  };
  for (Rank& rank : device.ranks) {
    std::ranges::for_each(rank.kernels, limit_threads);
  }
  std::ranges::for_each(device.kernels, limit_threads, &PlacedKernel::kernel);
  place_all(device);
  withdraw_disproved_work(device);
  rank_by_loss(device);
  if (machine) {
    move_model_to(*machine, device);
  }
}

void move_model_to(const Machine& machine, Result& device) {
  const Machine all = as_many_as_ran(machine, device.steps->devices);
  const bool is_same = all.device.name == device.program.device;
  for (auto& [kernel, placement] : device.kernels) {
    if (const std::optional<Term> limit = bound(placement);
        kernel.op && device.roofs != Roofs::foreign) {
      kernel.op->own_least_seconds = limit && !is_same && !level_without_roof(kernel, placement)
                                         ? std::optional(limit->seconds)
                                         : std::nullopt;
    }
    kernel.time.threads = is_same ? kernel.time.threads : all.device.threads;
  }
  const std::optional<int> index = device.machine.device.index;
  device.machine = all;
  device.machine.device.index = all.device.is_gpu() ? index : std::nullopt;
  device.roofs = is_same ? Roofs::saved : Roofs::foreign;
  place_all(device);
  rank_by_loss(device);
}

}  // namespace roofline::analysis
