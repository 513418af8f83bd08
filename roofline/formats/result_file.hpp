// The `roofline-result` format.
#pragma once

#include <string>

#include "roofline/result.hpp"

namespace roofline {

std::string write_result(const Result& result);

}  // namespace roofline
