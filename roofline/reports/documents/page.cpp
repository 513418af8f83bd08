// The HTML page: its files from `page/`, around the data that its scripts draw.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "roofline/formats/json.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/reports/caveats.hpp"
#include "roofline/reports/comparison_report.hpp"
#include "roofline/reports/documents/chart_layout.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/documents/page_code.hpp"
#include "roofline/reports/documents/page_views.hpp"
#include "roofline/reports/facts.hpp"
#include "roofline/reports/kernel_notes.hpp"
#include "roofline/reports/limiter_text.hpp"
#include "roofline/reports/placement_cells.hpp"
#include "roofline/reports/sections.hpp"
#include "roofline/text/escapes.hpp"

namespace roofline {
namespace {

constexpr std::string_view kSkeleton =
#include "roofline/reports/documents/page/page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "roofline/reports/documents/page/page.css.inc"
    ;
constexpr std::string_view kScript =
#include "roofline/reports/documents/page/chart.js.inc"
#include "roofline/reports/documents/page/code.js.inc"
#include "roofline/reports/documents/page/details.js.inc"
#include "roofline/reports/documents/page/views.js.inc"
// This one starts the page, so it comes last.
#include "roofline/reports/documents/page/page.js.inc"
    ;

using Data = PageData;

Data texts(const std::vector<std::string>& lines) {
  Data list = Data::array();
  for (const std::string& line : lines) {
    list.push_back(printable(line));
  }
  return list;
}

Data table_data(const Table& table) {
  Data data = {{"columns", Data::array()}, {"rows", Data::array()}};
  for (const Column& column : table.columns) {
    data["columns"].push_back({{"title", column.title}, {"right", column.right_aligned}});
  }
  std::ranges::transform(table.rows, std::back_inserter(data["rows"]), texts);
  return data;
}

Data known(std::optional<double> value) {
  return value ? Data(*value) : Data();
}

Data point_data(const PlotPoint& point, double radius) {
  Data data = {{"rate", point.rate},
               {"seconds", point.seconds},
               {"projected", point.is_projected},
               {"radius", radius},
               {"label", point_label(*point.kernel)}};
  for (const Spot& spot : point.spots) {
    data["spots"].push_back({row(spot.level).label, spot.intensity});
  }
  if (point.from) {
    data["from"] = *point.from;
  }
  if (point.ceiling) {
    data["limit"] = {{"rate", point.ceiling->rate}, {"label", point.ceiling->label}};
  }
  return data;
}

/// `keys` sort by the columns of those titles.
Data kernel_data(const Kernel& kernel, const Placement& placement, const Result& result) {
  const std::optional<DType> dtype = dominant_dtype(kernel.work);
  const bool is_timed = !too_short(kernel.time) && !kernel.time.is_nominal;
  Data data;
  data["name"] = printable(label_of(kernel));
  data["file"] = printable(kernel.file);
  data["line"] = kernel.line;
  data["threads"] = placement.threads;
  data["dtype"] = dtype ? name(*dtype) : "";
  data["level"] = placement.intensity_level ? row(*placement.intensity_level).label : "";
  data["keys"] = {{"time", is_timed ? Data(kernel.time.seconds) : Data()},
                  {"lost", placement.efficiency ? Data(lost_seconds(kernel, placement)) : Data()},
                  {"rate", known(placement.ops_per_second)},
                  {"op/byte", known(placement.intensity)},
                  {"of roof", known(placement.efficiency)},
                  {"least time", placement.largest ? Data(placement.largest->seconds) : Data()}};
  data["keys"]["share"] = data["keys"]["time"];
  data["limiter"] = limiter_sentence(kernel, placement);
  data["bars"] = kernel_bars(kernel, placement, result);
  data["execution"] = mapped(execution_facts(kernel, result.machine.device), texts);
  data["notes"] = texts(mapped(notes_on(kernel, placement, result.program), &KernelNote::text));
  data["advice"] = data["facts"] = Data::array();
  std::ranges::transform(facts_of(kernel, placement), std::back_inserter(data["facts"]), texts);
  put_code_views(kernel, data);
  if (const std::optional<ComputeCeiling>& ceiling =
          placement.own_roof ? placement.own_roof : placement.lower_ceiling) {
    data["ceiling"] = {{"rate", ceiling->ops_per_second}, {"label", describe(*ceiling)}};
  }
  return data;
}

Data step_data(const AdviceStep& step, const std::string& saving) {
  return {{"text", printable(describe(step))}, {"saving", saving}};
}

/// By the number of threads, and then by the level that is chosen, if any.
Data views_data(const Plot& plot) {
  std::set<int> teams = {1};
  std::ranges::transform(plot.roofs, std::inserter(teams, teams.end()), &PlotRoof::threads);
  std::ranges::transform(plot.points, std::inserter(teams, teams.end()), &PlotPoint::threads);
  Data views;
  for (const int threads : teams) {
    const auto add = [&](std::optional<Level> level) {
      const auto [x, y] = first_view(plot, threads, level);
      views[std::to_string(threads)][level ? row(*level).label : ""] = {{"x", {x.low, x.high}},
                                                                        {"y", {y.low, y.high}}};
    };
    add(std::nullopt);
    std::ranges::for_each(kLooks, add, &Look::level);
  }
  return views;
}

Data layout_data() {
  Data data = {{"line", kLineHeight},
               {"mostLabels", kMostLabels},
               {"mostLinked", kMostLinked},
               {"titles", {{"x", kIntensityTitle}, {"y", kRateTitle}}}};
  for (const Look& look : kLooks) {
    data["shapes"][row(look.level).label] = look.shape;
  }
  return data;
}

/// The chart's colours as CSS variables.
std::string colour_rules() {
  const auto rule = [](std::string_view name, const Colour& colour) {
    return fmt::format(":root {{ --{0}: {1}; }} :root.dark {{ --{0}: {2}; }}\n", name, colour.light,
                       colour.dark);
  };
  std::string rules = rule("limiter", kLimiterColour);
  for (const Look& look : kLooks) {
    rules += rule(row(look.level).label, look.colour);
  }
  return rules;
}

Data device_data(const Machine& machine, const Plot& plot) {
  Data data = {{"name", printable(plot.device)},
               {"teams", plot.has_teams},
               {"figures", table_data(figure_table(machine))},
               {"views", views_data(plot)},
               {"roofs", Data::array()}};
  for (const PlotRoof& roof : plot.roofs) {
    data["roofs"].push_back({{"dtype", roof.dtype ? name(*roof.dtype) : ""},
                             {"level", roof.level ? row(*roof.level).label : ""},
                             {"threads", roof.threads},
                             {"rate", roof.rate},
                             {"label", roof.label}});
    if (const std::string team = std::to_string(roof.threads); !data["above"].contains(team)) {
      data["above"][team] = above_line_notes(plot, roof.threads);
    }
  }
  return data;
}

void add_advice(const std::vector<AdviceStep>& steps, const Kernel& kernel, const Result& result,
                Data& data) {
  for (const AdviceStep& step : steps) {
    data["advice"].push_back(step_data(step, saving_of(step, kernel, result)));
  }
  if (!steps.empty()) {
    data["next"] = row(steps.front().change).action;
    data["keys"]["next step"] = steps.front().saved_seconds;
  }
  if (Data bars = scaling_bars({&steps, 1}, kernel.time.seconds); !bars.empty()) {
    data["scaling"] = std::move(bars);
  }
}

/// Where the time of one device goes.
Data time_data(const DeviceRows& device, const Advice& advice, std::size_t first_kernel) {
  const Result& result = device.result;
  return {{"label", printable(device.label)},
          {"lines", texts(time_lines(result))},
          {"isModel", result.steps.has_value()},
          {"limiters", limiter_bars(result)},
          {"scaling", result.program.spec.empty() ? scaling_bars(advice, whole_seconds(result))
                                                  : Data::array()},
          {"trees", trees_data(result, first_kernel)},
          {"timeline", timeline_data(result)}};
}

Data result_data(const Result& result, const Plot& plot) {
  const Listing listing = listing_of(result);
  const std::vector<std::string> csv = csv_lines(result);
  Table table;
  Data data = {{"csv", csv.front()}, {"ranked", Data::array()}};
  Data& kernels = data["kernels"] = Data::array();
  std::map<const Kernel*, std::size_t> numbers;
  for (std::size_t device = 0; const Plot* drawn : devices_of(plot)) {
    const Result& own = listing[device].result;
    data["devices"].push_back(device_data(own.machine, *drawn));
    const Advice advice = advise(own);
    const std::size_t first = kernels.size();
    const double whole = whole_seconds(own);
    data["times"].push_back(time_data(listing[device], advice, first));
    for_each_placed(own, [&](const Kernel& kernel, const Placement& placement) {
      const std::size_t number = numbers[&kernel] = kernels.size();
      Data& entry = kernels.emplace_back(kernel_data(kernel, placement, own));
      entry["device"] = device;
      const std::string& label = listing[device].label;
      add_placed_row(
          table,
          {{words("kernel"),
            keep_ends(printable(kernel.op ? kernel.name : short_label(kernel)), 48)},
           {words("place"), number - first < advice.size() ? place_cell(kernel) : "(region)",
            !own.steps},
           {words("shapes"), kernel.op ? keep_start(describe(*kernel.op), 48) : "",
            own.steps.has_value()},
           {words("device"), label, !label.empty()},
           {figures("share"), share_cell(share_of_run(kernel, whole)),
            own.program.was_timed && own.program.spec.empty()},
           {figures("time"), own.program.was_timed ? time_cell(kernel.time) : "-"},
           {figures("lost"), lost_cell(kernel, placement), own.steps && !is_projection(own)}},
          kernel, placement, is_projection(own));
      entry["csv"] = csv[number + 1];
      if (number - first < advice.size()) {
        const std::optional<CauseTime> found = explaining_limiter(placement);
        entry["cause"] = found ? row(found->cause).phrase : kNoLimiter;
        add_advice(advice[number - first], kernel, own, entry);
      }
    });
    for (const PlotPoint& point : drawn->points) {
      kernels[numbers.at(point.kernel)]["point"] = point_data(
          point,
          marker_radius(point.seconds / drawn->points.front().seconds, drawn->points.size()));
    }
    ++device;
  }
  for (const auto& [row, step, saving, marks] : ranked_steps(listing)) {
    Data& entry = data["ranked"].emplace_back(step_data(step, saving));
    entry["headline"] = headline(step);
    entry["kernel"] = row != nullptr ? Data(numbers.at(&row->kernel)) : Data();
  }
  if (const Table transfers = transfer_table(result); !transfers.rows.empty()) {
    data["transfers"] = table_data(transfers);
  }
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    kernels[i]["cells"] = texts(table.rows[i]);
  }
  table.columns.push_back(words("next step"));
  data["columns"] = table_data({table.columns})["columns"];
  if (!result.ranks.empty()) {
    data["ranks"] = table_data(rank_table(listing.front().rows, result));
  }
  std::vector<std::string> lines = heading_of(result, /*with_time_lines=*/false);
  lines.push_back(fit_of(result));
  std::erase(lines, "");
  std::ranges::move(origin_lines(result), std::back_inserter(lines));
  std::ranges::move(warning_lines(caveats_of(result)), std::back_inserter(lines));
  data["lines"] = texts(lines);
  return data;
}

std::string page_with(Data data, std::string_view title) {
  data["layout"] = layout_data();
  // With no `<` in it, nothing in the data can end its element.
  std::string json;
  for (const char letter : data.dump(-1, ' ', false, Data::error_handler_t::replace)) {
    if (letter == '<') {
      json += "\\u003c";
    } else {
      json += letter;
    }
  }
  return fmt::format(fmt::runtime(kSkeleton), fmt::arg("title", xml_text(title)),
                     fmt::arg("style", colour_rules().append(kStyle)), fmt::arg("data", json),
                     fmt::arg("script", kScript));
}

}  // namespace

std::string to_html(const Result& result) {
  return page_with(
      result_data(result, plot_of(result)),
      "Roofline of " + (result.other_devices.empty()
                            ? result.machine.device.name
                            : counted(std::ssize(result.other_devices) + 1, "device")));
}

std::string to_html(const Machine& machine) {
  return page_with({{"devices", Data::array({device_data(machine, plot_of(machine))})},
                    {"csv", to_csv(machine)}},
                   "Roofs of " + machine.device.name);
}

std::string to_html(const Comparison& comparison) {
  Data data = result_data(comparison.after, plot_of(comparison));
  std::vector<std::string> lines = summary_of(comparison);
  std::ranges::move(origin_lines(comparison), std::back_inserter(lines));
  data["lines"] = texts(lines);
  data["changes"] = table_data(comparison_table(comparison, 500));
  return page_with(std::move(data), "Roofline comparison");
}

}  // namespace roofline
