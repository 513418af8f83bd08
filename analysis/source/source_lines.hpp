// Copies each kernel's lines from its source, so that a report never has to open that.
#pragma once

#include <span>

#include "roofline/model/workload.hpp"

namespace roofline::analysis {

/// Up to a dozen lines of each kernel's own code, without comments and the contents of strings.
/// Its sampled lines get their text too, and their neighbours join them.
void add_source_lines(std::span<Kernel* const> kernels);

/// Up to a dozen lines as they stand, to the end of the statement that starts at its line.
void add_whole_source_lines(std::span<Kernel* const> kernels);

/// Leaves of the lines that it has what `add_source_lines` would have copied.
void strip_source_lines(Kernel& kernel);

}  // namespace roofline::analysis
