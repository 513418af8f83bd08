// Finds the clang that the plugin loads into and the tools that go with it.
#include "host/toolchain/llvm_tools.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "system/program_command.hpp"

namespace roofline::host {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGetClang = "run `roofline-get-clang`, which needs no root";

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// 22 for "clang-22" after "clang-", and 14 for "14.0.6" after nothing. Else 0.
int number_after(std::string_view prefix, const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  if (name.starts_with(prefix)) {
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  }
  return number;
}

/// The folder's entries that have a number after the prefix, the highest first.
std::vector<fs::path> numbered(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (number_after(prefix, entry.path()) > 0) {
      found.push_back(entry.path());
    }
  }
  std::ranges::sort(found, std::greater(),
                    [&](const fs::path& path) { return number_after(prefix, path); });
  return found;
}

/// Behind its links, beside its tools. Empty unless it can run.
fs::path real_program(const fs::path& path) {
  std::error_code ignored;
  return is_program(path) ? fs::canonical(path, ignored) : fs::path();
}

/// By its name or its folder of headers, since asking it would slow every compilation. 0 if
/// unknown.
int version_of(const fs::path& real) {
  if (real.filename() != "clang") {
    return number_after("clang-", real);
  }
  const std::vector<fs::path> headers = numbered(real.parent_path() / "../lib/clang", "");
  return headers.empty() ? 0 : number_after("", headers.front());
}

/// Where `roofline-get-clang` installs it. Empty for a user with no home.
fs::path own_clang_prefix() {
  for (const auto& [variable, below] :
       {std::pair("XDG_DATA_HOME", ""), std::pair("HOME", ".local/share")}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value == '/') {
      return fs::path(value) / below / fmt::format("roofline/clang-{}", llvm_version());
    }
  }
  return {};
}

/// Only a wheel has that command. Both the program and the worker lie below its prefix.
bool has_get_clang() {
  std::error_code ignored;
  const fs::path folder = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  return is_there(folder / "clang-version") || is_there(own_installation().parts / "clang-version");
}

std::vector<fs::path> folders_to_search() {
  std::vector<fs::path> folders = program_folders();
  // Those of Debian, of Fedora and of Gentoo.
  folders.insert(folders.end(), {"/usr/bin", fmt::format("/usr/lib/llvm-{}/bin", llvm_version()),
                                 fmt::format("/usr/lib64/llvm{}/bin", llvm_version()),
                                 fmt::format("/usr/lib/llvm/{}/bin", llvm_version())});
  return folders;
}

bool has_apt() {
  return is_there("/etc/debian_version");
}

struct Packages {
  std::string_view what;
  std::string debian;
  std::string conda;
};

Packages packages_of(ClangAddition addition) {
  const int version = llvm_version();
  switch (addition) {
    case ClangAddition::cxx_library: {
      // Clang takes the newest GCC's folder, whether or not that has C++.
      const std::vector<fs::path> gccs = numbered("/usr/lib/gcc/x86_64-linux-gnu", "");
      return {"the C++ library's headers",
              gccs.empty() ? "g++" : fmt::format("libstdc++-{}-dev", number_after("", gccs[0])),
              fmt::format("clangxx={}", version)};
    }
    case ClangAddition::openmp:
      return {"libomp", fmt::format("libomp-{}-dev", version), "llvm-openmp"};
    case ClangAddition::lld:
      return {"lld", fmt::format("lld-{}", version), fmt::format("lld={}", version)};
    case ClangAddition::flang:
      return {"flang", fmt::format("flang-{}", version), fmt::format("flang={}", version)};
  }
  return {};
}

}  // namespace

int llvm_version() {
  return ROOFLINE_LLVM_VERSION;
}

fs::path find_clang() {
  if (llvm_version() == 0) {
    return {};
  }
  // The clang of `roofline-get-clang` comes first, since users get it where another lacks a part.
  if (const fs::path own = own_clang_prefix();
      !own.empty() && is_there(own.string() + ".complete")) {
    if (fs::path real = real_program(own / "bin/clang"); !real.empty()) {
      return real;
    }
  }
  // An upgrade may have put another version there.
  if (const fs::path real = real_program(ROOFLINE_CLANG); !real.empty()) {
    if (const int version = version_of(real); version == 0 || version == llvm_version()) {
      return ROOFLINE_CLANG;
    }
  }
  for (const fs::path& folder : folders_to_search()) {
    for (const std::string& name :
         {fmt::format("clang-{}", llvm_version()), std::string("clang")}) {
      if (fs::path real = real_program(folder / name); version_of(real) == llvm_version()) {
        return real;
      }
    }
  }
  return {};
}

std::string why_no_clang() {
  return llvm_version() == 0
             ? "this roofline was built without LLVM"
             : fmt::format("this roofline needs clang {}, which is not installed or not in PATH",
                           llvm_version());
}

std::string how_to_get_clang() {
  if (llvm_version() == 0) {
    return "install clang and LLVM 19 to 22, and build it again";
  }
  if (has_get_clang()) {
    return kGetClang;
  }
  const std::string by_conda =
      fmt::format("conda install -c conda-forge clang={0} clangxx={0}", llvm_version());
  return has_apt() ? fmt::format("run `sudo apt-get install clang-{}`, or without root `{}`",
                                 llvm_version(), by_conda)
                   : fmt::format("install that version, as with `{}`", by_conda);
}

std::optional<fs::path> find_llvm_program(const fs::path& clang, std::string_view name) {
  const fs::path path = clang.parent_path() / name;
  return !clang.empty() && is_there(path) ? std::optional(path) : std::nullopt;
}

std::optional<fs::path> borrowed_openmp_header(const fs::path& clang) {
  if (is_there(clang.parent_path() / "../lib/libomp.so")) {
    return std::nullopt;
  }
  for (const fs::path& llvm : numbered("/usr/lib", "llvm-")) {
    for (const fs::path& resources : numbered(llvm / "lib/clang", "")) {
      if (is_there(resources / "include/omp.h") && is_there(llvm / "lib/libomp.so")) {
        return resources / "include/omp.h";
      }
    }
  }
  return std::nullopt;
}

std::string how_to_get(ClangAddition addition, const fs::path& clang) {
  const Packages packages = packages_of(addition);
  const fs::path prefix = clang.parent_path().parent_path();
  if (addition != ClangAddition::flang && has_get_clang()) {
    return kGetClang;
  }
  if (std::error_code ignored; fs::equivalent(prefix, own_clang_prefix(), ignored)) {
    return "build Fortran with your own compiler, and give the program to `roofline run`";
  }
  if (is_there(prefix / "conda-meta")) {
    return fmt::format("run `conda install -c conda-forge {}` in the environment {}",
                       packages.conda, prefix.string());
  }
  if (has_apt() && prefix == fmt::format("/usr/lib/llvm-{}", llvm_version())) {
    return fmt::format("run `sudo apt-get install {}`", packages.debian);
  }
  return fmt::format("install {} for clang {} in {}", packages.what, llvm_version(),
                     prefix.string());
}

}  // namespace roofline::host
