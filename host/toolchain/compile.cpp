// Builds a user's sources into an instrumented program.
#include "host/toolchain/compile.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "backend/spec_job.hpp"
#include "roofline/files/files.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtensions = ".cpp .cc .cxx .c++ .c";

/// As the compiler's `-x` names it.
std::string language_of(const fs::path& source) {
  if (access(source.c_str(), R_OK) != 0) {
    throw BadInput(fmt::format("cannot read {}: {}", source.string(), system_message(errno)));
  }
  // A capital .C is C++.
  if (!is_among(source.extension().string(), kExtensions) || fs::is_directory(source)) {
    const std::string extension = source.extension();
    const char* remedy = is_among(extension, ".cu .ptx")
                             ? "a CUDA kernel needs a kernel spec, and a CUDA program `roofline "
                               "nvcc` and `roofline run`"
                         : is_among(extension, ".f .for .f90 .f95 .f03 .f08")
                             ? "build Fortran with `roofline fc`, and give that to `roofline run`"
                             : "libraries and objects go after --";
    throw UsageError(fmt::format("{} is not a C or C++ source file (.c .cpp .cc .cxx); {}",
                                 source.string(), remedy));
  }
  return source.extension() == ".c" ? "c" : "c++";
}

std::vector<std::string> command_for(const Program& build, const Toolchain& toolchain,
                                     const fs::path& output) {
  std::vector<std::string> words;
  Language driver = Language::c;
  for (const std::string& source : build.sources) {
    const std::string language = language_of(source);
    driver = language == "c++" ? Language::cxx : driver;
    // The compiler would take these for an option and for a file of options.
    const bool looks_special = source.starts_with('-') || source.starts_with('@');
    words.insert(words.end(), {"-x", language, looks_special ? "./" + source : source});
  }
  // Objects may follow among the flags. Without some input after this, the compiler would warn.
  words.insert(words.end(), {"-x", "none", toolchain.runtime});
  words.insert(words.end(), build.flags.begin(), build.flags.end());
  words.insert(words.end(), {"-pthread", "-lm", "-o", output});
  return compiler_command(driver, words, toolchain);
}

}  // namespace

std::vector<std::string> with_default_flags(const std::vector<std::string>& flags) {
  std::vector<std::string> all = {"-O3", "-march=native"};
  all.insert(all.end(), flags.begin(), flags.end());
  return all;
}

fs::path compile(Program& built, const TemporaryFolder& folder, const Context& context) {
  const Toolchain toolchain(context.installation);
  built.compiler = toolchain.clang;
  built.flags = with_default_flags(built.flags);
  fs::path program = folder.path() / "counted";
  run_compiler(
      {.arguments = command_for(built, toolchain, program), .interrupts = context.interrupts},
      fmt::format("{}", fmt::join(built.sources, " ")), folder);
  if (access(program.c_str(), X_OK) != 0) {
    throw Error(fmt::format(
        "the compiler made no program that can run in {}; leave out flags such as -c and -S, "
        "or set TMPDIR to a folder that allows programs",
        folder.path().parent_path().string()));
  }
  return program;
}

std::vector<CompilerWrapper> compiler_wrappers() {
  const auto compiler = [](Language language) {
    return [=](std::vector<std::string> arguments, const Context& context) {
      return Command{
          compiler_command(language, std::move(arguments), Toolchain(context.installation))};
    };
  };
  // CMake takes "roofline-" for the prefix of a toolchain, and looks for these when it builds for
  // LTO. It then uses them for every archive, so the system's must do where LLVM's are missing.
  const auto archiver = [](const std::string& name) {
    return [=](std::vector<std::string> arguments, const Context& /*context*/) {
      const auto own = find_llvm_program(find_clang(), "llvm-" + name);
      arguments.insert(arguments.begin(), own ? own->string() : find_program(name));
      return Command{std::move(arguments)};
    };
  };
  return {{"cc", compiler(Language::c), "C", "clang", "-O3 main.c", "CC"},
          {"c++", compiler(Language::cxx), "C++", "clang++", "-O3 main.cpp", "CXX"},
          {"fc", compiler(Language::fortran), "Fortran", "flang", "-O3 main.f90", "FC"},
          {"llvm-ar", archiver("ar")},
          {"llvm-ranlib", archiver("ranlib")}};
}

}  // namespace roofline::host
