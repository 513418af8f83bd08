// Reads and writes YAML as the same documents that the JSON formats use.
#include "roofline/formats/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/formats/json_builder.hpp"
#include "roofline/parse.hpp"

namespace roofline {
namespace {

// Far above any real file. Aliases can make a short text stand for an endless document.
constexpr int kMostNodes = 1'000'000;
constexpr int kMostDepth = 64;

template <class T>
std::optional<T> number_in(std::string_view text) {
  if (text.starts_with('+')) {
    text.remove_prefix(1);
  }
  T value{};
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  return error == std::errc() && stop == end && std::isfinite(value) ? std::optional(value)
                                                                     : std::nullopt;
}

Json scalar_of(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  const bool quoted = node.Tag() == "!";
  if (quoted) {
    return text;
  }
  if (is_among(text, "true false")) {
    return is_among(text, "true");
  }
  if (const auto whole = number_in<std::int64_t>(text)) {
    return *whole;
  }
  const auto real = number_in<double>(text);
  return real ? Json(*real) : Json(text);
}

Json convert(const YAML::Node& node, int depth, int& nodes) {
  if (++nodes > kMostNodes || depth > kMostDepth) {
    throw Error(fmt::format("line {}: more than {} values or {} levels of nesting",
                            node.Mark().line + 1, kMostNodes, kMostDepth));
  }
  if (node.IsSequence()) {
    Json list = Json::array();
    for (const YAML::Node& entry : node) {
      list.push_back(convert(entry, depth + 1, nodes));
    }
    return list;
  }
  if (node.IsMap()) {
    Json object = Json::object();
    for (const auto& entry : node) {
      const auto key = entry.first.as<std::string>();
      if (object.contains(key)) {
        throw Error(fmt::format("line {}: '{}' is given twice", entry.first.Mark().line + 1, key));
      }
      object[key] = convert(entry.second, depth + 1, nodes);
    }
    return object;
  }
  return node.IsScalar() ? scalar_of(node) : Json();
}

/// YAML 1.1 readers take an exponent without a point, as in 1e+20, for text.
std::string number_text(const Json& number) {
  std::string text = number.dump();
  const auto exponent = text.find('e');
  if (number.is_number_float() && exponent != std::string::npos &&
      text.find('.') == std::string::npos) {
    text.insert(exponent, ".0");
  }
  return text;
}

void emit(YAML::Emitter& out, const Json& value) {
  if (value.is_object()) {
    out << YAML::BeginMap;
    for (const auto& entry : value.items()) {
      out << YAML::Key << entry.key() << YAML::Value;
      emit(out, entry.value());
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << (value.empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const Json& entry : value) {
      emit(out, entry);
    }
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    out << YAML::DoubleQuoted << value.get<std::string>();
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << number_text(value);
  }
}

void note_lines(const YAML::Node& node, const Json::json_pointer& path, Lines& lines) {
  std::size_t index = 0;
  for (const auto& entry : node) {
    const auto own = node.IsMap() ? path / entry.first.as<std::string>() : path / index++;
    lines[own.to_string()] = (node.IsMap() ? entry.first : YAML::Node(entry)).Mark().line + 1;
    note_lines(node.IsMap() ? entry.second : YAML::Node(entry), own, lines);
  }
}

}  // namespace

std::string to_yaml(const Json& document) {
  YAML::Emitter out;
  emit(out, document);
  return std::string(out.c_str()) + "\n";
}

Json parse_yaml(const std::string& text, Lines* lines) {
  try {
    int nodes = 0;
    const YAML::Node root = YAML::Load(text);
    Json json = convert(root, 0, nodes);
    if (lines != nullptr) {
      note_lines(root, Json::json_pointer(), *lines);
    }
    return json;
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("line {}: {}", error.mark.line + 1, error.msg));
  }
}

Json parse_document(std::string text, Lines* lines) {
  if (text.find('\n') == std::string::npos) {
    std::ranges::replace(text, '\r', '\n');
  }
  // YAML holds all of JSON, except for characters escaped as surrogate pairs.
  JsonBuilder builder(kMostDepth);
  Json json = lines == nullptr && Json::sax_parse(text, &builder) ? builder.take()
                                                                  : parse_yaml(text, lines);
  if (json.is_null()) {
    throw Error("it is empty");
  }
  return json;
}

Json read_document(const std::filesystem::path& path, Lines* lines) {
  std::string text = read_file(path);
  try {
    return parse_document(std::move(text), lines);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace roofline
