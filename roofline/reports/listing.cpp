// What a result's report says, whatever its format.
#include "roofline/reports/listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "roofline/model/lists.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/reports/caveats.hpp"
#include "roofline/reports/placement_cells.hpp"
#include "roofline/reports/sections.hpp"

namespace roofline {
namespace {

constexpr std::size_t kMostRows = 20;
// A kernel is listed if it has this share of the program's time, or of its work.
constexpr double kLeastListedShare = 0.005;

std::string error_cell(const Timing& time) {
  if (too_short(time) || (time.seconds_error == 0 && !time.spread)) {
    return "";
  }
  return share_cell(time.spread.value_or(time.seconds_error / time.seconds));
}

/// The start of the driver and of an interpreter are many brief functions of libraries.
void keep_main_host_rows(std::vector<const PlacedKernel*>& longest_first, double run_seconds) {
  constexpr std::size_t kMostHostRows = 5;
  constexpr double kLeastLibraryShare = 0.05;
  std::erase_if(longest_first, [&](const PlacedKernel* entry) {
    return entry->kernel.file.empty() &&
           entry->kernel.time.seconds < kLeastLibraryShare * run_seconds;
  });
  longest_first.resize(std::min(longest_first.size(), kMostHostRows));
}

std::vector<Listed> choose_rows(const Result& result, bool is_host, std::size_t first_mark) {
  double seconds = 0;
  double size = 0;
  std::vector<const PlacedKernel*> chosen;
  for (const PlacedKernel& entry : result.kernels) {
    seconds += entry.kernel.time.seconds;
    size += size_of(entry.kernel.work);
    chosen.push_back(&entry);
  }
  if (result.steps && !result.kernels_left_out) {
    // A row above its roof loses nothing, and must not go unseen for that.
    std::erase_if(chosen, [&](const PlacedKernel* entry) {
      return std::cmp_greater_equal(entry - result.kernels.data(), kMostRows) &&
             !(entry->placement.above_roof &&
               entry->kernel.time.seconds >= kLeastListedShare * seconds);
    });
  } else if (!result.kernels_left_out && result.program.spec.empty()) {
    std::erase_if(chosen, [&](const PlacedKernel* entry) {
      const Timing& time = entry->kernel.time;
      return result.program.imported.empty() &&
             (too_short(time) || time.seconds < kLeastListedShare * seconds) &&
             size_of(entry->kernel.work) <= kLeastListedShare * size;
    });
    std::ranges::stable_sort(chosen, std::greater{},
                             [](const PlacedKernel* entry) { return entry->kernel.time.seconds; });
    if (is_host) {
      keep_main_host_rows(chosen, result.program.seconds);
    }
    chosen.resize(std::min(chosen.size(), kMostRows));
    std::ranges::sort(chosen);
  }
  return mapped(chosen, [&](const PlacedKernel* entry) -> Listed {
    return {mark_of(first_mark++), entry->kernel, entry->placement,
            static_cast<std::size_t>(entry - result.kernels.data())};
  });
}

/// Those that most operators and kernels share.
std::string_view without_prefixes(std::string_view name) {
  for (const std::string_view prefix : {"aten::", "_scaled_dot_product_", "void "}) {
    name.remove_prefix(name.starts_with(prefix) ? prefix.size() : 0);
  }
  return name;
}

void add_operator_rows(Table& table, const DeviceRows& device) {
  constexpr std::size_t kLongestCell = 60;
  const auto& [result, label, listed] = device;
  const bool is_by_path = result.grouping == Grouping::module || result.grouping == Grouping::scope;
  const Column title{.title = is_by_path ? std::string(name(result.grouping)) : "operator",
                     .least_width = is_by_path ? 40 : 22,
                     .keeps_start = !is_by_path};
  const double whole = whole_seconds(result);
  const Column shapes{.title = "shapes", .least_width = 28, .keeps_start = true};
  for (const auto& [mark, kernel, placement, index] : listed) {
    add_placed_row(
        table,
        {{words(""), mark},
         {title,
          is_by_path ? kernel.name : keep_start(without_prefixes(kernel.name), kLongestCell)},
         {words("device", 0, 5), label, !label.empty()},
         {shapes,
          kernel.op ? keep_start(describe(*kernel.op), kLongestCell) : describe(kernel.sizes),
          result.grouping == Grouping::loop},
         {figures("calls", 5), fmt::format("{:.0f}", kernel.calls.value_or(1))},
         {figures("share", 4), share_cell(share_of_run(kernel, whole)), result.program.was_timed},
         {figures("time", 9), result.program.was_timed ? time_cell(kernel.time) : "-"},
         {figures("lost", 10), lost_cell(kernel, placement), !is_projection(result)}},
        kernel, placement, is_projection(result));
  }
}

void add_kernel_rows(Table& table, const DeviceRows& device) {
  const auto& [result, label, listed] = device;
  const bool has_teams =
      !result.ranks.empty() ||
      std::ranges::any_of(listed, [](const Listed& row) { return row.placement.threads > 1; });
  const bool is_launched = std::ranges::any_of(
      listed, [](const Listed& row) { return row.kernel.dispatch_seconds.has_value(); });
  const bool is_timed = result.program.was_timed;
  const Column title{.title = "kernel", .least_width = 16, .wanted_width = 22};
  const double whole = whole_seconds(result);
  for (const auto& [mark, kernel, placement, index] : listed) {
    const double launches = kernel.calls.value_or(1);
    const std::optional<double>& dispatch = kernel.dispatch_seconds;
    add_placed_row(
        table,
        {{words(""), mark},
         {title, short_label(kernel)},
         {words("device", 0, 5), label, !label.empty()},
         {words("place", 1, 12), place_cell(kernel)},
         {figures("share", 8), share_cell(share_of_run(kernel, whole)), is_timed},
         {figures("time", 9), time_cell(kernel.time), is_timed},
         {figures(result.program.runs > 1 ? "spread" : "error", 3), error_cell(kernel.time),
          is_timed && !is_launched},
         {figures("threads", 8), std::to_string(placement.threads), has_teams},
         {figures("imbalance", 5), share_cell(kernel.time.imbalance), has_teams},
         {figures("launches", 3), fmt::format("{:.0f}", launches), is_launched},
         {figures("each", 8), with_prefix(kernel.time.thread_seconds / launches, "s"), is_launched},
         {figures("dispatch", 8), dispatch ? with_prefix(*dispatch, "s") : "-", is_launched}},
        kernel, placement, is_projection(result));
  }
}

/// "CPU is AMD EPYC; GPU 0 is NVIDIA L4."
std::string devices_line(const Result& result) {
  std::vector<std::string> parts;
  for (const auto& [own, label, rows] : listing_of(result)) {
    const std::string& ran_on = own.program.device;
    const std::string& name = ran_on.empty() ? own.machine.device.name : ran_on;
    parts.push_back(label == name ? name : fmt::format("{} is {}", label, name));
  }
  return fmt::format("Devices: {}.", fmt::join(parts, "; "));
}

/// The shares of a program's time that are placed and explained.
std::vector<std::string> coverage_lines(const Result& result) {
  const std::optional<Totals> totals = totals_of(result);
  const bool has_times = std::ranges::any_of(result.kernels, [](const PlacedKernel& own) {
    return !too_short(own.kernel.time) && !own.kernel.time.is_nominal;
  });
  if (!result.program.spec.empty() || !has_times || !totals || totals->seconds == 0) {
    return {};
  }
  std::string line =
      coverage_of(result, *totals, result.machine.device.is_gpu() ? "kernels' time" : "time");
  // Waiting is no part of the coverage, which a reader would otherwise take for that of the run.
  constexpr double kLeastShareOfRun = 0.75;
  if (const Program& program = result.program;
      totals->seconds < kLeastShareOfRun * program.seconds &&
      totals->seconds + program.waiting_seconds >= kLeastShareOfRun * program.seconds) {
    line += fmt::format(
        " That time is {}: the threads also spent {} together at barriers, joins and sleeps.",
        with_prefix(totals->seconds, "s"), with_prefix(program.waiting_seconds, "s"));
  }
  return {line};
}

/// For the formats that draw no timeline.
std::vector<std::string> time_and_step_lines(const Result& result) {
  std::vector<std::string> lines = time_lines(result);
  if (result.activity && result.activity->timeline.source != StepSource::none) {
    lines.push_back(step_sentence(result.activity->timeline));
  }
  return lines;
}

}  // namespace

std::string coverage_of(const Result& result, const Totals& totals, std::string_view whole) {
  const auto share = [&](double seconds) {
    const double percent = 100 * seconds / totals.seconds;
    return fmt::format("{:.{}f}%", percent, percent > 99 && percent < 99.95 ? 1 : 0);
  };
  return fmt::format(
      "Coverage: {} of the {} has a bound{}.", share(totals.placed_seconds), whole,
      is_projection(result) ? "" : ", and a limiter explains " + share(totals.explained_seconds));
}

bool is_projection(const Result& result) {
  return result.roofs == Roofs::foreign || !result.program.was_timed;
}

std::string short_label(const Kernel& kernel) {
  // With no place, only its template arguments tell one instance from another.
  constexpr std::size_t kMostBytes = 56;
  if (kernel.op) {
    return keep_start(without_prefixes(label_of(kernel)), kMostBytes);
  }
  if (kernel.file.empty() && kernel.sizes.empty() && kernel.line == 0) {
    std::string_view name = kernel.name;
    name.remove_prefix(name.starts_with("void ") ? 5 : 0);
    return keep_start(name, kMostBytes);
  }
  return short_name(kernel.name) + label_of(kernel).substr(kernel.name.size());
}

std::string place_cell(const Kernel& kernel) {
  const std::string line = kernel.line > 0 ? fmt::format(":{}", kernel.line) : "";
  return std::filesystem::path(kernel.file).filename().string() + line;
}

std::string time_cell(const Timing& time) {
  if (time.is_nominal || (time.origin == Origin::declared && too_short(time))) {
    return "-";
  }
  return too_short(time) ? "too short" : with_prefix(time.seconds, "s");
}

std::string lost_cell(const Kernel& kernel, const Placement& placement) {
  return placement.efficiency ? with_prefix(lost_seconds(kernel, placement), "s") : "-";
}

bool is_host_of_gpu(const Result& device, const Result& main) {
  return main.machine.device.is_gpu() && !device.machine.device.is_gpu();
}

Listing listing_of(const Result& result) {
  const std::vector<std::string> labels = device_labels(result);
  Listing listing;
  std::size_t marks = 0;
  for (const Result* device : devices_of(result)) {
    listing.push_back({*device, labels[listing.size()],
                       choose_rows(*device, is_host_of_gpu(*device, result), marks)});
    marks += listing.back().rows.size();
  }
  return listing;
}

Table kernel_table(const Listing& listing) {
  if (!listing.front().result.program.spec.empty()) {
    return call_table(listing.front().result);
  }
  Table table;
  for (const DeviceRows& device : listing) {
    (device.result.steps ? add_operator_rows : add_kernel_rows)(table, device);
  }
  return table;
}

std::vector<std::string> time_lines(const Result& result) {
  if (result.steps) {
    return step_lines(result);
  }
  std::vector<std::string> lines = coverage_lines(result);
  if (const auto& gpu = result.activity;
      gpu && gpu->idle_seconds > 0 && gpu->active_span_seconds > 0) {
    lines.push_back(
        gpu_idle_sentence(gpu->idle_seconds, gpu->idle_seconds / gpu->active_span_seconds));
  }
  return lines;
}

std::vector<std::string> heading_of(const Result& result, bool with_time_lines) {
  const Program& program = result.program;
  const std::string where = result.other_devices.empty()
                                ? program.device
                                : counted(std::ssize(result.other_devices) + 1, "device");
  std::vector<std::string> lines = {
      fmt::format("{}{} ran for {} on {}{}", program.command, fmt::join(program.sources, " "),
                  with_prefix(program.seconds, "s"), where,
                  program.runs > 1 ? fmt::format(", as the median of {} runs", program.runs) : "")};
  if (!program.spec.empty()) {
    lines = {spec_heading(result)};
  } else if (!program.imported.empty()) {
    lines = {fmt::format("{}, imported as run on {}", program.imported, program.device)};
  } else if (!program.was_timed && where.empty()) {
    lines = {"Kernels counted without running them on a device"};
  } else if (program.seconds == 0) {
    lines = {"Kernels on " + (where.empty() ? "an unknown device" : where)};
  } else if (program.warm_up_calls > 0) {
    lines.push_back(fmt::format("Left out as warm-up: {} of each kernel and region.",
                                counted(program.warm_up_calls, "call")));
  }
  if (!result.ranks.empty()) {
    lines.push_back(
        fmt::format("Each kernel has the work of {}, and the slowest one's time; `roofline report "
                    "--rank N` shows one.",
                    counted(std::ssize(result.ranks), "rank")));
  }
  if (!result.other_devices.empty()) {
    lines.push_back(devices_line(result));
  }
  bool has_kernels = false;
  for (const auto& [own, label, rows] : listing_of(result)) {
    has_kernels = has_kernels || !own.kernels.empty();
    for (const std::string& line :
         with_time_lines ? time_and_step_lines(own) : std::vector<std::string>()) {
      lines.push_back(label.empty() ? line : fmt::format("{}: {}", label, line));
    }
    if (own.roofs == Roofs::foreign) {
      lines.push_back(fmt::format("Bounds and least times{}{} are projected for {}.",
                                  label.empty() ? "" : " of ", label, own.machine.device.name));
    }
  }
  std::ranges::move(partial_lines(caveats_of(result)), std::back_inserter(lines));
  const auto has_ops = [](const Kernel& kernel) { return total_ops(kernel.work) > 0; };
  if (result.kernels_left_out.value_or(0) > 0) {
    if (!has_kernels) {
      lines.emplace_back("No kernel matches the filter.");
    }
  } else if (std::ranges::none_of(result.kernels, has_ops, &PlacedKernel::kernel) &&
             result.regions.empty() && result.other_devices.empty() && program.imported.empty() &&
             !result.machine.device.is_gpu() && !result.steps) {
    lines.emplace_back("No arithmetic was counted, so there is no rate to place on a roofline.");
  }
  return lines;
}

std::string rest_of(const Listing& listing) {
  std::size_t listed = 0;
  std::size_t all = 0;
  for (const auto& [result, label, rows] : listing) {
    listed += rows.size();
    all += result.kernels.size() + result.kernels_left_out.value_or(0);
  }
  const Result& main = listing.front().result;
  const char* noun = main.steps              ? "other row"
                     : main.kernels_left_out ? "other kernel"
                                             : "smaller kernel";
  return all == listed || listed == 0
             ? ""
             : fmt::format("The JSON result also has {}.",
                           counted(static_cast<long long>(all - listed), noun));
}

}  // namespace roofline
