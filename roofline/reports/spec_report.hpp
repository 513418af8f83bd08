// The parts of a report that are a kernel spec's own.
#pragma once

#include "roofline/reports/table.hpp"
#include "roofline/result.hpp"

namespace roofline {

std::string spec_heading(const Result& result);

/// A row for each call, marked in order.
Table call_table(const Result& result);

/// Empty unless sizes were swept and timed.
std::string fit_of(const Result& result);

}  // namespace roofline
