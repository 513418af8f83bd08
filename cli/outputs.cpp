// Sends what a command found to standard output and to files.
#include "cli/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/configs.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/yaml.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::cli {
namespace {

std::string format_of(const std::filesystem::path& path) {
  const std::string format = lower_case(path.extension().string().erase(0, 1));
  return format == "yml" ? "yaml" : format == "htm" ? "html" : format;
}

}  // namespace

Writers result_writers(const std::function<const Result&()>& result, bool is_verbose) {
  const Detail detail = is_verbose ? Detail::full : Detail::brief;
  return {{"text", [=] { return "\n" + report_result(result(), output_terminal(), detail); }},
          {"json", [=] { return to_json(result()); }},
          {"csv", [=] { return to_csv(result()); }},
          {"md", [=] { return to_markdown(result()); }},
          {"svg", [=] { return to_svg(plot_of(result())); }},
          {"html", [=] { return to_html(result()); }}};
}

Writers machine_writers(const Machine& machine, const Context& context) {
  const auto report = [&] {
    return report_machine(machine, output_terminal(), datasheet_for(context, machine.device));
  };
  return {{"text", report},
          {"json", [&] { return to_text(machine_to_json(machine)); }},
          {"yaml", [&] { return to_yaml(machine_to_json(machine)); }},
          {"csv", [&] { return to_csv(machine); }},
          {"md", [&] { return to_markdown(machine); }},
          {"svg", [&] { return to_svg(plot_of(machine)); }},
          {"html", [&] { return to_html(machine); }}};
}

View view_of(const ViewOptions& options) {
  View view{
      .grouping = parse<Grouping>(options.by, "grouping"),
      .filter = options.filter,
      .order = options.sort ? std::optional(parse<Order>(*options.sort, "order")) : std::nullopt,
      .top = options.top};
  check_view(view);
  return view;
}

std::optional<Machine> machine_of(const SharedOptions& options, const Context& context) {
  if (options.machine.empty()) {
    return std::nullopt;
  }
  return failing_as<BadInput>([&] { return load_machine(context, options.machine); });
}

std::vector<std::string> all_inputs(const SharedOptions& options, std::vector<std::string> inputs) {
  inputs.insert(inputs.end(), {options.machine, options.preset});
  inputs.insert(inputs.end(), options.formula_files.begin(), options.formula_files.end());
  return inputs;
}

void check_outputs(const SharedOptions& options, const Writers& writers,
                   const std::vector<std::string>& inputs) {
  std::vector<std::string> formats =
      mapped(writers, [](const auto& own) -> std::string { return own.first; });
  if (!writers.contains(options.format)) {
    throw UsageError(fmt::format("unknown format '{}'; choose from {}", options.format,
                                 fmt::join(formats, ", ")));
  }
  std::erase(formats, "text");
  for (const std::string& path : options.outputs) {
    if (path != kNoOutput && std::ranges::count(formats, format_of(path)) == 0) {
      throw UsageError(fmt::format("cannot tell a format from the name '{}'; end it in .{}", path,
                                   fmt::join(formats, " or .")));
    }
  }
  check_destinations(options.outputs, all_inputs(options, inputs));
}

void write_outputs(const SharedOptions& options, const Writers& saved, const Writers& shown,
                   Answer& answer, const std::function<void()>& save_default) {
  std::vector<std::string> failures;
  const auto attempt = [&](const auto& write) {
    try {
      write();
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  };
  if (options.outputs.empty()) {
    attempt(save_default);
  }
  for (const std::string& path : options.outputs) {
    if (path != kNoOutput) {
      attempt([&] { save(path, saved.at(format_of(path))()); });
    }
  }
  attempt([&] { answer.give(shown.at(options.format)()); });
  if (!failures.empty()) {
    throw CannotWrite(fmt::format("{}", fmt::join(failures, "; ")));
  }
}

}  // namespace roofline::cli
