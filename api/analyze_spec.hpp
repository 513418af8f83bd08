// Places the calls that a kernel spec describes.
#pragma once

#include "api/analyze.hpp"
#include "roofline/spec.hpp"

namespace roofline::api {

struct SpecRequest {
  KernelSpec spec;
  Traffic traffic = Traffic::fast;
  bool is_static = false;      ///< Count without running: from a skeleton, or in the interpreter.
  bool uses_counters = false;  ///< Ask Nsight Compute for a GPU's L2 and DRAM bytes.
  bool validates = true;       ///< Hold the arguments and the launch against the kernel.
  bool is_taken_as_static = false;  ///< Then validation also warns of work that depends on data.
  int warm_up_calls = 1;
  ProgramSettings settings;
  Seconds time_limit{60};  ///< For each run of a call.
  std::optional<Machine> machine;
};

/// Where a later call of a sweep fails, the result holds the earlier ones and is partial.
Result analyze_spec(const SpecRequest& request, const Context& context);

}  // namespace roofline::api
