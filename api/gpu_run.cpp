// Times the CUDA kernels of a program, and finds their work in further runs.
#include "api/gpu_run.hpp"

#include <fcntl.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "api/cuda_toolkit.hpp"
#include "features/ptx/parser.hpp"
#include "features/ptx/rewriter.hpp"
#include "targets/cuda/activity.hpp"
#include "targets/cuda/activity_names.hpp"
#include "targets/cuda/architectures.hpp"

namespace roofline::api {
namespace {

using Counts = std::map<std::string, ptx::CountedModule::Counted>;

/// As `counting.cuh` writes it.
void read_counts(const std::filesystem::path& path, int warm_up_calls, Counts& counts,
                 KernelsBySymbol& kernels) {
  std::ifstream in(path);
  std::string line;
  std::getline(in, line, '\0');
  const ptx::Module module = ptx::parse_module(line, "the program's PTX");
  const ptx::CountedModule counted(module);
  if (std::getline(in, line); line != counted.digest()) {
    throw Error("the program was built by another version of roofline, and must be built again");
  }
  std::map<std::string, double> launches;
  while (std::getline(in, line) && !in.eof()) {
    std::vector<std::uint64_t> values(counted.counter_count());
    std::istringstream pairs(line);
    for (std::size_t index = 0; pairs >> index && index < values.size();) {
      pairs >> values[index];
    }
    Counts latest;
    counted.add_up(values, latest);
    for (const auto& [symbol, own] : latest) {
      launches[symbol] += own.launches;
      if (launches[symbol] > warm_up_calls) {
        counts[symbol].launches += own.launches;
        add_counts(counts[symbol].work, own.work);
      }
    }
  }
  for (const Signature& signature : ptx::entry_signatures(module)) {
    if (const auto kernel = kernels.find(signature.symbol);
        kernel != kernels.end() && !signature.file.empty()) {
      kernel->second.file = signature.file;
      kernel->second.line = signature.line;
    }
  }
}

void count_gpu_work(Command command, int warm_up_calls, const FirstRun& first, const Device& device,
                    KernelsBySymbol& kernels) {
  const TemporaryFolder folder;
  command.environment[cuda::kGpuFolderVariable] = folder.path();
  command.environment["ROOFLINE_GPU_CAPABILITY"] =
      std::to_string(cuda::parse_capability(device.architecture));
  // It waits after each launch, and so hangs on a kernel that waits for the host.
  command.time_limit = Seconds(60 + (100 * first.counts.seconds));
  rewind_input(command, first);
  if (const Ending ending = Process(command).wait();
      ending.status() != first.ending.status() || ending.interrupted) {
    throw Error("in the second run the program " + describe(ending));
  }
  Counts counts;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator(folder.path())) {
    read_counts(entry.path(), warm_up_calls, counts, kernels);
  }
  for (auto& [symbol, kernel] : kernels) {
    const auto found = counts.find(symbol);
    if (found == counts.end()) {
      kernel.work.unknown_because =
          "roofline nvcc did not compile it, or it was not launched with <<<>>>";
      continue;
    }
    const double scale = kernel.calls.value_or(0) / found->second.launches;
    kernel.work = {.origin = scale == 1 ? found->second.work.origin : Origin::estimated};
    add_counts(kernel.work, found->second.work, scale);
  }
}

}  // namespace

Command GpuRun::recorded(Command command) const {
  // It has room for one tool.
  if (std::getenv(cuda::kInjectionVariable) == nullptr) {
    command.environment[cuda::kInjectionVariable] = context_->installation.activity_hook;
    command.environment[cuda::kGpuFolderVariable] = folder_.path();
    if (const auto cupti = find_cupti(context_->installation)) {
      command.environment[cuda::kCuptiVariable] = *cupti;
    }
  }
  return command;
}

KernelsBySymbol GpuRun::timed_kernels(int gpu, int warm_up_calls) const {
  cuda::Activity activity = cuda::read_activity(folder_.path(), gpu, warm_up_calls);
  std::ranges::for_each(activity.problems, context_->observer.warning);
  return std::move(activity.kernels);
}

void find_gpu_work(const AnalyzeRequest& request, Command command, const FirstRun& first,
                   const Context& context, KernelsBySymbol& kernels) {
  const bool counts =
      request.counts_gpu_work || request.uses_counters || request.traffic != Traffic::off;
  for (auto& [symbol, kernel] : kernels) {
    kernel.work.unknown_because = counts ? "its work was not counted"
                                         : "its work is not counted; --gpu-work does that in a "
                                           "second run, if roofline nvcc built it";
  }
  if (!counts) {
    return;
  }
  const File nothing = File::open("/dev/null", O_RDWR);
  command.output = command.errors = nothing.descriptor();
  command.input = first.input_start ? command.input : nothing.descriptor();
  try {
    prepare_second_run(request, first, command);
    context.observer.note(
        "running the program again to count its kernels' work; its output is discarded");
    count_gpu_work(command, request.warm_up_calls, first,
                   context.registry.find(kGpuTarget)->device(), kernels);
  } catch (const Error& error) {
    context.observer.warning(std::string("the kernels' work is unknown: ") + error.what());
    return;
  }
  if (request.uses_counters) {
    context.observer.note("running it once more, under Nsight Compute");
    rewind_input(command, first);
    for (const auto& [symbol, metrics] : read_hardware_counters(command, {}, context)) {
      if (const auto kernel = kernels.find(symbol); kernel != kernels.end()) {
        add_measured_traffic(kernel->second.work, metrics, kernel->second.calls.value_or(0));
      }
    }
  }
}

}  // namespace roofline::api
