// Writes the `roofline-result` format.
#include "roofline/formats/result_file.hpp"

#include "roofline/advice/model_advice.hpp"
#include "roofline/formats/code_file.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/operator_file.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/model/origins.hpp"
#include "roofline/placement/code_sums.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/placement/ranks.hpp"

namespace roofline {
namespace {

void put_timing(Json& json, const Timing& time) {
  const auto if_sampled = [&](double value) {
    return time.samples > 0 || time.is_clocked ? Json(value) : Json();
  };
  json["threads"] = time.threads;
  json["seconds"] = if_sampled(time.seconds);
  json["seconds_error"] = time.is_clocked ? Json() : if_sampled(time.seconds_error);
  json["clock_error"] =
      time.is_clocked && time.seconds_error > 0 ? Json(time.seconds_error) : Json();
  json["run_seconds"] = time.runs;
  json["spread"] = or_null(time.spread);
  json["imbalance"] = or_null(time.imbalance);
  if (time.overlap > 0) {
    json["overlap"] = time.overlap;
  }
  json["thread_seconds"] = if_sampled(time.thread_seconds);
  json["uncounted_seconds"] = if_sampled(time.uncounted_seconds);
  json["uncounted_seconds_by_symbol"] = time.seconds_by_callee;
  json["samples"] = time.samples;
  json["too_short"] = too_short(time);
}

Json counts_to_json(const std::map<OpKind, double>& counts) {
  Json list = Json::array();
  for (const auto& [kind, count] : counts) {
    list.push_back(op_kind_to_json(kind));
    list.back()["count"] = count;
  }
  return list;
}

void put_work(Json& json, const Kernel& kernel) {
  const Workload& work = kernel.work;
  json["ops"] = Json::object();
  for (const auto& [dtype, count] : ops_by_dtype(work)) {
    json["ops"][name(dtype)] = count;
  }
  json["operations"] = counts_to_json(work.operations);
  json["chained_steps"] = counts_to_json(work.chained_steps);
  json["product_ops"] = Json::object();
  for (const auto& [dtype, count] : work.product_ops) {
    json["product_ops"][name(dtype)] = count;
  }
  json["bytes"] = json["bytes_read"] = json["bytes_written"] = Json::object();
  json["origins"] = origins_to_json(kernel);
  for (const auto& [level, bytes] : work.bytes) {
    json["bytes"][name(level)] = bytes.total();
    json["bytes_read"][name(level)] = bytes.read;
    json["bytes_written"][name(level)] = bytes.written;
  }
  if (work.source) {
    json["work_source"] = name(*work.source);
  }
  json["bytes_error"] = Json::object();
  for (const auto& [level, error] : work.traffic_error) {
    json["bytes_error"][name(level)] = error;
  }
  json["traffic_note"] = work.traffic_note.empty() ? Json() : Json(work.traffic_note.worded());
  for (const auto& [dtype, count] : work.declared_ops) {
    json["declared"]["ops"][name(dtype)] = count;
  }
  for (const auto& [level, bytes] : work.declared_bytes) {
    json["declared"]["bytes"][name(level)] = bytes;
    json["bytes"][name(level)] = bytes_by_level(work).at(level);
  }
  if (work.declared_unit) {
    json["declared"]["unit"] = name(*work.declared_unit);
  }
  if (work.declared_threads) {
    json["declared"]["threads"] = *work.declared_threads;
  }
  if (work.footprint) {
    json["bytes"]["footprint"] = *work.footprint;
  }
  if (const std::optional<Interpreted>& seen = work.interpreted) {
    json["interpreted"] = {{"blocks", seen->blocks},
                           {"blocks_run", seen->blocks_run},
                           {"count_error", seen->count_error},
                           {"sectors", seen->sectors},
                           {"distinct_sectors", seen->distinct_sectors},
                           {"updated_bytes", seen->updated_bytes},
                           {"footprint_is_dram", seen->stands_for_dram},
                           {"bank_ways", seen->bank_ways},
                           {"bank_load", seen->bank_load},
                           {"load_rounds", seen->load_rounds},
                           {"chain_steps", seen->chain_steps},
                           {"access_bytes", seen->access_bytes}};
    for (const auto& [level, share] : seen->served_share) {
      json["interpreted"]["served_share"][name(level)] = share;
    }
  }
  if (work.counted_share) {
    json["counted_share"] = *work.counted_share;
  }
  if (work.extrapolation_error > 0) {
    json["extrapolation_error"] = work.extrapolation_error;
  }
  json["incomplete"] = !work.uncounted_instructions.empty() || !work.unknown_because.empty();
  if (!work.unknown_because.empty()) {
    json["ops"] = json["operations"] = nullptr;
    json["unknown_because"] = work.unknown_because;
  }
  json["math_calls"] = work.math_calls;
  json["uncounted_calls"] = work.uncounted_calls;
  json["uncounted_instructions"] = work.uncounted_instructions;
}

void put_placement(Json& json, const Placement& placement) {
  json["ops_per_second"] = or_null(placement.ops_per_second);
  json["intensity"] = or_null(placement.intensity);
  json["intensity_level"] =
      placement.intensity_level ? Json(name(*placement.intensity_level)) : Json();
  json["terms"] = Json::object();
  for (const Term& term : placement.terms) {
    json["terms"][name(term)] = term.seconds;
  }
  json["unknown_terms"] = placement.unknown;
  json["min_seconds"] = placement.largest ? Json(placement.largest->seconds) : Json();
  const std::optional<Term> limit = bound(placement);
  json["bound"] = limit ? Json(name(*limit)) : Json();
  json["efficiency"] = or_null(placement.efficiency);
  json["at_least"] = placement.at_least;
  json["explained"] = or_null(explained(placement));
  json["above_roof"] = or_null(placement.above_roof);
  json["own_roof"] = placement.own_roof ? figure_to_json(*placement.own_roof) : Json();
  json["lower_ceiling"] =
      placement.lower_ceiling ? figure_to_json(*placement.lower_ceiling) : Json();
  json["headroom"] = placement.headroom ? figure_to_json(*placement.headroom) : Json();
}

Json causes_to_json(const Causes& causes) {
  Json json = {{"seconds", Json::object()}};
  for (const auto& [cause, seconds] : causes.seconds) {
    json["seconds"][name(cause)] = seconds;
  }
  for (const auto& [key, amount] : kCauseAmounts) {
    if (const std::optional<double>& known = causes.*amount) {
      json[key] = *known;
    }
  }
  if (causes.chain_step) {
    json["chain_step"] = name(*causes.chain_step);
  }
  if (causes.chain_is_through_memory) {
    json["chain_is_through_memory"] = true;
  }
  if (causes.chain_is_mixed) {
    json["chain_is_mixed"] = true;
  }
  if (causes.pattern) {
    json["pattern"] = name(*causes.pattern);
  }
  return json;
}

void put_limiter(Json& json, const Kernel& kernel, const Placement& placement) {
  json["limiter"] = nullptr;
  if (const std::optional<CauseTime> largest = limiter(placement)) {
    json["limiter"] = {{"cause", name(largest->cause)},
                       {"seconds", kernel.time.is_nominal ? Json() : Json(largest->seconds)},
                       {"share", largest->share}};
  }
  if (!placement.expected.empty()) {
    json["expected"] = {{"cause", name(placement.expected.front().cause)},
                        {"seconds", placement.expected.front().seconds}};
    for (const CauseTime& own : placement.expected) {
      json["expected"]["seconds_by_cause"][name(own.cause)] = own.seconds;
    }
  }
  json["causes"] = causes_to_json(kernel.causes);
}

Json advice_to_json(const std::vector<AdviceStep>& steps, bool has_seconds) {
  Json list = Json::array();
  for (const AdviceStep& step : steps) {
    list.push_back(
        {{"change", name(step.change)},
         {"evidence", step.evidence},
         {"expected_gain", or_null(step.expected_gain)},
         {"max_gain", or_null(step.gain)},
         {"max_saved_seconds", step.gain && has_seconds ? Json(step.saved_seconds) : Json()}});
  }
  return list;
}

/// An object with room for its keys. Growing would copy all that it holds.
Json roomy_object() {
  constexpr std::size_t kMostKeys = 76;
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(kMostKeys);
  return json;
}

Json kernel_to_json(const PlacedKernel& placed, const Result& result) {
  const auto& [kernel, placement] = placed;
  Json json = roomy_object();
  json["name"] = kernel.name;
  json["file"] = kernel.file.empty() ? Json() : Json(kernel.file);
  json["line"] = kernel.line > 0 ? Json(kernel.line) : Json();
  json["kind"] = kernel.is_loop ? "loop" : result.grouping == Grouping::file ? "file" : "function";
  if (kernel.op) {
    json["kind"] = "operator";
    put_operator(json, *kernel.op);
    json["lost_seconds"] = placement.efficiency ? Json(lost_seconds(kernel, placement)) : Json();
  }
  json["calls"] = or_null(kernel.calls);
  json["trips"] = or_null(kernel.trips);
  json["cut_short"] = kernel.cut_short;
  for (const auto& [size, value] : kernel.sizes) {
    json["sizes"][size] = value;
  }
  put_timing(json, kernel.time);
  json["too_short"] = result.program.was_timed && too_short(kernel.time);
  json["dispatch_seconds"] = or_null(kernel.dispatch_seconds);
  if (const std::optional<LaunchFacts>& launch = kernel.launch) {
    json["launch"] = {{"grid", launch->shape.grid},
                      {"block", launch->shape.block},
                      {"cluster", launch->shape.cluster},
                      {"shared", launch->shape.shared_bytes},
                      {"static_shared", launch->static_shared_bytes},
                      {"registers", or_null(launch->registers)}};
  }
  put_work(json, kernel);
  put_placement(json, placement);
  put_limiter(json, kernel, placement);
  json["assumed"] = !kernel.op && is_assumed(kernel.work);
  json["remarks"] = kernel.remarks;
  json["interchange_helps"] = or_null(kernel.interchange_helps);
  json["shared_with_next"] = or_null(kernel.shared_with_next);
  json["source"] = kernel.source;
  put_code(json, kernel);
  if (kernel.time.is_nominal) {
    Json rates;
    for (const char* key : {"ops", "operations", "bytes", "bytes_read", "bytes_written", "terms"}) {
      rates[key] = std::exchange(json[key], nullptr);
    }
    json["per_second"] = std::move(rates);
    for (const char* key : {"seconds", "thread_seconds", "uncounted_seconds", "min_seconds"}) {
      json[key] = nullptr;
    }
  }
  return json;
}

Json fit_to_json(const SweepFit& fit) {
  Json json = {{"fixed_seconds", fit.fixed_seconds},
               {"points", fit.points},
               {"work", fit.work_is_ops ? "ops" : "bytes"},
               {"work_per_second", or_null(fit.work_per_second)},
               {"dominates_below", nullptr}};
  if (const auto& size = fit.dominates_below) {
    json["dominates_below"][size->first] = size->second;
  }
  return json;
}

Json program_to_json(const Program& program) {
  return {{"sources", program.sources},
          {"command", program.command.empty() ? Json() : Json(program.command)},
          {"spec", program.spec.empty() ? Json() : Json(program.spec)},
          {"imported", program.imported.empty() ? Json() : Json(program.imported)},
          {"caches", program.spec.empty() ? Json() : Json(program.cold_caches ? "cold" : "warm")},
          {"device", program.device.empty() ? Json() : Json(program.device)},
          {"compiler", program.compiler.empty() ? Json() : Json(program.compiler)},
          {"flags", program.flags},
          {"arguments", program.arguments},
          {"seconds", program.was_timed && program.seconds > 0 ? Json(program.seconds) : Json()},
          {"waiting_seconds", program.waiting_seconds},
          {"outside_seconds", program.outside_seconds},
          {"uncounted_seconds_by_symbol", program.seconds_by_callee},
          {"traffic_seconds", or_null(program.traffic_seconds)},
          {"window_seconds", or_null(program.window_seconds)},
          {"runs", program.runs},
          {"run_seconds", program.run_seconds},
          {"clock_hz", or_null(program.clock_hz)},
          {"traffic_remedy", program.traffic_remedy},
          {"warmup_calls", program.warm_up_calls},
          {"exit_status", program.exit_status}};
}

Json region_to_json(const Region& region, const Placement& placement) {
  const Kernel& whole = region.whole;
  Json json = {{"name", region.path.back()},
               {"path", region.path},
               {"calls", or_null(whole.calls)},
               {"seconds_per_call", or_null(seconds_per_call(region))},
               {"marker_seconds", region.marker_seconds}};
  put_timing(json, whole.time);
  json.erase("uncounted_seconds_by_symbol");
  put_work(json, whole);
  put_placement(json, placement);
  put_limiter(json, whole, placement);
  json["assumed"] = is_assumed(whole.work);
  return json;
}

Json ranks_to_json(const Result& job) {
  Json list = Json::array();
  const std::vector<Result> results = results_of_ranks(job);
  for (const Rank& rank : job.ranks) {
    const Result& own = results[list.size()];
    Json kernels = Json::array();
    for (PlacedKernel placed : own.kernels) {
      // The ranks run the same code, so the job's kernel lists it once for all.
      drop_listing(placed.kernel);
      kernels.push_back(kernel_to_json(placed, own));
    }
    list.push_back({{"rank", rank.number},
                    {"host", rank.host},
                    {"seconds", rank.seconds},
                    {"exit_status", rank.exit_status},
                    {"partial_reason", or_null(rank.partial)},
                    {"kernels", std::move(kernels)}});
  }
  return list;
}

void put_device(Json& json, const Result& result) {
  json["projected"] = result.roofs == Roofs::foreign;
  json["program"] = program_to_json(result.program);
  json["machine"] = machine_to_json(result.machine);
  put_totals(json, result);
  const Advice advice = advise(result);
  if (result.steps) {
    json["step"]["advice"] = advice_to_json(
        mapped(advise_model(result, advice), &ModelAdvice::step), /*has_seconds=*/true);
  }
  Json& kernels = json["kernels"] = Json::array();
  for (std::size_t i = 0; i < result.kernels.size(); ++i) {
    kernels.push_back(kernel_to_json(result.kernels[i], result));
    kernels.back()["advice"] = advice_to_json(advice[i], !result.kernels[i].kernel.time.is_nominal);
  }
  json["kernels_left_out"] = result.kernels_left_out.value_or(0);
  json["fit"] = result.fit ? fit_to_json(*result.fit) : Json();
  json["regions"] = Json::array();
  for (const auto& [region, placement] : result.regions) {
    json["regions"].push_back(region_to_json(region, placement));
  }
  for (const CallNode& node : result.call_tree) {
    json["call_tree"].push_back({{"depth", node.depth},
                                 {"name", node.name},
                                 {"is_kernel", node.is_kernel},
                                 {"seconds", node.seconds},
                                 {"ops", node.ops},
                                 {"l1_bytes", node.requested_bytes}});
  }
  if (!result.ranks.empty()) {
    json["ranks"] = ranks_to_json(result);
  }
}

}  // namespace

Json origins_to_json(const Kernel& kernel) {
  const Origins origins = origins_of(kernel);
  Json json = {{"ops", origins.ops ? Json(name(*origins.ops)) : Json()},
               {"seconds", name(origins.seconds)}};
  for (const auto& [level, origin] : origins.bytes) {
    json[name(level)] = name(origin);
  }
  if (origins.footprint) {
    json["footprint"] = name(*origins.footprint);
  }
  return json;
}

Json kernel_to_json(const Kernel& kernel) {
  return kernel_to_json({kernel, {}}, {});
}

Json result_to_json(const Result& result) {
  Json json = roomy_object();
  json.update({{"format", kResultFormat},
               {"version", kResultVersion},
               {"partial", result.program.partial.has_value()},
               {"partial_reason", or_null(result.program.partial)},
               {"projected", result.roofs == Roofs::foreign},
               {"warnings", result.warnings}});
  put_device(json, result);
  for (const Result& other : result.other_devices) {
    json["other_devices"].push_back(roomy_object());
    put_device(json["other_devices"].back(), other);
  }
  return json;
}

std::string write_result(const Result& result) {
  return to_text(result_to_json(result));
}

}  // namespace roofline
