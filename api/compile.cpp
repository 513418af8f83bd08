// Builds a user's sources into an instrumented program.
#include "api/compile.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "api/compiler_command.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/parse.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtensions = ".cpp .cc .cxx .c++ .c";

/// As the compiler's `-x` names it.
std::string language_of(const fs::path& source) {
  if (access(source.c_str(), R_OK) != 0) {
    throw Error(fmt::format("cannot read {}: {}", source.string(), system_message(errno)));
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

std::vector<std::string> command_for(const Build& build, const Installation& installation,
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
  words.insert(words.end(), {"-x", "none", installation.runtime});
  words.insert(words.end(), build.flags.begin(), build.flags.end());
  words.insert(words.end(), {"-pthread", "-lm", "-o", output});
  return compiler_command(driver, words, installation);
}

}  // namespace

std::vector<std::string> with_default_flags(const std::vector<std::string>& flags) {
  std::vector<std::string> all = {"-O3", "-march=native"};
  all.insert(all.end(), flags.begin(), flags.end());
  return all;
}

void run_compiler(Command command, const std::string& what, const TemporaryFolder& folder) {
  const File nothing = File::open("/dev/null", O_RDONLY);
  command.environment["TMPDIR"] = folder.path();
  command.input = nothing.descriptor();
  command.output = STDERR_FILENO;
  const Ending ending = Process(command).wait();
  if (ending.interrupted) {
    throw Error("interrupted");
  }
  if (ending.status() != 0) {
    throw Error(fmt::format("cannot compile {}: the compiler {}", what, describe(ending)));
  }
}

std::vector<std::string> prerequisites_in(const std::string& rule) {
  std::vector<std::string> files(1);
  for (std::size_t i = std::min(rule.find(": "), rule.size()) + 1; i < rule.size(); ++i) {
    const std::string_view pair = std::string_view(rule).substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (pair == "\\\n" || std::isspace(static_cast<unsigned char>(rule[i])) != 0) {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

fs::path compile(const Build& build, const Installation& installation,
                 const TemporaryFolder& folder, const Interrupts* interrupts) {
  fs::path program = folder.path() / "counted";
  run_compiler({.arguments = command_for(build, installation, program), .interrupts = interrupts},
               fmt::format("{}", fmt::join(build.sources, " ")), folder);
  if (access(program.c_str(), X_OK) != 0) {
    throw Error(fmt::format(
        "the compiler made no program that can run in {}; leave out flags such as -c and -S, "
        "or set TMPDIR to a folder that allows programs",
        folder.path().parent_path().string()));
  }
  return program;
}

}  // namespace roofline::api
