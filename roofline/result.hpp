// Everything that one analysis found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "roofline/machine.hpp"
#include "roofline/placement.hpp"
#include "roofline/workload.hpp"

namespace roofline {

struct Program {
  std::vector<std::string> sources;
  std::string device;  ///< The name of what it ran on.
  std::string compiler;
  std::vector<std::string> flags;
  std::vector<std::string> arguments;
  double seconds = 0;                  ///< From start to end of the counted run.
  double waiting_seconds = 0;          ///< Thread time at barriers, joins and sleeps.
  int exit_status = 0;                 ///< 128 plus the signal's number, if one ended it.
  std::optional<std::string> partial;  ///< Why the counts may stop short of the program's work.
};

struct PlacedKernel {
  Kernel kernel;
  Placement placement;
};

struct Result {
  Program program;
  Roofs roofs = Roofs::selected;
  Machine machine;                    ///< The roofs that were used.
  std::vector<PlacedKernel> kernels;  ///< Longest first.
  std::vector<std::string> warnings;
};

}  // namespace roofline
