// The keys of an `Effort`, as presets and the probe child's requests hold them.
#pragma once

#include "roofline/formats/json.hpp"
#include "roofline/target.hpp"

namespace roofline {

Json effort_to_json(const Effort& effort);

/// Absent keys keep their defaults. Unknown keys and values out of range are errors.
Effort effort_from_json(const Json& json);

}  // namespace roofline
