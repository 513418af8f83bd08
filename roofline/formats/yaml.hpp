// Reads and writes YAML as the same documents that the JSON formats use.
#pragma once

#include <filesystem>
#include <string>

#include "roofline/formats/json.hpp"

namespace roofline {

std::string to_yaml(const Json& document);

/// Throws an Error that names the line, if the text is not YAML or is beyond all reason in size.
Json parse_yaml(const std::string& text);

/// A file in JSON or YAML, whatever its extension, in UTF-8 or UTF-16.
Json read_document(const std::filesystem::path& path);

}  // namespace roofline
