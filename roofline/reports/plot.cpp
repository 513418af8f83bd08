// What a chart shows.
#include "roofline/reports/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "roofline/model/lists.hpp"
#include "roofline/placement/demand.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/reports/listing.hpp"
#include "roofline/text/display.hpp"

namespace roofline {
namespace {

std::optional<PlotPoint> point_of(const Kernel& kernel, const Placement& placement,
                                  const Result& result) {
  const bool is_projected = is_projection(result);
  if (!placement.intensity || !placement.largest || (!is_projected && !placement.ops_per_second)) {
    return std::nullopt;
  }
  const double ops = total_ops(kernel.work);
  const double seconds = is_projected ? placement.largest->seconds : kernel.time.seconds;
  PlotPoint point{&kernel, placement.threads, ops / seconds,
                  seconds, is_projected,      {{*placement.intensity_level, *placement.intensity}}};
  for (const auto& [level, bytes] : bytes_by_level(kernel.work)) {
    // An operator has the same bytes at each level that they pass.
    if (level != placement.intensity_level && level != Level::link && !kernel.op &&
        std::ranges::count(placement.terms, level, &Term::level) > 0) {
      point.spots.push_back({level, ops / bytes / served_share(kernel.work, level)});
    }
  }
  point.ceiling = ceiling_of(kernel, placement);
  // A handful of flops in a function that does other things would only stretch the axes.
  constexpr double kLeastRate = 1e6;
  const bool is_drawn =
      (point.rate >= kLeastRate || has_declared(kernel.work)) && std::isnormal(point.rate) &&
      std::ranges::all_of(point.spots,
                          [](const Spot& spot) { return std::isnormal(spot.intensity); });
  return is_drawn ? std::optional(point) : std::nullopt;
}

/// The pattern of a line that is not the fastest of all its level's, because the machine lacks
/// some: a probe failed, or the figures are from a file that holds only a part of them.
std::string qualifier_of(const MemoryCeiling& roof, const Machine& machine) {
  std::vector<Pattern> missing = patterns_of(machine.device, roof.level);
  for (const MemoryCeiling& other : machine.memory) {
    if (other.level == roof.level && other.threads == roof.threads) {
      std::erase(missing, other.pattern);
    }
  }
  return roof.evidence.origin == Origin::measured && !missing.empty()
             ? fmt::format(" ({})", name(roof.pattern))
             : "";
}

/// Separate multiplies and adds can tie with FMAs, but only `roofline peaks` measures both. They
/// must not give its chart another line than a program's.
bool only_ties_with_fma(const ComputeCeiling& roof, const Machine& machine) {
  return roof.op == Sequence::mul_add && row(roof.dtype).floating &&
         std::ranges::any_of(machine.compute, [&](const ComputeCeiling& other) {
           return other.op == Sequence::fma && line_of(other) == line_of(roof);
         });
}

}  // namespace

std::optional<PlotCeiling> ceiling_of(const Kernel& kernel, const Placement& placement) {
  const std::optional<double> rate = limited_rate(kernel, placement);
  return rate ? std::optional(PlotCeiling{*rate, row(limiter(placement)->cause).label})
              : std::nullopt;
}

std::vector<PlotRoof> roofs_of(const Machine& machine) {
  std::map<RoofLine, PlotRoof> fastest;
  for (const ComputeCeiling& roof : machine.compute) {
    const std::optional<RoofLine> line = line_of(roof);
    if (line && roof.ops_per_second > fastest[*line].rate && !only_ties_with_fma(roof, machine)) {
      fastest[*line] = {roof.dtype, std::nullopt, roof.threads, roof.ops_per_second,
                        fmt::format("{}{} {}", name(roof.dtype), line->is_matrix ? " matrix" : "",
                                    op_rate(roof.ops_per_second, roof.dtype))};
    }
  }
  for (const MemoryCeiling& roof : machine.memory) {
    const std::optional<RoofLine> line = line_of(roof);
    if (const double rate = level_rate(roof); line && rate > fastest[*line].rate) {
      fastest[*line] = {std::nullopt, roof.level, roof.threads, rate,
                        fmt::format("{} {}{}", row(roof.level).label, with_prefix(rate, "B/s"),
                                    qualifier_of(roof, machine))};
    }
  }
  std::vector<PlotRoof> roofs = mapped(fastest, [](const auto& entry) { return entry.second; });
  std::erase_if(roofs, [](const PlotRoof& roof) { return roof.rate == 0; });
  return roofs;
}

std::string_view why_above_line(const Kernel& kernel, const Placement& placement,
                                std::span<const PlotRoof> roofs) {
  // Less than a pixel.
  constexpr double kUnseen = 1.01;
  if (!placement.intensity || !placement.largest) {
    return {};
  }
  const double rate =
      placement.ops_per_second.value_or(total_ops(kernel.work) / placement.largest->seconds);
  const std::optional<DType> dtype = dominant_dtype(kernel.work);
  double flat = 0;
  double slope = 0;
  for (const PlotRoof& roof : roofs) {
    if (roof.threads == placement.threads) {
      flat = std::max(flat, roof.dtype == dtype ? roof.rate : 0);
      slope = roof.level == placement.intensity_level ? roof.rate * *placement.intensity : slope;
    }
  }
  const auto passes = [&](double line) { return line > 0 && rate > kUnseen * line; };
  if (!passes(flat) && !passes(slope)) {
    return {};
  }
  if (placement.above_roof) {
    return *placement.above_roof;
  }
  if (passes(slope)) {
    return "a cache kept a part of the bytes, so fewer came from that level";
  }
  return placement.own_roof ? "the mix of instructions uses more pipes than one instruction can"
                            : "some operations run on the unit of another dtype";
}

std::vector<std::string> above_line_notes(std::span<const AboveLine> points) {
  constexpr std::size_t kMostNames = 3;
  std::map<std::string_view, std::vector<std::string_view>> by_reason;
  for (const auto& [name, reason] : points) {
    if (!reason.empty()) {
      by_reason[reason].push_back(name);
    }
  }
  return mapped(by_reason, [&](const auto& entry) {
    const auto& [reason, names] = entry;
    const std::size_t listed = std::min(names.size(), kMostNames);
    return fmt::format(
        "{}{} {} above the line: {}.", fmt::join(std::span(names).first(listed), ", "),
        names.size() > listed ? fmt::format(" and {} more", names.size() - listed) : "",
        names.size() > 1 ? "are" : "is", reason);
  });
}

std::vector<std::string> above_line_notes(const Plot& plot, int threads) {
  std::vector<AboveLine> above;
  for (const PlotPoint& point : plot.points) {
    if (point.threads == threads && !point.why_above.empty()) {
      above.push_back({printable(short_label(*point.kernel)), point.why_above});
    }
  }
  return above_line_notes(above);
}

Plot plot_of(const Machine& machine) {
  Plot plot{machine.device.name, !machine.device.is_gpu(), roofs_of(machine)};
  plot.origins = origin_lines(machine);
  return plot;
}

Plot plot_of(const Result& result) {
  Plot plot = plot_of(result.machine);
  plot.origins = origin_lines(result);
  plot.caveats = caveats_of(result);
  std::set<DType> dtypes;
  const auto add = [&](const Kernel& kernel, const Placement& placement) {
    if (std::optional<PlotPoint> point = point_of(kernel, placement, result)) {
      plot.points.push_back(std::move(*point));
      plot.points.back().why_above = why_above_line(kernel, placement, plot.roofs);
      dtypes.insert(*dominant_dtype(kernel.work));
      dtypes.insert(placement.headroom ? placement.headroom->dtype : *dominant_dtype(kernel.work));
    }
  };
  for_each_placed(result, add);
  const std::vector<std::string> labels = device_labels(result);
  for (const Result& other : result.other_devices) {
    plot.other_devices.push_back(plot_of(other));
  }
  for (std::size_t i = 0; Plot* own : devices_of(plot)) {
    const std::string& label = labels[i++];
    own->device.insert(0, label.empty() || label == own->device ? "" : label + ": ");
  }
  std::ranges::stable_sort(plot.points, std::greater{}, &PlotPoint::seconds);
  if (!plot.points.empty()) {
    std::set<int> teams;
    std::ranges::transform(plot.points, std::inserter(teams, teams.end()), &PlotPoint::threads);
    plot.roofs = roofs_of(result.steps ? charted_machine(result) : result.machine);
    std::erase_if(plot.roofs, [&](const PlotRoof& roof) {
      return !teams.contains(roof.threads) || (roof.dtype && !dtypes.contains(*roof.dtype));
    });
  }
  return plot;
}

Plot plot_of(const Comparison& comparison) {
  Plot plot = plot_of(comparison.after);
  plot.origins = origin_lines(comparison);
  plot.caveats = caveats_of(comparison);
  const Plot older = plot_of(comparison.before);
  std::map<const Kernel*, const PlotPoint*> points;
  for (const Plot* device : devices_of(older)) {
    for (const PlotPoint& point : device->points) {
      points[point.kernel] = &point;
    }
  }
  for (const Difference& difference : comparison.differences) {
    if (difference.before != nullptr && difference.after != nullptr) {
      points[difference.after] = points[difference.before];
    }
  }
  for (Plot* device : devices_of(plot)) {
    for (PlotPoint& point : device->points) {
      if (const PlotPoint* was = points[point.kernel]) {
        // Within one level, where the older kernel has that.
        const auto same = std::ranges::find(was->spots, point.spots.front().level, &Spot::level);
        point.from = {(same != was->spots.end() ? *same : was->spots.front()).intensity, was->rate};
      }
    }
  }
  return plot;
}

}  // namespace roofline
