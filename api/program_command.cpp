// How a user's program is started.
#include "api/program_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "microbench/resources.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

// Those of roofline/annotate.h.
constexpr const char* kSaveVariable = "ROOFLINE_SAVE_DIR";
constexpr const char* kLoadVariable = "ROOFLINE_LOAD_DIR";

/// The CPUs are those on which the roofs of such a team are measured.
void limit_threads(int threads, Command& command) {
  const microbench::Resources resources = microbench::host_resources();
  if (const int most = usable_threads(resources); threads < 1 || threads > most) {
    throw UsageError(fmt::format("cannot run on {} threads; choose from 1 to {}", threads, most));
  }
  for (const microbench::Cpu& cpu : team_cpus(resources, threads)) {
    command.cpus.push_back(cpu.os_index);
  }
  for (const char* variable : {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS",
                               "MKL_NUM_THREADS", "BLIS_NUM_THREADS"}) {
    command.environment[variable] = std::to_string(threads);
  }
  // Else libomp reports each team that it has to make smaller.
  command.environment["KMP_WARNINGS"] = "0";
}

}  // namespace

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
  std::istringstream listed(path != nullptr ? path : "/usr/bin:/bin");
  std::vector<fs::path> folders;
  for (std::string folder; std::getline(listed, folder, ':');) {
    folders.emplace_back(folder.empty() ? "." : folder);
  }
  return folders;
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
  throw Error(fmt::format("there is no program '{}' in PATH{}", name,
                          is_program(name) ? fmt::format("; the one here is ./{}", name) : ""));
}

void apply(const ProgramSettings& settings, Command& command) {
  if (settings.threads) {
    limit_threads(*settings.threads, command);
    if (!settings.pins_threads) {
      command.cpus.clear();
    }
  }
  if (!settings.load_buffers.empty()) {
    if (std::error_code ignored; !fs::is_directory(settings.load_buffers, ignored)) {
      throw Error(
          fmt::format("there is no folder '{}' to load buffers from", settings.load_buffers));
    }
    command.environment[kLoadVariable] = fs::absolute(settings.load_buffers);
  }
  if (!settings.save_buffers.empty()) {
    make_folder(settings.save_buffers);
    command.environment[kSaveVariable] = fs::absolute(settings.save_buffers);
  }
}

void stop_saving_buffers(Command& command) {
  command.environment[kSaveVariable] = "";
}

}  // namespace roofline::api
