// The keys of a result's kernel that describe its code: `lines`, `hot_loop` and `strides`.
#pragma once

#include "roofline/formats/json.hpp"
#include "roofline/model/workload.hpp"

namespace roofline {

void put_code(Json& json, const Kernel& kernel);
void read_code(const Json& json, Kernel& kernel);

}  // namespace roofline
