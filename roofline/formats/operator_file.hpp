// The keys of a result that describe operators and steps.
#pragma once

#include "roofline/formats/json.hpp"
#include "roofline/placement/result.hpp"

namespace roofline {

/// `shapes` and `operator`, in a kernel's entry.
void put_operator(Json& kernel, const OperatorFacts& facts);
OperatorFacts operator_from_json(const Json& kernel);

/// `coverage`, a GPU's `idle_seconds` and `activity`, and a model's `step` and its kin, in a
/// device's entry.
void put_totals(Json& device, const Result& result);
Steps steps_from_json(const Json& device);
std::optional<GpuActivity> activity_from_json(const Json& device);

}  // namespace roofline
