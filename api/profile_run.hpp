// Runs instrumented programs: once for counts and time, and once more for traffic.
#pragma once

#include <optional>
#include <string>

#include "api/process.hpp"
#include "features/profile/sampling.hpp"
#include "roofline/machine.hpp"

namespace roofline::api {

struct FirstRun {
  profile::CountedRun counts;
  Ending ending;
  std::optional<std::string> partial;
  double stolen_share = 0;     ///< Of the CPU time wanted meanwhile, what a hypervisor withheld.
  bool used_up_input = false;  ///< It read from a pipe or a terminal.
  std::optional<off_t> input_start;  ///< Where it began to read, if its input can be read again.
};

FirstRun run_counted(Command command);

/// Adds the deeper levels' bytes to the first run's kernels. Its output is discarded. Returns why
/// not, if the second run cannot stand for the first.
std::optional<std::string> add_traffic(Command command, const Device& device, FirstRun& first);

}  // namespace roofline::api
