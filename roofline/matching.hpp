// Pairs the kernels of two results, though their lines have moved.
#pragma once

#include <span>
#include <utility>

#include "roofline/result.hpp"

namespace roofline {

/// Each kernel is in one pair. One that has no partner is paired with null.
std::vector<std::pair<const Kernel*, const Kernel*>> match_kernels(
    std::span<const Kernel* const> before, std::span<const Kernel* const> after);

}  // namespace roofline
