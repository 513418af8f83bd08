// `roofline cc`, `c++`, `fc` and `nvcc`.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "api/compiler_command.hpp"
#include "api/llvm_tools.hpp"
#include "api/nvcc_wrapper.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"

namespace roofline::cli {
namespace {

using Compiler = std::pair<std::string_view, api::Language>;

constexpr auto kCompilers = std::to_array<Compiler>(
    {{"cc", api::Language::c}, {"c++", api::Language::cxx}, {"fc", api::Language::fortran}});

constexpr std::string_view kNvccHost = api::kNvccHostName.substr(api::kNvccHostName.find('-') + 1);

constexpr std::string_view kLlvm = "llvm-";

/// CMake takes "roofline-" for the prefix of a toolchain, and looks for these when it builds for
/// LTO.
bool is_archiver(std::string_view command) {
  return command == "llvm-ar" || command == "llvm-ranlib";
}

/// CMake then uses them for every archive, so the system's must do where LLVM's are missing.
api::Command archiver_command(std::string_view command, std::vector<std::string> arguments,
                              const api::Installation& installation) {
  const auto own = api::find_llvm_program(installation.clang, command);
  arguments.insert(
      arguments.begin(),
      own ? own->string() : api::find_program(std::string(command.substr(kLlvm.size()))));
  return {.arguments = std::move(arguments)};
}

api::Command command_for(std::string_view command, const std::vector<std::string>& arguments) {
  const api::Installation installation = api::own_installation();
  if (is_archiver(command)) {
    return archiver_command(command, arguments, installation);
  }
  if (command == "nvcc") {
    return api::nvcc_command(arguments, installation);
  }
  if (command == kNvccHost) {
    return api::nvcc_host_command(arguments, installation, console_observer().warning);
  }
  const api::Language language = std::ranges::find(kCompilers, command, &Compiler::first)->second;
  return {.arguments = api::compiler_command(language, arguments, installation)};
}

}  // namespace

bool is_compiler(std::string_view command) {
  return std::ranges::count(kCompilers, command, &Compiler::first) > 0 || command == "nvcc" ||
         command == kNvccHost || is_archiver(command);
}

void run_compiler(std::string_view command, const std::vector<std::string>& arguments) {
  api::Command compiler = command_for(command, arguments);
  std::vector<std::string>& words = compiler.arguments;
  for (const auto& [variable, value] : compiler.environment) {
    setenv(variable.c_str(), value.c_str(), 1);
  }
  execv(words.front().c_str(), api::pointers_to(words).data());
  throw Error(fmt::format("cannot start {}: {}", words.front(), system_message(errno)));
}

}  // namespace roofline::cli
