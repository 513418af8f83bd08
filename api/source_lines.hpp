// Copies each kernel's lines from its source, so that a report never has to open that.
#pragma once

#include <span>

#include "roofline/workload.hpp"

namespace roofline::api {

/// Up to the end of the statement that starts at its line, or a dozen lines.
void add_source_lines(std::span<Kernel> kernels);

}  // namespace roofline::api
