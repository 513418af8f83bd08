// Finds the idle time of one GPU, and a step of the program for its timeline.
#pragma once

#include "roofline/model/timeline.hpp"
#include "targets/cuda/programs/records.hpp"

namespace roofline::cuda {

/// A kernel or a copy, under the name of its row.
struct NamedSpan {
  const ProcessRecords* process = nullptr;
  const DeviceSpan* span = nullptr;
  std::string_view name;
};

/// Steps come from NVTX ranges and regions, else from replays of a graph, else from a sequence of
/// launches that repeats. `spans` are all of the GPU's work, in any order, and are not empty.
GpuActivity activity_of(std::vector<NamedSpan> spans);

}  // namespace roofline::cuda
