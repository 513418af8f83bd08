// Reads and writes YAML as the same documents that the JSON formats use.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "roofline/formats/json.hpp"

namespace roofline {

/// The line of each value, or of its key, by its JSON pointer.
using Lines = std::map<std::string, int>;

std::string to_yaml(const Json& document);

/// Throws an Error that names the line, if the text is not YAML or is beyond all reason in size.
Json parse_yaml(const std::string& text, Lines* lines = nullptr);

/// JSON or YAML, in UTF-8 or UTF-16.
Json parse_document(std::string text, Lines* lines = nullptr);

/// A file in JSON or YAML, whatever its extension, in UTF-8 or UTF-16.
Json read_document(const std::filesystem::path& path, Lines* lines = nullptr);

}  // namespace roofline
