// The data of the page's views of a kernel's code.
#pragma once

#include "roofline/reports/documents/page_views.hpp"

namespace roofline {

/// Adds `source` and `loop`, where the kernel has them. Each has a `title`, a `note` and `rows`. A
/// row is its share, that share in words, and its further cells.
void put_code_views(const Kernel& kernel, PageData& data);

}  // namespace roofline
