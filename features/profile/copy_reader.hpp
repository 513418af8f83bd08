// In the traffic run, has hot machine code found again, and simulates the accesses of its copies.
#pragma once

#include <chrono>

#include "features/profile/machine_code.hpp"
#include "features/profile/simulation.hpp"

namespace roofline::profile {

class CopyReader {
 public:
  /// With no machine code it only sleeps.
  CopyReader(MachineCode* code, const Mapping& mapping, Simulation& simulation)
      : code_(code), mapping_(&mapping), simulation_(&simulation) {}

  /// Returns how much it simulated.
  std::uint64_t take_turns();

  void serve(double seconds);

  /// Reads what is left in the rings. The kernels have the work that their copies did.
  Kernels finish();

 private:
  int core_of(const CopyRing& ring);

  MachineCode* code_;
  const Mapping* mapping_;
  Simulation* simulation_;
  std::map<std::size_t, int> cores_;  ///< By the number of the ring.
  std::chrono::steady_clock::time_point next_sample_;
  TimeTally unused_times_;
};

}  // namespace roofline::profile
