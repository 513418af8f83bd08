// When a GPU worked and when it was idle: over one step, and over a whole run.
#pragma once

#include <string>
#include <vector>

#include "roofline/model/vocabulary.hpp"

namespace roofline {

/// A GPU's work between two long gaps.
struct Burst {
  double start = 0;         ///< In seconds, on the step's timeline.
  double seconds = 0;       ///< From the start of its first work to the end of its last.
  double idle_seconds = 0;  ///< In the short gaps within it.
  int launches = 0;
  std::string longest;     ///< The operator or kernel whose work takes most of it.
  double gap_seconds = 0;  ///< Straight before it.
  std::string waited_for;  ///< For most of that gap.
};

/// What tells one step from the next.
enum class StepSource : std::uint8_t { none, profiler, range, graph, launches };

inline constexpr auto kStepSources = std::to_array<Named<StepSource>>({
    {StepSource::none, "none"},
    {StepSource::profiler, "profiler"},
    {StepSource::range, "range"},
    {StepSource::graph, "graph"},
    {StepSource::launches, "launches"},
});

constexpr const auto& table_of(StepSource /*tag*/) {
  return kStepSources;
}

/// The step of median length, or all of the work if no steps were found.
struct Timeline {
  std::vector<Burst> bursts;
  StepSource source = StepSource::none;
  int steps = 0;      ///< That were found.
  std::string range;  ///< The name of the range that starts the step, for `StepSource::range`.
};

/// Of a program that is no model. A model's `Steps` hold the same figures.
struct GpuActivity {
  double active_span_seconds = 0;  ///< From the start of the first work to the end of the last.
  double idle_seconds = 0;         ///< The part of that span in which the GPU did nothing.
  Timeline timeline;
};

}  // namespace roofline
