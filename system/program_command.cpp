// How a user's program is started.
#include "system/program_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <utility>

#include "roofline/model/error_kinds.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/text/parse.hpp"

namespace roofline {

namespace fs = std::filesystem;

std::vector<std::string> split_arguments(const std::string& text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) {
      words.emplace_back();
    }
    const bool escapes =
        letter == '\\' && i + 1 < text.size() &&
        (quote == 0 || (quote == '"' && (text[i + 1] == '"' || text[i + 1] == '\\')));
    if (escapes) {
      words.back() += text[++i];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) {
    throw UsageError(fmt::format("the arguments have a {} that is never closed", quote));
  }
  return words;
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::vector<fs::path> program_folders() {
  const char* path = std::getenv("PATH");
  return mapped(split(path != nullptr ? path : "/usr/bin:/bin", ":"),
                [](const std::string& folder) { return fs::path(folder.empty() ? "." : folder); });
}

std::optional<fs::path> find_in_path(const std::string& name) {
  for (const fs::path& folder : program_folders()) {
    if (is_program(folder / name)) {
      return folder / name;
    }
  }
  return std::nullopt;
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return name;
  }
  if (const std::optional<fs::path> program = find_in_path(name)) {
    return *program;
  }
  throw CannotStart(
      fmt::format("there is no program '{}' in PATH{}", name,
                  is_program(name) ? fmt::format("; the one here is ./{}", name) : ""));
}

}  // namespace roofline
