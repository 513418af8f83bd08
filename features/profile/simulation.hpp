// Runs the threads' accesses through the cache simulator, and charges the traffic to kernels.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "features/cache/loop_walk.hpp"
#include "features/profile/mapping.hpp"
#include "features/profile/windows.hpp"
#include "roofline/workload.hpp"

namespace roofline::profile {

struct SimulatedTraffic {
  std::map<Level, Bytes> bytes;   ///< Beyond L1.
  std::map<Level, double> error;  ///< Empty unless lines were sampled.
  std::optional<double> footprint;
  /// The bytes of wide strides that the sample saw too many or too few of, if that is a large part.
  double misjudged_bytes = 0;
};

class Simulation {
 public:
  Simulation(const Device& device, cache::LineSample sample);

  /// Takes a turn's worth from a thread's ring. Returns how much that was. Rings with the same
  /// `core` share their private caches.
  std::uint64_t take_turn(std::size_t thread, int core, std::int32_t process, abi::Ring& ring);

  [[nodiscard]] bool is_in_a_loop(std::size_t thread) const;

  /// With zeros for a kernel that met no sampled line.
  [[nodiscard]] SimulatedTraffic traffic_of(KernelId kernel) const;

 private:
  struct KernelState {
    KernelTraffic traffic;
    double wide_accesses = 0;
    double wide_accesses_sampled = 0;
  };
  struct Thread {
    cache::Core core;
    cache::LoopWalk loop;
    std::uint64_t address_space = 0;
    std::unordered_set<KernelId> warming_up;
  };

  KernelState& state_of(const Thread& thread, std::uint64_t tag);
  void simulate(Thread& thread, KernelTraffic& kernel, std::uint64_t address, std::uint64_t tag);
  std::uint64_t take_accesses(Thread& thread, const abi::Ring& ring, std::uint64_t first,
                              std::uint64_t end);
  std::uint64_t start_loop(Thread& thread, const abi::Ring& ring, std::uint64_t first);
  std::uint64_t go_on_in_loop(Thread& thread, abi::Ring& ring);

  cache::LineSample sample_;
  cache::Hierarchy hierarchy_;
  std::vector<Level> levels_;
  Windows windows_;
  std::unordered_map<KernelId, KernelState> kernels_;
  std::array<std::pair<KernelId, KernelState*>, 64> recent_{};
  std::map<std::size_t, Thread> threads_;
  KernelTraffic unmeasured_;
  std::int64_t footprint_memory_left_ = std::int64_t{96} << 20U;
  std::map<std::int32_t, std::uint64_t> process_numbers_;
};

}  // namespace roofline::profile
