// A trace of torch.profiler as results: a row for each operator and set of shapes, on each device.
#pragma once

#include "features/imports/byte_stream.hpp"
#include "features/operators/code_inside.hpp"
#include "features/operators/operator_table.hpp"
#include "roofline/model/launch_work.hpp"
#include "roofline/placement/result.hpp"

namespace roofline::imports::torch {

struct ModelTrace {
  /// The busiest is first. Each has its kernels, which are not placed yet, and its steps. A GPU has
  /// what the trace says of it as its machine, and a CPU has none.
  std::vector<Result> devices;
  std::optional<int> rank;
  std::string host_name;
  std::optional<int> threads;   ///< That an operator may use on the CPU.
  double cpu_seconds = 0;       ///< Of all threads while it was recorded, or 0 if that is unknown.
  double cpu_wait_seconds = 0;  ///< Likewise, for which they waited for a CPU.
  /// On the CPU, if machine code was counted meanwhile. A row is an index of its kernels.
  std::vector<operators::CallSpan> spans;
  std::optional<std::string> partial;
  std::vector<std::string> warnings;
};

/// From the start of a file.
bool is_trace(std::string_view start);

/// What `roofline run` has of the same process besides.
struct Recorded {
  std::vector<std::string> captures;  ///< Traces in which CUDA graphs were captured.
  LaunchWorkFinder launches;
};

/// Throws if it holds neither operators nor kernels.
ModelTrace read_model_trace(ByteStream& stream, const operators::OperatorTable& table,
                            const Recorded& recorded = {});

}  // namespace roofline::imports::torch
