// Words the figures of the page's bars, trees and timelines.
#include "roofline/reports/documents/page_views.hpp"

#include <fmt/format.h>

#include "roofline/advice/diagnosis.hpp"
#include "roofline/placement/breakdown.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/reports/listing.hpp"
#include "roofline/reports/placement_cells.hpp"
#include "roofline/reports/sections.hpp"

namespace roofline {
namespace {

std::string time_and_share(double seconds, double share) {
  return fmt::format("{}, {}", with_prefix(seconds, "s"), share_cell(share));
}

PageData time_bar(std::string_view label, double seconds, std::string_view kind) {
  return {label, seconds, with_prefix(seconds, "s"), kind};
}

std::string_view kind_of(Cause cause) {
  const std::optional<Level> level = row(cause).level;
  return level && level != Level::link ? row(*level).label : "limiter";
}

void add_tree(const char* title, const std::vector<TreeNode>& nodes, std::size_t first_kernel,
              PageData& trees) {
  PageData list = PageData::array();
  for (const auto& [depth, name, seconds, share, kernels] : nodes) {
    list.push_back({{"depth", depth},
                    {"name", printable(short_name(name))},
                    {"share", share},
                    {"text", time_and_share(seconds, share)},
                    {"kernels", PageData::array()}});
    for (const std::size_t kernel : kernels) {
      list.back()["kernels"].push_back(first_kernel + kernel);
    }
  }
  if (!list.empty()) {
    trees.push_back({{"title", title}, {"nodes", std::move(list)}});
  }
}

PageData burst_data(const Burst& burst) {
  constexpr int kLongestName = 100;
  const std::string idle =
      burst.idle_seconds > 0
          ? ", and idle for " + with_prefix(burst.idle_seconds, "s") + " between them"
          : "";
  return {
      {"start", burst.start},
      {"seconds", burst.seconds},
      {"idle", burst.idle_seconds},
      {"gap", burst.gap_seconds},
      {"text", printable(fmt::format(
                   "At {}: {} launch{} in {}{}. The longest is {}.", with_prefix(burst.start, "s"),
                   burst.launches, burst.launches == 1 ? "" : "es", with_prefix(burst.seconds, "s"),
                   idle, keep_start(burst.longest, kLongestName)))},
      {"gapText", printable(fmt::format("At {}: idle for {}, mostly waiting for {}.",
                                        with_prefix(burst.start - burst.gap_seconds, "s"),
                                        with_prefix(burst.gap_seconds, "s"),
                                        keep_ends(burst.waited_for, kLongestName)))}};
}

}  // namespace

PageData limiter_bars(const Result& result) {
  PageData bars = PageData::array();
  if (is_projection(result) || !result.program.spec.empty()) {
    return bars;
  }
  for (const auto& [cause, is_outside, seconds, share] : time_by_limiter(result)) {
    const std::string_view rest = is_outside ? "outside counted code" : kNoLimiter;
    bars.push_back({cause ? row(*cause).phrase : rest, share, time_and_share(seconds, share),
                    cause ? kind_of(*cause) : "faint"});
  }
  return bars;
}

PageData scaling_bars(std::span<const std::vector<AdviceStep>> steps, double seconds) {
  PageData bars = PageData::array();
  for (const auto& [cores, time, speedup] : projected_scaling(steps, seconds)) {
    bars.push_back({counted(cores, "core"), time,
                    fmt::format("{}, {:.1f}x", with_prefix(time, "s"), speedup),
                    cores == 1 ? "ink" : "faint"});
  }
  return bars;
}

PageData kernel_bars(const Kernel& kernel, const Placement& placement, const Result& result) {
  PageData bars = {{"roofs", PageData::array()}, {"causes", PageData::array()}};
  if (kernel.time.is_nominal) {
    return bars;
  }
  if (!is_projection(result) && !too_short(kernel.time)) {
    bars["measured"] = time_bar("measured", kernel.time.seconds, "ink");
  }
  for (const Term& term : placement.terms) {
    bars["roofs"].push_back(
        time_bar(label_of(term), term.seconds, term.level ? kind_of(cause_of(term)) : "faint"));
  }
  for (const CauseTime& own : placement.causes.empty() ? placement.expected : placement.causes) {
    const std::string_view label = row(own.cause).label;
    bars["causes"].push_back(
        is_disproved(own) ? time_bar(fmt::format("{} (disproved)", label), own.seconds, "rule")
                          : time_bar(label, own.seconds, "limiter"));
  }
  return bars;
}

PageData trees_data(const Result& result, std::size_t first_kernel) {
  PageData trees = PageData::array();
  add_tree("Calls", tree_of_calls(result), first_kernel, trees);
  add_tree("Modules", tree_of_paths(result, Grouping::module), first_kernel, trees);
  add_tree("Scopes", tree_of_paths(result, Grouping::scope), first_kernel, trees);
  return trees;
}

PageData timeline_data(const Result& result) {
  if (!result.steps && !result.activity) {
    return {};
  }
  const Timeline& timeline = result.steps ? result.steps->timeline : result.activity->timeline;
  const auto [seconds, idle, between] = timeline_totals(timeline.bursts);
  if (seconds <= 0) {
    return {};
  }
  std::string text =
      timeline.source != StepSource::none
          ? step_sentence(timeline)
          : fmt::format(
                "No step was found, so this is all of the GPU's work. It takes {}, and the GPU is "
                "idle for {} ({}).",
                with_prefix(seconds, "s"), with_prefix(idle, "s"), share_cell(idle / seconds));
  if (between < idle) {
    text += fmt::format(" Of that, {} is in gaps too short to draw, which make the bars lower.",
                        with_prefix(idle - between, "s"));
  }
  PageData data = {
      {"title", timeline.source != StepSource::none ? "One step on the GPU" : "The run on the GPU"},
      {"seconds", seconds},
      {"end", with_prefix(seconds, "s")},
      {"text", printable(text)}};
  for (const Burst& burst : timeline.bursts) {
    data["bursts"].push_back(burst_data(burst));
  }
  return data;
}

}  // namespace roofline
