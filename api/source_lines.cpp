// Copies each kernel's lines from its source.
#include "api/source_lines.hpp"

#include <filesystem>
#include <fstream>

#include "roofline/parse.hpp"

namespace roofline::api {
namespace {

constexpr std::size_t kMostLines = 12;
constexpr std::size_t kMostColumns = 200;

std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    std::ifstream in(path);
    for (std::string line; std::getline(in, line);) {
      line.erase(line.find_last_not_of(" \t\r") + 1);
      lines.push_back(line.substr(0, kMostColumns));
    }
  }
  return lines;
}

/// By indentation, which serves every language.
std::vector<std::string> statement_at(std::span<const std::string> lines) {
  const auto indent_of = [](const std::string& line) { return line.find_first_not_of(" \t"); };
  lines = lines.first(std::min(lines.size(), kMostLines));
  std::vector<std::string> statement;
  // A parallel loop starts at its pragma.
  while (lines.size() > 1 &&
         (trimmed(lines.front()).starts_with('#') || trimmed(lines.front()).starts_with("!$"))) {
    statement.push_back(lines.front());
    lines = lines.subspan(1);
  }
  statement.push_back(lines.front());
  for (const std::string& line : lines.subspan(1)) {
    const std::string word = lower_case(trimmed(line));
    const bool is_inside = word.empty() || indent_of(line) > indent_of(lines.front()) ||
                           word.starts_with('{') || word.starts_with('#');
    const bool closes = !is_inside && indent_of(line) == indent_of(lines.front()) &&
                        (word.starts_with('}') || word.starts_with("end"));
    if (is_inside || closes) {
      statement.push_back(line);
    }
    if (!is_inside) {
      break;
    }
  }
  while (statement.size() > 1 &&
         (statement.back().empty() || trimmed(statement.back())[0] == '#')) {
    statement.pop_back();
  }
  return statement;
}

}  // namespace

void add_source_lines(std::span<Kernel> kernels) {
  std::map<std::string, std::vector<std::string>> files;
  for (Kernel& kernel : kernels) {
    const auto [file, is_new] = files.try_emplace(kernel.file);
    if (is_new) {
      file->second = lines_of(kernel.file);
    }
    if (kernel.line > 0 && kernel.line <= std::ssize(file->second)) {
      kernel.source = statement_at(std::span(file->second).subspan(kernel.line - 1));
    }
  }
}

}  // namespace roofline::api
