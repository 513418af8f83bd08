// Draws a log-log roofline in the terminal.
#pragma once

#include <span>
#include <string>

#include "roofline/model/machine.hpp"
#include "roofline/reports/plot.hpp"
#include "roofline/text/display.hpp"

namespace roofline {

struct ChartPoint {
  char mark = '*';
  double intensity = 1;  ///< Operations for each byte.
  double ops_per_second = 1;
  std::optional<PlotCeiling> ceiling;
  std::string_view why_above;
};

/// Draws the fastest roof of each dtype and level on that many threads. Empty if there is no
/// compute roof or no memory roof to draw. The first few points get their ceilings, if those fit.
std::string draw_chart(const Machine& machine, int threads, std::span<const ChartPoint> points,
                       const Terminal& terminal);

}  // namespace roofline
