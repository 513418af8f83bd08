// Adds a program's kernels and copies up to the rows and regions of each GPU.
#pragma once

#include "roofline/model/timeline.hpp"
#include "targets/cuda/programs/launch_work.hpp"

namespace roofline::cuda {

struct DeviceRows {
  struct Row {
    Kernel kernel;
    std::string symbol;  ///< Empty for copies and for calls of a library.
    std::set<const RecordedImage*> images;
  };

  std::vector<Row> rows;
  std::vector<Region> regions;          ///< Each after its parent.
  std::optional<GpuActivity> activity;  ///< With the launches of the warm-up.
};

/// By the number of the GPU, and without each process's first launches of each kernel.
std::map<int, DeviceRows> rows_of(std::span<const ProcessRecords> processes, int warm_up_calls,
                                  const CountingSetup& setup, std::set<std::string>& problems);

}  // namespace roofline::cuda
