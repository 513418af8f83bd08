// Probes and what comes of them, as they pass between processes.
#include "api/probe_messages.hpp"

#include "roofline/formats/machine_file.hpp"

namespace roofline::api {

Json probes_to_json(std::span<const Probe> probes) {
  Json json = Json::array();
  for (const Probe& probe : probes) {
    json.push_back({{"shape", figure_to_json(probe.shape)}, {"may_be_roof", probe.may_be_roof}});
  }
  return json;
}

std::vector<Probe> probes_from_json(const Json& json) {
  std::vector<Probe> probes;
  for (const Json& probe : json) {
    probes.push_back({figure_from_json(probe.at("shape")), probe.at("may_be_roof")});
  }
  return probes;
}

Listener sending_listener(const std::function<void(const Json&)>& send) {
  const auto send_outcome = [send](const Outcome& outcome) {
    Json event = {{"id", outcome.id}, {"failure", outcome.failure}};
    if (outcome.figure) {
      event["figure"] = figure_to_json(*outcome.figure);
    }
    send(event);
  };
  return {send_outcome, [send](double share) { send({{"progress", share}}); }};
}

void tell(const Listener& listener, const Json& event) {
  if (event.contains("progress")) {
    listener.progress(event["progress"]);
    return;
  }
  Outcome outcome{.id = event.at("id"), .failure = event.at("failure")};
  if (event.contains("figure")) {
    outcome.figure = figure_from_json(event["figure"]);
  }
  listener.outcome(outcome);
}

}  // namespace roofline::api
