// Finds the steps in a GPU's work, and cuts one of them into the bursts of a timeline.
#pragma once

#include <functional>
#include <span>

#include "roofline/model/timeline.hpp"

namespace roofline {

/// A kernel or a copy on the GPU. Lists of them are in the order of their starts.
struct WorkSpan {
  double start = 0;  ///< In seconds.
  double end = 0;
  std::string_view name;
};

/// The places [first, end) in such a list.
struct WorkRange {
  std::size_t first = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - first; }
};

/// The idle time straight before each piece of work. Work that overlaps has none.
std::vector<double> gaps_before(std::span<const WorkSpan> work);

/// The repeats of the longest sequence of names that makes up most of the launches. Empty if there
/// is none, or if it is a single launch. Within a repeat the order may vary, as it does between
/// streams.
std::vector<WorkRange> repeating_steps(std::span<const WorkSpan> work);

/// Each step runs from the first work of one call of a range or graph to that of the next. Empty if
/// the calls or their steps hold too few of the `launches` to be the program's steps.
std::vector<WorkRange> steps_started_by(std::span<const WorkRange> calls, std::size_t launches);

/// Words what the GPU waited for in a gap of so many seconds before the work at that place.
using GapExplainer = std::function<std::string(std::size_t place, double seconds)>;

/// The step of median length, or with no steps all of the work, which must not be empty. It starts
/// where the work before it ends, and is cut at its longest gaps.
Timeline timeline_of(std::span<const WorkSpan> work, std::span<const WorkRange> steps,
                     StepSource source, const GapExplainer& explain);

}  // namespace roofline
