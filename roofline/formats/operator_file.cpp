// Writes and reads the keys of a result that describe operators and steps.
#include "roofline/formats/operator_file.hpp"

#include "roofline/formats/fields.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/placement/step_figures.hpp"

namespace roofline {
namespace {

Json usage_to_json(const Usage& usage, Json json = Json::object()) {
  json["calls"] = usage.calls;
  json["seconds"] = usage.seconds;
  return json;
}

Usage usage_from_json(const Json& json) {
  return {field<double>(json, "calls"), field<double>(json, "seconds")};
}

Json usages_to_json(const std::map<std::string, Usage>& usages) {
  return mapped(usages, [](const auto& entry) {
    return usage_to_json(entry.second, {{"name", entry.first}});
  });
}

std::map<std::string, Usage> usages_at(const Json& json, const char* key) {
  std::map<std::string, Usage> usages;
  for_each_entry(json, key, [&](const Json& entry) {
    usages[field<std::string>(entry, "name")] = usage_from_json(entry);
  });
  return usages;
}

Json code_to_json(const CodeInside& code) {
  return {{"parts", mapped(code.shares,
                           [](const auto& entry) {
                             return Json{{"name", entry.first}, {"share", entry.second}};
                           })},
          {"ops_per_call", or_null(code.ops_per_call)},
          {"ops_error", code.ops_per_call ? Json(code.ops_error) : Json()}};
}

CodeInside code_from_json(const Json& json) {
  CodeInside code{.ops_per_call = optional_field<double>(json, "ops_per_call"),
                  .ops_error = field_or<double>(json, "ops_error")};
  for_each_entry(json, "parts", [&](const Json& entry) {
    code.shares[field<std::string>(entry, "name")] = field<double>(entry, "share");
  });
  return code;
}

Json transfers_to_json(const Steps& steps, bool are_collectives) {
  Json list = Json::array();
  for (const auto& [name, is_collective, usage, bytes] : steps.transfers) {
    if (is_collective == are_collectives) {
      list.push_back(usage_to_json(usage, {{"name", name}}));
      list.back()["bytes"] = or_null(bytes);
      list.back()["bytes_per_second"] =
          bytes && usage.seconds > 0 ? Json(*bytes / usage.seconds) : Json();
    }
  }
  return list;
}

Json burst_to_json(const Burst& burst) {
  return {{"start", burst.start},
          {"seconds", burst.seconds},
          {"idle_seconds", burst.idle_seconds},
          {"launches", burst.launches},
          {"longest", burst.longest},
          {"gap_seconds", burst.gap_seconds},
          {"waited_for", burst.waited_for}};
}

Burst burst_from_json(const Json& json) {
  return {field<double>(json, "start"),          field<double>(json, "seconds"),
          field<double>(json, "idle_seconds"),   field<int>(json, "launches"),
          field<std::string>(json, "longest"),   field<double>(json, "gap_seconds"),
          field<std::string>(json, "waited_for")};
}

void put_timeline(Json& json, const Timeline& timeline) {
  json["timeline"] = mapped(timeline.bursts, burst_to_json);
  json["timeline_of"] = {{"steps", timeline.steps}, {"found_by", name(timeline.source)}};
  if (timeline.source == StepSource::range) {
    json["timeline_of"]["range"] = timeline.range;
  }
}

Timeline timeline_from_json(const Json& json) {
  Timeline timeline;
  for_each_entry(json, "timeline",
                 [&](const Json& entry) { timeline.bursts.push_back(burst_from_json(entry)); });
  if (json.contains("timeline_of")) {
    const Json& subject = object_at(json, "timeline_of");
    timeline.steps = field<int>(subject, "steps");
    timeline.source = field<StepSource>(subject, "found_by");
    timeline.range = field_or<std::string>(subject, "range");
  }
  return timeline;
}

Json coverage_to_json(const Totals& totals) {
  Json json = {{"placed", totals.placed_seconds / totals.seconds},
               {"explained", totals.explained_seconds / totals.seconds},
               {"rest", Json::object()}};
  for (const auto& [reason, seconds] : totals.unplaced_seconds) {
    json["rest"][reason] = seconds / totals.seconds;
  }
  return json;
}

}  // namespace

void put_operator(Json& kernel, const OperatorFacts& facts) {
  kernel["shapes"] = mapped(facts.tensors, &TensorShape::dims);
  kernel["operator"] = {{"family", name(facts.family)},
                        {"dtypes", mapped(facts.tensors, &TensorShape::dtype)},
                        {"variant", facts.variant},
                        {"call_footprint", facts.footprint},
                        {"group", facts.is_group},
                        {"modules", usages_to_json(facts.modules)},
                        {"scopes", usages_to_json(facts.scopes)},
                        {"kernels", usages_to_json(facts.kernels)},
                        {"code", facts.code ? code_to_json(*facts.code) : Json()},
                        {"aligned_sizes", facts.aligned_sizes},
                        {"wave_fill", or_null(facts.wave_fill)},
                        {"gap_seconds", facts.gap_seconds},
                        {"own_min_seconds", or_null(facts.own_least_seconds)},
                        {"chains", mapped(facts.chains, [](const Chain& chain) {
                           return usage_to_json(chain.usage, {{"operators", chain.operators},
                                                              {"attention", chain.is_attention},
                                                              {"gap_seconds", chain.gap_seconds},
                                                              {"bytes", chain.bytes},
                                                              {"fused_bytes", chain.fused_bytes},
                                                              {"product_ops", chain.product_ops},
                                                              {"dtype", name(chain.dtype)}});
                         })}};
}

OperatorFacts operator_from_json(const Json& kernel) {
  const Json& json = object_at(kernel, "operator");
  OperatorFacts facts;
  facts.family = field_or<Family>(json, "family", Family::unknown);
  const auto dtypes = list_at<std::string>(json, "dtypes");
  for_each_entry(kernel, "shapes", [&](const Json& dims) {
    const std::size_t index = facts.tensors.size();
    facts.tensors.push_back({index < dtypes.size() ? dtypes[index] : "",
                             list_at<std::int64_t>(Json{{"shapes", dims}}, "shapes")});
  });
  facts.variant = field_or<std::string>(json, "variant");
  facts.footprint = field_or<double>(json, "call_footprint");
  facts.is_group = field_or<bool>(json, "group");
  facts.modules = usages_at(json, "modules");
  facts.scopes = usages_at(json, "scopes");
  facts.kernels = usages_at(json, "kernels");
  if (json.contains("code") && !json.at("code").is_null()) {
    facts.code = code_from_json(object_at(json, "code"));
  }
  facts.aligned_sizes = list_at<std::int64_t>(json, "aligned_sizes");
  facts.wave_fill = optional_field<double>(json, "wave_fill");
  facts.gap_seconds = field_or<double>(json, "gap_seconds");
  facts.own_least_seconds = optional_field<double>(json, "own_min_seconds");
  for_each_entry(json, "chains", [&](const Json& entry) {
    Chain& chain = facts.chains.emplace_back();
    chain.usage = usage_from_json(entry);
    chain.operators = list_at<std::string>(entry, "operators");
    chain.is_attention = field<bool>(entry, "attention");
    chain.gap_seconds = field<double>(entry, "gap_seconds");
    chain.bytes = field<double>(entry, "bytes");
    chain.fused_bytes = field<double>(entry, "fused_bytes");
    chain.product_ops = field<double>(entry, "product_ops");
    chain.dtype = field<DType>(entry, "dtype");
  });
  return facts;
}

void put_totals(Json& device, const Result& result) {
  const std::optional<Totals> totals = totals_of(result);
  device["coverage"] = totals && totals->seconds > 0 ? coverage_to_json(*totals) : Json();
  if (const std::optional<GpuActivity>& activity = result.activity) {
    device["idle_seconds"] = activity->idle_seconds;
    device["activity"] = {{"active_span_seconds", activity->active_span_seconds}};
    put_timeline(device["activity"], activity->timeline);
  }
  if (!result.steps) {
    return;
  }
  const Steps& steps = *result.steps;
  const StepFigures figures = step_figures(result);
  device["idle_seconds"] = or_null(steps.idle_seconds);
  device["step"] = {
      {"seconds", or_null(figures.seconds)},
      {"min_seconds", or_null(figures.least_seconds)},
      {"tensor_roof_share", or_null(figures.tensor_roof_share)},
      {"projected_seconds", or_null(figures.projected_seconds)},
  };
  device["steps"] = {{"count", steps.count},
                     {"seconds", steps.seconds},
                     {"run_seconds", steps.runs},
                     {"busy_seconds", steps.busy_seconds},
                     {"active_span_seconds", or_null(steps.active_span_seconds)},
                     {"launches", steps.launches},
                     {"devices", steps.devices},
                     {"idle_by_host_call", steps.idle_by_host_call},
                     {"host_waits", mapped(steps.host_waits, [](const auto& entry) {
                        return usage_to_json(
                            entry.second.usage,
                            {{"name", entry.first}, {"idle_seconds", entry.second.idle_seconds}});
                      })}};
  put_timeline(device["steps"], steps.timeline);
  device["collectives"] = transfers_to_json(steps, /*are_collectives=*/true);
  device["transfers"] = transfers_to_json(steps, /*are_collectives=*/false);
}

Steps steps_from_json(const Json& device) {
  const Json& json = object_at(device, "steps");
  Steps steps;
  steps.count = field<int>(json, "count");
  steps.seconds = field<double>(json, "seconds");
  steps.runs = list_at<double>(json, "run_seconds");
  steps.busy_seconds = field<double>(json, "busy_seconds");
  steps.launches = field<double>(json, "launches");
  steps.devices = positive_field<int>(json, "devices");
  steps.active_span_seconds = optional_field<double>(json, "active_span_seconds");
  steps.idle_seconds = optional_field<double>(device, "idle_seconds");
  for (const auto& entry : object_at(json, "idle_by_host_call").items()) {
    steps.idle_by_host_call[entry.key()] = convert<double>(entry.value(), "idle_by_host_call");
  }
  for_each_entry(json, "host_waits", [&](const Json& entry) {
    steps.host_waits[field<std::string>(entry, "name")] = {usage_from_json(entry),
                                                           field<double>(entry, "idle_seconds")};
  });
  steps.timeline = timeline_from_json(json);
  for (const bool is_collective : {true, false}) {
    for_each_entry(device, is_collective ? "collectives" : "transfers", [&](const Json& entry) {
      Transfer& transfer =
          steps.transfers.emplace_back(Transfer{field<std::string>(entry, "name"), is_collective});
      transfer.usage = usage_from_json(entry);
      transfer.bytes = optional_field<double>(entry, "bytes");
    });
  }
  return steps;
}

std::optional<GpuActivity> activity_from_json(const Json& device) {
  if (!device.contains("activity")) {
    return std::nullopt;
  }
  const Json& json = object_at(device, "activity");
  return GpuActivity{field<double>(json, "active_span_seconds"),
                     field<double>(device, "idle_seconds"), timeline_from_json(json)};
}

}  // namespace roofline
