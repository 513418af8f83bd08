// The table of the regions that a program marks.
#pragma once

#include "roofline/reports/kernel_notes.hpp"
#include "roofline/reports/table.hpp"
#include "roofline/result.hpp"

namespace roofline {

/// After an empty line, if there are any.
std::string report_regions(const Result& result, const Terminal& terminal);

/// Adds the notes on its rows.
Table region_table(const Result& result, Notes& notes);

}  // namespace roofline
