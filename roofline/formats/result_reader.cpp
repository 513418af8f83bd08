// Reads the `roofline-result` format.
#include <algorithm>

#include "roofline/formats/code_file.hpp"
#include "roofline/formats/fields.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/operator_file.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/placement/limiter.hpp"

namespace roofline {
namespace {

template <class Key>
std::map<Key, double> amounts_at(const Json& json, const char* key) {
  std::map<Key, double> amounts;
  for (const auto& [word, amount] :
       object_at(json, key).template get_ref<const Json::object_t&>()) {
    if constexpr (Word<Key>) {
      if (word != "footprint" && !amount.is_null()) {
        const std::optional<Key> known = find_word<Key>(word);
        amounts[known ? *known
                      : throw Error(fmt::format("'{}' has an unknown key '{}'", key, word))] =
            convert<double>(amount, key);
      }
    } else {
      amounts[word] = convert<double>(amount, key);
    }
  }
  return amounts;
}

std::map<OpKind, double> counts_at(const Json& json, const char* key) {
  std::map<OpKind, double> counts;
  for_each_entry(json, key, [&](const Json& entry) {
    counts[op_kind_from_json(entry)] += field<double>(entry, "count");
  });
  return counts;
}

bool has(const Json& json, const char* key) {
  const auto found = json.find(key);
  return found != json.end() && !found->is_null();
}

Timing read_timing(const Json& json) {
  Timing time;
  time.is_nominal = has(json, "per_second");
  time.seconds = field_or<double>(json, "seconds", time.is_nominal ? 1 : 0);
  time.seconds_error = field_or<double>(json, "seconds_error");
  time.threads = std::max(1, field_or<int>(json, "threads"));
  time.thread_seconds = field_or<double>(json, "thread_seconds", time.seconds * time.threads);
  time.uncounted_seconds = field_or<double>(json, "uncounted_seconds");
  time.samples = field_or<std::int64_t>(json, "samples");
  time.is_clocked = (has(json, "seconds") || time.is_nominal) && !has(json, "seconds_error");
  time.seconds_error = field_or<double>(json, "clock_error", time.seconds_error);
  time.seconds_by_callee = amounts_at<std::string>(json, "uncounted_seconds_by_symbol");
  time.spread = optional_field<double>(json, "spread");
  time.imbalance = optional_field<double>(json, "imbalance");
  time.overlap = std::min(1.0, field_or<double>(json, "overlap"));
  time.runs = list_at<double>(json, "run_seconds");
  time.origin = field_or<Origin>(object_at(json, "origins"), "seconds", Origin::declared);
  return time;
}

void read_bytes(const Json& json, const Json& origins, Workload& work) {
  const auto written = amounts_at<Level>(json, "bytes_written");
  for (const auto& [level, read] : amounts_at<Level>(json, "bytes_read")) {
    work.bytes[level] = {read, written.contains(level) ? written.at(level) : 0};
  }
  for (const auto& [level, total] : amounts_at<Level>(json, "bytes")) {
    if (!work.declared_bytes.contains(level)) {
      work.bytes.try_emplace(level, Bytes{total, 0});
      Origin& origin = row(level).moves_lines ? work.traffic_origin : work.origin;
      origin = field_or<Origin>(origins, std::string(name(level)).c_str(), origin);
    }
  }
  work.footprint = optional_field<double>(object_at(json, "bytes"), "footprint");
}

Interpreted read_interpreted(const Json& json) {
  Interpreted seen;
  seen.blocks = field<std::int64_t>(json, "blocks");
  seen.blocks_run = field<std::int64_t>(json, "blocks_run");
  seen.count_error = field_or<double>(json, "count_error");
  seen.sectors = field<double>(json, "sectors");
  seen.distinct_sectors = field<double>(json, "distinct_sectors");
  seen.served_share = amounts_at<Level>(json, "served_share");
  seen.updated_bytes = field<double>(json, "updated_bytes");
  seen.stands_for_dram = field<bool>(json, "footprint_is_dram");
  seen.bank_ways = field_or<double>(json, "bank_ways", 1);
  seen.bank_load = field_or<double>(json, "bank_load");
  seen.load_rounds = field_or<double>(json, "load_rounds");
  seen.chain_steps = field_or<double>(json, "chain_steps");
  seen.access_bytes = field_or<double>(json, "access_bytes");
  return seen;
}

Workload read_work(const Json& json) {
  const Json& counts = has(json, "per_second") ? object_at(json, "per_second") : json;
  const Json& declared = object_at(json, "declared");
  const Json& origins = object_at(json, "origins");
  Workload work;
  work.declared_ops = amounts_at<DType>(declared, "ops");
  work.declared_bytes = amounts_at<Level>(declared, "bytes");
  work.declared_unit = optional_field<Unit>(declared, "unit");
  work.declared_threads = optional_field<int>(declared, "threads");
  work.operations = counts_at(counts, "operations");
  work.origin =
      work.declared_ops.empty() ? field_or<Origin>(origins, "ops", work.origin) : work.origin;
  const auto totals = amounts_at<DType>(counts, "ops");
  if (!counts.contains("operations") && !has_declared(work)) {
    // Totals alone do not say which unit did them.
    work.declared_ops = totals;
    work.declared_threads = optional_field<int>(json, "threads");
    work.origin = work.traffic_origin = Origin::declared;
  }
  read_bytes(counts, origins, work);
  if (counts.contains("ops") && counts["ops"].is_null()) {
    const auto unknown = list_at<std::string>(json, "unknown_terms");
    work.unknown_because = field_or<std::string>(
        json, "unknown_because", unknown.empty() ? "its work is unknown" : unknown.front());
  }
  work.source = optional_field<WorkSource>(json, "work_source");
  work.counted_share = optional_field<double>(json, "counted_share");
  work.extrapolation_error = field_or<double>(json, "extrapolation_error", 0);
  work.chained_steps = counts_at(json, "chained_steps");
  work.product_ops = amounts_at<DType>(json, "product_ops");
  if (!json.contains("product_ops") && has(json, "headroom")) {
    work.product_ops[field<DType>(json["headroom"], "dtype")] = total_ops(work);
  }
  work.traffic_error = amounts_at<Level>(json, "bytes_error");
  work.traffic_note = field_or<std::string>(json, "traffic_note");
  work.math_calls = amounts_at<std::string>(json, "math_calls");
  work.uncounted_calls = amounts_at<std::string>(json, "uncounted_calls");
  work.uncounted_instructions = amounts_at<std::string>(json, "uncounted_instructions");
  if (has(json, "interpreted")) {
    work.interpreted = read_interpreted(json["interpreted"]);
  }
  return work;
}

Causes read_causes(const Json& json) {
  Causes causes;
  causes.seconds = amounts_at<Cause>(json, "seconds");
  for (const auto& [key, amount] : kCauseAmounts) {
    causes.*amount = optional_field<double>(json, key);
  }
  causes.chain_step = optional_field<Op>(json, "chain_step");
  causes.chain_is_through_memory = field_or<bool>(json, "chain_is_through_memory");
  causes.chain_is_mixed = field_or<bool>(json, "chain_is_mixed");
  causes.pattern = optional_field<MissPattern>(json, "pattern");
  return causes;
}

/// The file does not say whether other roofs stood in for missing ones, but its terms show it.
Placement placed_as_saved(const Kernel& kernel, const Json& json, Result& result) {
  Placement placement = place(kernel, result.machine, result.roofs);
  const auto saved_missing =
      std::ranges::count_if(list_at<std::string>(json, "unknown_terms"),
                            [](const std::string& term) { return term.ends_with(" roof"); });
  if (result.roofs == Roofs::selected && placement.missing_roofs > saved_missing) {
    result.roofs = Roofs::saved;
    placement = place(kernel, result.machine, result.roofs);
  }
  // A file that was written without its roofs keeps its verdict, as does a sum of operators.
  const bool is_group = kernel.op && kernel.op->is_group;
  if ((!placement.largest || is_group) && has(json, "min_seconds") && has(json, "bound")) {
    const auto bound = field<std::string>(json, "bound");
    placement.largest = {.level = find_word<Level>(bound),
                         .seconds = field<double>(json, "min_seconds"),
                         .is_overhead = bound == "overhead",
                         .is_special = bound == "special"};
    placement.terms = {*placement.largest};
    placement.efficiency = optional_field<double>(json, "efficiency");
    placement.unknown.clear();
    placement.at_least = false;
    if (placement.efficiency && kernel.time.seconds > 0) {
      placement.causes = rank_causes(kernel, placement);
    }
  } else if (is_group) {
    placement.unknown = list_at<std::string>(json, "unknown_terms");
    placement.at_least = true;
  }
  return placement;
}

Program read_program(const Json& json) {
  Program program;
  program.sources = list_at<std::string>(json, "sources");
  program.command = field_or<std::string>(json, "command");
  program.spec = field_or<std::string>(json, "spec");
  program.imported = field_or<std::string>(json, "imported");
  program.cold_caches = field_or<std::string>(json, "caches") == "cold";
  program.device = field_or<std::string>(json, "device");
  // A report that joins the results of specs has their files as its sources, and no spec.
  const bool ran_nowhere = !program.sources.empty() && program.device.empty();
  program.was_timed = has(json, "seconds") || (program.spec.empty() && !ran_nowhere);
  program.compiler = field_or<std::string>(json, "compiler");
  program.flags = list_at<std::string>(json, "flags");
  program.arguments = list_at<std::string>(json, "arguments");
  program.seconds = field_or<double>(json, "seconds");
  program.waiting_seconds = field_or<double>(json, "waiting_seconds");
  program.outside_seconds = field_or<double>(json, "outside_seconds");
  program.seconds_by_callee = amounts_at<std::string>(json, "uncounted_seconds_by_symbol");
  program.traffic_seconds = optional_field<double>(json, "traffic_seconds");
  program.window_seconds = optional_field<double>(json, "window_seconds");
  program.runs = field_or<int>(json, "runs", 1);
  program.run_seconds = list_at<double>(json, "run_seconds");
  program.clock_hz = optional_field<double>(json, "clock_hz");
  program.warm_up_calls = field_or<int>(json, "warmup_calls");
  program.traffic_remedy = field_or<std::string>(json, "traffic_remedy");
  program.exit_status = field_or<int>(json, "exit_status");
  return program;
}

SweepFit read_fit(const Json& json) {
  SweepFit fit{.fixed_seconds = field<double>(json, "fixed_seconds"),
               .points = field<int>(json, "points"),
               .work_is_ops = field<std::string>(json, "work") == "ops",
               .work_per_second = optional_field<double>(json, "work_per_second")};
  for (const auto& size : amounts_at<std::string>(json, "dominates_below")) {
    fit.dominates_below = size;
  }
  return fit;
}

LaunchFacts read_launch(const Json& json) {
  const auto extent = [&](const char* key) {
    constexpr std::int64_t kLongest = std::int64_t{1} << 31;
    const auto lengths = list_at<std::int64_t>(json, key);
    Extent own = {1, 1, 1};
    if (lengths.size() > own.size() || std::ranges::any_of(lengths, [&](std::int64_t length) {
          return length < 1 || length > kLongest;
        })) {
      throw Error(fmt::format("'{}' of a launch must be up to three lengths", key));
    }
    std::ranges::copy(lengths, own.begin());
    return own;
  };
  return {
      {extent("grid"), extent("block"), field_or<std::int64_t>(json, "shared"), extent("cluster")},
      field_or<std::int64_t>(json, "static_shared"),
      optional_field<int>(json, "registers")};
}

Rank read_rank(const Json& json) {
  Rank rank{field<int>(json, "rank"), field_or<std::string>(json, "host"),
            field_or<double>(json, "seconds"), field_or<int>(json, "exit_status"),
            optional_field<std::string>(json, "partial_reason")};
  for_each_entry(json, "kernels",
                 [&](const Json& entry) { rank.kernels.push_back(kernel_from_json(entry)); });
  return rank;
}

}  // namespace

Kernel kernel_from_json(const Json& json) {
  Kernel kernel;
  kernel.name = field<std::string>(json, "name");
  kernel.file = field_or<std::string>(json, "file");
  kernel.line = field_or<int>(json, "line");
  kernel.is_loop = field_or<std::string>(json, "kind", kernel.line > 0 ? "loop" : "") == "loop";
  kernel.cut_short = field_or<bool>(json, "cut_short");
  kernel.work = read_work(json);
  kernel.time = read_timing(json);
  kernel.causes = read_causes(object_at(json, "causes"));
  kernel.calls = optional_field<double>(json, "calls");
  kernel.trips = optional_field<double>(json, "trips");
  for (const auto& size : object_at(json, "sizes").items()) {
    kernel.sizes.emplace_back(size.key(), convert<std::int64_t>(size.value(), "sizes"));
  }
  kernel.fixed_seconds = optional_field<double>(object_at(json, "terms"), "overhead");
  kernel.dispatch_seconds = optional_field<double>(json, "dispatch_seconds");
  if (has(json, "launch")) {
    kernel.launch = read_launch(object_at(json, "launch"));
  }
  kernel.interchange_helps = optional_field<bool>(json, "interchange_helps");
  kernel.shared_with_next = optional_field<double>(json, "shared_with_next");
  kernel.remarks = list_at<std::string>(json, "remarks");
  kernel.source = list_at<std::string>(json, "source");
  read_code(json, kernel);
  if (field_or<std::string>(json, "kind") == "operator") {
    kernel.op = operator_from_json(json);
    if (kernel.work.source != WorkSource::ptx) {
      kernel.work.origin = kernel.work.traffic_origin = Origin::declared;
    }
  }
  return kernel;
}

namespace {

Result read_device(const Json& json, const std::vector<std::string>& gpu_targets) {
  if (!has(json, "kernels")) {
    throw Error("'kernels' is missing");
  }
  Result result;
  result.program = read_program(object_at(json, "program"));
  result.program.partial = optional_field<std::string>(json, "partial_reason");
  result.roofs = field_or<bool>(json, "projected") ? Roofs::foreign : Roofs::selected;
  result.warnings = list_at<std::string>(json, "warnings");
  if (!object_at(json, "machine").empty()) {
    try {
      result.machine = machine_from_json(json["machine"], gpu_targets);
    } catch (const Error& error) {
      throw Error(fmt::format("its machine: {}", error.what()));
    }
  }
  if (!has(json, "program") && result.roofs != Roofs::foreign) {
    result.program.device = result.machine.device.name;
  }
  result.kernels.reserve(json["kernels"].size());
  for_each_entry(json, "kernels", [&](const Json& entry) {
    Kernel kernel = kernel_from_json(entry);
    Placement placement = placed_as_saved(kernel, entry, result);
    result.kernels.push_back({std::move(kernel), std::move(placement)});
    if (field_or<std::string>(entry, "kind") == "file") {
      result.grouping = Grouping::file;
    }
  });
  for_each_entry(json, "regions", [&](const Json& entry) {
    Region region;
    region.whole = kernel_from_json(entry);
    region.path = list_at<std::string>(entry, "path");
    region.path = region.path.empty() ? std::vector{region.whole.name} : region.path;
    region.whole.name = fmt::format("{}", fmt::join(region.path, "/"));
    region.marker_seconds = field_or<double>(entry, "marker_seconds");
    Placement placement = placed_as_saved(region.whole, entry, result);
    result.regions.push_back({std::move(region), std::move(placement)});
  });
  for_each_entry(json, "call_tree", [&](const Json& entry) {
    const int deepest = result.call_tree.empty() ? 0 : result.call_tree.back().depth + 1;
    const int depth = field<int>(entry, "depth");
    if (depth < 0 || depth > deepest) {
      throw Error(fmt::format("a call at depth {} has no caller", depth));
    }
    result.call_tree.push_back({depth, field<std::string>(entry, "name"),
                                field_or<bool>(entry, "is_kernel"), field<double>(entry, "seconds"),
                                field_or<double>(entry, "ops"),
                                field_or<double>(entry, "l1_bytes")});
  });
  for_each_entry(json, "ranks",
                 [&](const Json& entry) { result.ranks.push_back(read_rank(entry)); });
  result.activity = activity_from_json(json);
  if (has(json, "steps")) {
    result.steps = steps_from_json(json);
    result.program.was_timed = result.steps->seconds > 0;
    if (std::ranges::any_of(result.kernels, [](const PlacedKernel& own) {
          return own.kernel.op && own.kernel.op->is_group;
        })) {
      result.grouping = Grouping::op;
    }
  }
  if (has(json, "fit")) {
    result.fit = read_fit(json["fit"]);
  }
  if (const auto left_out = field_or<std::size_t>(json, "kernels_left_out"); left_out > 0) {
    result.kernels_left_out = left_out;
  }
  return result;
}

}  // namespace

Result result_from_json(const Json& json, const std::vector<std::string>& gpu_targets) {
  require_format(json, kResultFormat, kResultVersion);
  Result result = read_device(json, gpu_targets);
  for_each_entry(json, "other_devices", [&](const Json& entry) {
    result.other_devices.push_back(read_device(entry, gpu_targets));
  });
  return result;
}

}  // namespace roofline
