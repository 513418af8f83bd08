// Places the calls that a kernel spec describes.
#include "analysis/analyze.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/source/source_lines.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/text/symbols.hpp"

namespace roofline::analysis {
namespace {

/// The least that a call costs, unless the sweep shows the kernel's own fixed cost.
std::optional<double> fixed_seconds(const Result& result, const SpecRunner& runner) {
  if (result.fit) {
    return result.fit->fixed_seconds;
  }
  const auto& overheads = result.machine.overheads;
  const auto found = std::ranges::find(overheads, runner.call_overhead, &Overhead::name);
  return found != overheads.end() ? std::optional(found->seconds) : std::nullopt;
}

void measure_roofs(const std::vector<Kernel>& kernels, const SpecRunner& runner,
                   const Context& context, Machine& machine) {
  const Target& target = context.target(machine.target);
  std::vector<Probe> probes = select_probes(target, kernels);
  std::ranges::copy_if(target.probes(1), std::back_inserter(probes), [&](const Probe& probe) {
    const auto* overhead = std::get_if<Overhead>(&probe.shape);
    return overhead != nullptr && overhead->name == runner.call_overhead;
  });
  const std::vector<Capacity> capacities = machine.capacities;
  machine = measured(machine.target, probes, context);
  machine.capacities = capacities;
}

/// Fills in a kernel that has only its name and sizes.
void analyze_call(SpecKernel& compiled, const SpecJob& job, std::size_t call, Kernel& kernel) {
  const Signature& signature = compiled.signature;
  Kernel found = compiled.analyze(call);
  found.name = kernel.name;
  found.sizes = kernel.sizes;
  found.file =
      signature.file.empty() ? job.request.spec.source : std::filesystem::proximate(signature.file);
  found.line = signature.line;
  found.is_loop = false;
  found.calls = 1;
  found.work.traffic_note = found.work.traffic_note.worded(job.context.audience);
  kernel = std::move(found);
}

std::vector<Kernel> analyze_calls(SpecKernel& compiled, const SpecJob& job) {
  const std::vector<Call>& calls = job.request.spec.calls;
  const microbench::Observer& observer = job.context.observer;
  std::vector<Kernel> kernels;
  std::string failure;
  for (std::size_t call = 0; call < calls.size() && failure.empty(); ++call) {
    observer.progress(static_cast<double>(call) / static_cast<double>(calls.size()));
    Kernel kernel{.name = function_name(compiled.signature.symbol),
                  .is_loop = false,
                  .sizes = calls[call].sizes};
    if (!observer.before_run(kernel)) {
      continue;
    }
    try {
      analyze_call(compiled, job, call, kernel);
      kernels.push_back(kernel);
    } catch (const NotMeasured& error) {
      observer.after_run(kernel, error.note().worded(job.context.audience));
      throw;
    } catch (const Error& error) {
      const std::string sizes = roofline::describe(kernel.sizes);
      failure = (sizes.empty() ? "" : fmt::format("with {}: ", sizes)) +
                error.note().worded(job.context.audience);
    }
    observer.after_run(kernel, failure);
  }
  observer.progress(1);
  if (!failure.empty()) {
    job.result.program.partial = kernels.empty() ? throw CallFailed(failure) : failure;
    job.result.program.exit_status = 1;
  }
  return kernels;
}

}  // namespace

Result analyze_spec(const SpecRequest& request, const Context& context) {
  const KernelSpec& spec = request.spec;
  const Backend& backend = context.registry.find(spec.target);
  const SpecRunner& runner = backend.specs.value();
  const bool is_gpu = backend.kind == DeviceKind::gpu;
  if (request.uses_counters && !is_gpu) {
    throw UsageError("--counters is for CUDA kernels");
  }
  Result result{.program = {.sources = {spec.source},
                            .spec = spec.path,
                            .cold_caches = spec.cold_caches,
                            .flags = spec.flags},
                .machine = {.target = spec.target}};
  const Context recording = with_warnings_in(result, context);
  if (request.machine) {
    require_target(*request.machine, spec.target);
    result.machine = *request.machine;
    result.roofs = Roofs::foreign;
  }
  const SpecJob job{request, recording, result};
  std::vector<Kernel> kernels = analyze_calls(*runner.compile(job), job);
  if (!request.machine && !result.program.device.empty()) {
    try {
      measure_roofs(kernels, runner, recording, result.machine);
    } catch (const Disconnected& error) {
      result.program.partial = result.program.partial.value_or(error.what());
      result.program.exit_status = 1;
      result.machine.device.name = result.program.device;
    }
  }
  result.fit = fit_sweep(kernels);
  for (Kernel& kernel : kernels) {
    result.program.seconds += kernel.time.seconds;
    kernel.fixed_seconds =
        result.roofs == Roofs::foreign && !is_gpu ? std::nullopt : fixed_seconds(result, runner);
    result.kernels.push_back({std::move(kernel)});
  }
  add_source_lines(kernels_of(result));
  place_all(result);
  return result;
}

}  // namespace roofline::analysis
