// Builds a user's sources into instrumented programs.
#include "api/compile.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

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
    throw UsageError(fmt::format(
        "{} is not a C or C++ source file (.c .cpp .cc .cxx); libraries and objects go after --",
        source.string()));
  }
  return source.extension() == ".c" ? "c" : "c++";
}

std::vector<std::string> command_for(const Build& build, const Installation& installation,
                                     const fs::path& output, bool traces) {
  std::vector<std::string> words = {installation.clang};
  for (const std::string& source : build.sources) {
    const std::string language = language_of(source);
    if (language == "c++") {
      words.insert(words.begin() + 1, "--driver-mode=g++");
    }
    // The compiler would take these for an option and for a file of options.
    const bool looks_special = source.starts_with('-') || source.starts_with('@');
    words.insert(words.end(), {"-x", language, looks_special ? "./" + source : source});
  }
  words.insert(words.end(), {"-x", "none"});
  words.insert(words.end(), build.flags.begin(), build.flags.end());
  // Link-time optimisation would change the code after it was counted.
  words.insert(words.end(), {"-gline-tables-only", "-gcolumn-info", "-fno-lto",
                             "-fpass-plugin=" + installation.plugin.string()});
  if (fs::exists(installation.openmp / "omp.h")) {
    words.insert(words.end(), {"-idirafter", installation.openmp, "-L", installation.openmp});
    // Clang calls this after a dynamic schedule, and libomp has it only from version 19.
    words.emplace_back("-Wl,--defsym=__kmpc_dispatch_deinit=roofline_rt_nothing");
  }
  if (traces) {
    words.insert(words.end(),
                 {"-fplugin=" + installation.plugin.string(), "-mllvm", "-roofline-trace"});
  }
  words.insert(words.end(), {installation.runtime, "-pthread", "-lm", "-o", output});
  return words;
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const char* parent = std::getenv("TMPDIR");
  std::string pattern =
      fs::absolute(parent != nullptr && *parent != '\0' ? parent : "/tmp") / "roofline-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw Error(fmt::format("cannot make a folder in {}: {}; set TMPDIR to another",
                            fs::path(pattern).parent_path().string(), system_message(errno)));
  }
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> with_default_flags(const std::vector<std::string>& flags) {
  std::vector<std::string> all = {"-O3", "-march=native"};
  all.insert(all.end(), flags.begin(), flags.end());
  return all;
}

Programs compile(const Build& build, const Installation& installation,
                 const TemporaryFolder& folder, const Interrupts* interrupts) {
  if (installation.clang.empty()) {
    throw Error(
        "this roofline was built without LLVM; install clang and LLVM 19 to 22, and build it "
        "again");
  }
  Programs programs{.counting = folder.path() / "counted"};
  const File nothing = File::open("/dev/null", O_RDONLY);
  const fs::path log_path = folder.path() / "traced.log";
  const File log = File::open(log_path, O_WRONLY | O_CREAT);

  Process counting({.arguments = command_for(build, installation, programs.counting, false),
                    .environment = {{"TMPDIR", folder.path()}},
                    .input = nothing.descriptor(),
                    .output = STDERR_FILENO,
                    .interrupts = interrupts});
  std::optional<Process> tracing;
  if (build.with_tracing) {
    programs.tracing = folder.path() / "tracing";
    tracing.emplace(Command{.arguments = command_for(build, installation, programs.tracing, true),
                            .environment = {{"TMPDIR", folder.path()}},
                            .input = nothing.descriptor(),
                            .output = log.descriptor(),
                            .errors = log.descriptor(),
                            .interrupts = interrupts});
  }
  const Ending first = counting.wait();
  const Ending second = tracing ? tracing->wait() : first;
  if (first.interrupted || second.interrupted) {
    throw Error("interrupted");
  }
  if (first.status() != 0) {
    throw Error(fmt::format("cannot compile {}: the compiler {}", fmt::join(build.sources, " "),
                            describe(first)));
  }
  if (access(programs.counting.c_str(), X_OK) != 0) {
    throw Error(fmt::format(
        "the compiler made no program that can run in {}; leave out flags such as -c and -S, "
        "or set TMPDIR to a folder that allows programs",
        folder.path().parent_path().string()));
  }
  if (second.status() != 0) {
    throw Error(fmt::format("cannot compile for the traffic run, which --traffic off skips: {}",
                            read_file(log_path)));
  }
  return programs;
}

}  // namespace roofline::api
