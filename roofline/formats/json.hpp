// What the JSON formats share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace roofline {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

/// Bytes that are not UTF-8, which file names may hold, become U+FFFD.
inline std::string to_text(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace roofline
