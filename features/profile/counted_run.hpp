// Puts the counts and the samples of a run together.
#pragma once

#include "features/profile/harvest.hpp"
#include "features/profile/machine_code.hpp"
#include "features/windows/estimate.hpp"

namespace roofline::profile {

struct CountedRun {
  Kernels kernels;  ///< Those that did work or were seen by a sample.
  std::set<KernelId> of_machine_code;
  std::set<KernelId> small_functions;  ///< Of those: brief ones without a loop.
  PathsByKernel call_paths;
  limiters::Clues clues;
  CodeTimeline timeline;  ///< As `MachineCode::moments`.
  std::vector<CountedRegion> regions;
  double seconds = 0;
  double waiting_seconds = 0;
  double outside_seconds = 0;  ///< During which no thread was in counted code, nor called from it.
  std::map<KernelId, std::vector<windows::View>> views;  ///< From trace windows.
  double window_seconds = 0;  ///< What those added to the run. Its other times are without that.
  double cpu_wait_share = 0;  ///< As the function of that name gives it.
  std::vector<std::string> warnings;
};

/// What the samples of a run have gathered.
struct Tallies {
  TimeTally kernels;
  TimeTally regions;
  windows::Delay delay;
  std::set<KernelId> begun_before;  ///< Kernels whose counts include work from before the start.
};

/// `run` has its seconds. This reads the counters, and leaves the program alone from then on.
void complete(CountedRun& run, Harvest& harvest, Tallies& tallies, MachineCode* machine_code,
              std::uint64_t warm_up_calls);

}  // namespace roofline::profile
