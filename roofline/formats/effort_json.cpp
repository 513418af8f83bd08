// The keys of an `Effort`.
#include "roofline/formats/effort_json.hpp"

#include <vector>

#include "roofline/formats/fields.hpp"

namespace roofline {
namespace {

template <class T>
void read(const Json& json, const char* key, T& value, T least, T most) {
  value = optional_field<T>(json, key).value_or(value);
  if (value < least || value > most) {
    throw Error(fmt::format("'{}' must be from {} to {}, not {}", key, least, most, value));
  }
}

}  // namespace

Json effort_to_json(const Effort& effort) {
  return {
      {"sample_seconds", effort.sample_seconds}, {"samples_per_round", effort.samples_per_round},
      {"least_rounds", effort.least_rounds},     {"overtime", effort.overtime},
      {"least_seconds", effort.least_seconds},   {"tolerance", effort.tolerance}};
}

Effort effort_from_json(const Json& json) {
  constexpr int kMost = 10'000;
  Effort effort;
  read(json, "sample_seconds", effort.sample_seconds, 10e-6, 1.0);
  read(json, "samples_per_round", effort.samples_per_round, 2, kMost);
  read(json, "least_rounds", effort.least_rounds, 2, kMost);
  read(json, "overtime", effort.overtime, 0.0, 100.0);
  read(json, "least_seconds", effort.least_seconds, 0.0, 3600.0);
  read(json, "tolerance", effort.tolerance, 1e-4, 0.1);

  const Json known = effort_to_json(effort);
  std::vector<std::string> keys;
  for (const auto& entry : known.items()) {
    keys.push_back(entry.key());
  }
  for (const auto& entry : json.items()) {
    if (!known.contains(entry.key())) {
      throw Error(
          fmt::format("unknown key '{}'; choose from {}", entry.key(), fmt::join(keys, ", ")));
    }
  }
  return effort;
}

}  // namespace roofline
