// `roofline report`, `diff` and `import`.
#include "analysis/saved_results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/source/safe_text.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/outputs.hpp"
#include "features/imports/quantity.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/placement/ranks.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::cli {
namespace {

constexpr double kUsualTolerance = 0.1;
constexpr int kInconclusive = 3;

/// A result from a file may have been saved with all of its text.
Result to_save(const Result& result, const SharedOptions& shared) {
  return shared.saves_text ? result : analysis::with_safe_text(result);
}

Writers comparison_writers(const Comparison& comparison) {
  return {{"text", [&] { return report_comparison(comparison, output_terminal()); }},
          {"json", [&] { return to_json(comparison); }},
          {"csv", [&] { return to_csv(comparison); }},
          {"md", [&] { return to_markdown(comparison); }},
          {"svg", [&] { return to_svg(plot_of(comparison)); }},
          {"html", [&] { return to_html(comparison); }}};
}

double tolerance_of(const std::string& text) {
  const std::optional<imports::Quantity> quantity = imports::read_quantity(text, '.');
  if (!quantity || quantity->unit != "%") {
    throw UsageError(fmt::format("--fail-above takes a percentage such as 10%, not '{}'", text));
  }
  return quantity->number / 100;
}

Failure missed_gate(const std::string& reason) {
  return announced({FailureKind::gate_missed, "the gate is missed: " + reason});
}

std::optional<Failure> apply_gate(const Comparison& comparison, bool allows_inconclusive,
                                  const microbench::Observer& observer) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(comparison.differences, verdict, &Difference::verdict);
  };
  if (count(Verdict::slower) > 0) {
    return missed_gate(fmt::format("{} slower by over {:g}%",
                                   counted(count(Verdict::slower), "row"),
                                   100 * comparison.tolerance));
  }
  if (comparison.after.program.partial || comparison.after.program.exit_status != 0) {
    const std::optional<std::string>& partial = comparison.after.program.partial;
    return missed_gate(partial ? "the new result is partial: " + *partial
                               : "the new result is of a program that failed");
  }
  if (std::ranges::none_of(comparison.differences,
                           [](const Difference& own) { return own.ratio && own.after; })) {
    return missed_gate("no kernel has a time in both results");
  }
  if (const auto open = std::ranges::count(comparison.differences, true, &Difference::looks_slower);
      open > 0 && !allows_inconclusive) {
    return announced({FailureKind::gate_inconclusive,
                      fmt::format("the gate cannot tell: {} may be slower by over {:g}%; "
                                  "--allow-inconclusive lets that pass",
                                  counted(open, "row"), 100 * comparison.tolerance),
                      kInconclusive});
  }
  for (const Verdict verdict : {Verdict::missing, Verdict::inconclusive}) {
    if (count(verdict) > 0) {
      observer.warning(fmt::format("the gate passes, with {} {}", counted(count(verdict), "row"),
                                   name(verdict)));
    }
  }
  return std::nullopt;
}

}  // namespace

void run_report(const ReportOptions& options, const SharedOptions& shared, const Context& context,
                Answer& answer) {
  const View view = view_of(options.view);
  Result result;
  std::optional<Result> safe;
  const Writers saved = result_writers(
      [&]() -> const Result& { return safe ? *safe : safe.emplace(to_save(result, shared)); },
      options.view.is_verbose);
  // This is how a program opens a stored result whole.
  Writers shown = saved;
  shown["json"] = [&] { return to_json(result); };
  check_outputs(shared, saved, options.results);
  result = failing_as<BadInput>([&] {
    return analysis::load_results(options.results, machine_of(shared, context), context.registry);
  });
  result = viewed(options.rank ? result_of_rank(result, *options.rank) : std::move(result), view);
  std::ranges::for_each(result.warnings, context.observer.warning);
  write_outputs(shared, saved, shown, answer);
}

std::optional<Failure> run_diff(const DiffOptions& options, const SharedOptions& shared,
                                const Context& context, Answer& answer) {
  const double tolerance = options.fail_above ? tolerance_of(*options.fail_above) : kUsualTolerance;
  const View view = view_of({.filter = options.filter});
  const auto load = [&](const std::string& path) {
    return failing_as<BadInput>([&] {
      return to_save(viewed(analysis::load_result(path, context.registry), view), shared);
    });
  };
  Result before = load(options.before);
  const Result after = load(options.after);
  for (Result* device : devices_of(before)) {
    scale_to_steps(*device, after.steps ? after.steps->count : 0);
  }
  const Comparison comparison = compare(before, after, tolerance);
  const Writers writers = comparison_writers(comparison);
  check_outputs(shared, writers, {options.before, options.after});
  write_outputs(shared, writers, writers, answer);
  return options.fail_above ? apply_gate(comparison, options.allows_inconclusive, context.observer)
                            : std::nullopt;
}

void run_import(const ImportOptions& options, const SharedOptions& shared, const Context& context,
                Answer& answer) {
  const View view = view_of(options.view);
  check_destinations(shared.outputs, all_inputs(shared, {options.file}));
  analysis::ImportRequest request{
      .path = options.file,
      .target = options.target.empty() ? context.registry.host().name : options.target,
      .formula_files = shared.formula_files};
  request.defaults.level = parse<Level>(options.level, "level");
  if (!options.dtype.empty()) {
    request.defaults.dtype = parse<DType>(options.dtype, "dtype");
  }
  request.machine = machine_of(shared, context);
  const std::variant<Result, Machine> imported =
      failing_as<BadInput>([&] { return analysis::import_file(request, context); });
  if (const auto* machine = std::get_if<Machine>(&imported)) {
    const Writers writers = machine_writers(*machine, context);
    check_outputs(shared, writers, {options.file});
    write_outputs(shared, writers, writers, answer);
    return;
  }
  const Result chosen = viewed(std::get<Result>(imported), view);
  const Writers shown =
      result_writers([&]() -> const Result& { return chosen; }, options.view.is_verbose);
  check_outputs(shared, shown, {options.file});
  write_outputs(shared,
                result_writers([&]() -> const Result& { return std::get<Result>(imported); }),
                shown, answer);
}

}  // namespace roofline::cli
