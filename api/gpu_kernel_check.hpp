// The self-check of users' kernels: the rewriter and CUPTI, against the interpreter and `ncu`.
#pragma once

#include "api/gpu_check.hpp"

namespace roofline::api {

/// Adds cross-checks, failures and what it had to skip. `limit` gives the time for the next step.
void check_kernels(const GpuCheckRequest& request, const Installation& installation,
                   const std::function<Seconds()>& limit, GpuFindings& findings);

}  // namespace roofline::api
