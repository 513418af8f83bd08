// The `roofline-result` format.
#pragma once

#include <string>

#include "roofline/formats/json.hpp"
#include "roofline/placement/result.hpp"

namespace roofline {

inline constexpr std::string_view kResultFormat = "roofline-result";
inline constexpr int kResultVersion = 1;

/// The keys of a kernel's `causes` that are plain numbers.
inline constexpr auto kCauseAmounts =
    std::to_array<std::pair<const char*, std::optional<double> Causes::*>>({
        {"instructions", &Causes::instructions},
        {"huge_page_seconds", &Causes::huge_page_seconds},
        {"in_order_seconds", &Causes::in_order_seconds},
        {"page_faults", &Causes::page_faults},
        {"missed_branches", &Causes::missed_branches},
        {"resident_bytes", &Causes::resident_bytes},
    });

Json result_to_json(const Result& result);
std::string write_result(const Result& result);

/// Its kernels are placed again, on its own machine. Throws an Error that names the field at fault.
/// `gpu_targets` is as for `machine_from_json`.
Result result_from_json(const Json& json, const std::vector<std::string>& gpu_targets = {});

/// A kernel's `origins`.
Json origins_to_json(const Kernel& kernel);

/// One entry of its kernels, with no placement.
Json kernel_to_json(const Kernel& kernel);
Kernel kernel_from_json(const Json& json);

}  // namespace roofline
