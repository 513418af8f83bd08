// Picks from a target's probes: those that kernels need, or those that a person asked for.
#pragma once

#include <span>
#include <vector>

#include "roofline/model/target.hpp"
#include "roofline/model/workload.hpp"

namespace roofline {

/// The roofs that the kernels are held to, and the ceiling of each one's mix or main instruction.
/// With a roof come all others of its line in the chart, such as every pattern of its level.
/// Kernels that are too short to time and do under 1% of the work ask for nothing.
/// For advice to use idle cores, it adds at most one roof of all threads for each shared level.
std::vector<Probe> select_probes(const Target& target, std::span<const Kernel> kernels);

/// The capacities of the caches, for the simulator.
std::vector<Probe> select_capacity_probes(const Target& target);

/// With neither dtypes nor levels it means everything; with only one list, only that kind of roof.
struct PeakQuery {
  std::vector<DType> dtypes;
  std::vector<Level> levels;
  std::vector<int> threads;  ///< Empty means one thread, and all of them.
};

/// Throws a UsageError that lists what exists if the device lacks something that was named.
std::vector<Probe> select_probes(const Target& target, const PeakQuery& query);

/// The same choice among the figures of a saved machine. No threads named means all that it has.
Machine select_figures(const Machine& machine, const PeakQuery& query);

/// One peak or one bandwidth. What it does not name may be anything.
struct RoofQuery {
  std::variant<DType, Level> subject;
  std::optional<int> threads;  ///< Absent for all.
  std::optional<Unit> unit;
  std::optional<DType> accumulator;
  std::optional<Pattern> pattern;
};

/// Those of which the fastest is the answer. Throws NoSuchRoof, listing what there is, for none.
std::vector<Probe> select_probes(const Target& target, const RoofQuery& query);
std::vector<Figure> select_figures(const Machine& machine, const RoofQuery& query);

}  // namespace roofline
