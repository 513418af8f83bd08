// What a chart shows, before it is drawn.
#pragma once

#include <span>

#include "roofline/compare/comparison.hpp"
#include "roofline/reports/caveats.hpp"

namespace roofline {

/// Of a dtype, or of a level.
struct PlotRoof {
  std::optional<DType> dtype;
  std::optional<Level> level;
  int threads = 1;
  double rate = 0;
  std::string label;  ///< "fp64 matrix 66.9 TFLOP/s", "DRAM 3.35 TB/s".
};

/// The fastest traffic of each level, and the fastest rate of each dtype with and without a matrix
/// unit. They depend on the machine alone.
std::vector<PlotRoof> roofs_of(const Machine& machine);

/// Why a kernel's point lies above the line of its level or dtype. Empty if it does not.
std::string_view why_above_line(const Kernel& kernel, const Placement& placement,
                                std::span<const PlotRoof> roofs);

struct AboveLine {
  std::string name;
  std::string_view reason;
};

/// A sentence for each reason.
std::vector<std::string> above_line_notes(std::span<const AboveLine> points);

struct Spot {
  Level level;
  double intensity;
};

/// The rate that a kernel's limiter allows it.
struct PlotCeiling {
  double rate = 0;
  std::string_view label;
};

/// Absent unless the limiter explains the kernel.
std::optional<PlotCeiling> ceiling_of(const Kernel& kernel, const Placement& placement);

struct PlotPoint {
  const Kernel* kernel = nullptr;
  int threads = 1;
  double rate = 0;
  double seconds = 0;
  bool is_projected = false;  ///< It was not timed here, so it stands at its least time.
  std::vector<Spot> spots;    ///< First that of the level that takes longest.
  std::optional<std::pair<double, double>> from;  ///< Its intensity and rate in an older result.
  std::optional<PlotCeiling> ceiling;
  std::string_view why_above;
};

struct Plot {
  std::string device;
  bool has_teams = true;  ///< A GPU's roofs are those of the whole card.
  std::vector<PlotRoof> roofs;
  std::vector<PlotPoint> points;     ///< The longest first. A kernel needs operations and bytes.
  std::vector<std::string> origins;  ///< As sentences.
  Caveats caveats;
  std::vector<Plot> other_devices;
};

/// Those of one panel.
std::vector<std::string> above_line_notes(const Plot& plot, int threads);

Plot plot_of(const Machine& machine);
Plot plot_of(const Result& result);
Plot plot_of(const Comparison& comparison);

}  // namespace roofline
