// Times the CUDA kernels of a program, and finds their work in further runs.
#pragma once

#include "api/analyze.hpp"
#include "api/hardware_counters.hpp"
#include "api/profile_run.hpp"
#include "api/temporary_folder.hpp"

namespace roofline::api {

using KernelsBySymbol = std::map<std::string, Kernel>;

class GpuRun {
 public:
  explicit GpuRun(const Context& context) : context_(&context) {}

  /// The same command, with its kernels recorded. A program without CUDA never notices.
  [[nodiscard]] Command recorded(Command command) const;

  /// What that recorded. Problems cost a warning.
  [[nodiscard]] KernelsBySymbol timed_kernels(int gpu, int warm_up_calls) const;

 private:
  const Context* context_;
  TemporaryFolder folder_;
};

/// As far as the request asks: runs it again with the counted copies that `roofline nvcc` built,
/// and then under Nsight Compute. What stays unknown says why.
void find_gpu_work(const AnalyzeRequest& request, Command command, const FirstRun& first,
                   const Context& context, KernelsBySymbol& kernels);

}  // namespace roofline::api
