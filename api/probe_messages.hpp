// Probes and what comes of them, as they pass between processes.
#pragma once

#include "roofline/formats/json.hpp"
#include "roofline/target.hpp"

namespace roofline::api {

Json probes_to_json(std::span<const Probe> probes);
std::vector<Probe> probes_from_json(const Json& json);

/// Turns each call into an event, which `tell` turns into the same call at the other end.
Listener sending_listener(const std::function<void(const Json&)>& send);
void tell(const Listener& listener, const Json& event);

}  // namespace roofline::api
