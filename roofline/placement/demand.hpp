// Which roofs a kernel is held to. Selection measures these, and placement divides by them.
#pragma once

#include <optional>
#include <vector>

#include "roofline/model/machine.hpp"
#include "roofline/model/workload.hpp"

namespace roofline {

struct ComputeDemand {
  DType dtype = DType::fp64;
  bool matrix = false;
  DType accumulator = dtype;  ///< Only a matrix unit's rate depends on it.
  double ops = 0;
  bool is_declared = false;  ///< Then any unit may have done it, unless one is named.
  std::optional<Unit> unit;
};

struct MemoryDemand {
  Level level = Level::l1;
  double bytes = 0;
  /// The pattern with the kernel's share of writes, or else the two on either side of it.
  std::vector<Pattern> patterns;
  bool is_declared = false;  ///< Then they are bytes as STREAM counts them, at every level.
};

/// Leaves out dtypes and levels that carry too little of the work to bound it.
struct Demand {
  int threads = 1;
  std::vector<ComputeDemand> compute;
  double special_functions = 0;
  std::vector<MemoryDemand> memory;
  std::optional<OpKind> main_kind;  ///< The instruction kind that does most of its arithmetic.
  Mix mix;
  std::vector<OpKind> chains;             ///< The kinds whose latency could bound it.
  std::optional<ComputeDemand> headroom;  ///< Its products, as a matrix unit would do them.
};

Demand demand_of(const Kernel& kernel, const Device& device);

/// Whether all that it does is to move bytes between a GPU and its host.
bool is_link_copy(const Workload& work);

/// Whether it ran alone on one of several threads, in calls that are known.
bool has_idle_cores(const Kernel& kernel, const Device& device);

/// Whether several cores share the level's bandwidth.
bool is_shared(Level level, const Device& device);

/// Whether any arithmetic of the ceiling's dtype can be held to it.
bool may_bound_dtype(const ComputeCeiling& ceiling);

/// A line of the chart: of a level, or of a dtype with or without a matrix unit.
struct RoofLine {
  int threads = 1;
  std::variant<DType, Level> subject;
  bool is_matrix = false;

  auto operator<=>(const RoofLine&) const = default;
};

/// Absent for a figure that no line shows.
std::optional<RoofLine> line_of(const Figure& figure);

bool serves(const ComputeCeiling& ceiling, const ComputeDemand& demand);
bool serves(const MemoryCeiling& ceiling, const MemoryDemand& demand);
bool serves(const ComputeCeiling& ceiling, const OpKind& kind);
bool serves(const ComputeCeiling& ceiling, const Mix& mix);

/// Whether the ceiling is that of a chain of instructions with about that kind's latency.
bool is_chain_of(const ComputeCeiling& ceiling, const OpKind& kind);

/// The best rate that another machine has for the same kind of work: the same dtype and kind of
/// unit, or the same level.
std::optional<double> rate_of_counterpart(const ComputeCeiling& ceiling, const Machine& other);
std::optional<double> rate_of_counterpart(const MemoryCeiling& ceiling, const Machine& other);

}  // namespace roofline
