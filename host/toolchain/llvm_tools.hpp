// Finds the clang that the plugin loads into and the tools that go with it, and says how to get
// them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "system/installation.hpp"

namespace roofline::host {

/// The major version that the plugin was built for; 0 in a build without LLVM.
int llvm_version();

/// Of that version: that of `roofline-get-clang`, the build's own, or else one in `PATH` or in a
/// usual place. Empty if none is.
std::filesystem::path find_clang();

/// For when `find_clang` finds none: the cause, and the remedy.
std::string why_no_clang();
std::string how_to_get_clang();

/// A program such as "ld.lld" that lies beside that clang.
std::optional<std::filesystem::path> find_llvm_program(const std::filesystem::path& clang,
                                                       std::string_view name);

/// Debian's libomp packages exclude each other, so a clang may lack its own. Then this is the
/// `omp.h` of another version, whose library serves as well.
std::optional<std::filesystem::path> borrowed_openmp_header(const std::filesystem::path& clang);

enum class ClangAddition : std::uint8_t { cxx_library, openmp, lld, flang };

/// A command for the package manager that this clang came from, if that is known.
std::string how_to_get(ClangAddition addition, const std::filesystem::path& clang);

struct Toolchain {
  explicit Toolchain(const Installation& installation)
      : plugin(installation.parts / "libroofline_plugin.so"),
        runtime(installation.parts / "libroofline_runtime.a"),
        headers(installation.headers),
        openmp(installation.parts / "borrowed-openmp") {}

  std::filesystem::path clang = find_clang();
  std::filesystem::path plugin;
  std::filesystem::path runtime;
  std::filesystem::path headers;
  std::filesystem::path openmp;  ///< Leads a clang that lacks libomp to another version's.
};

}  // namespace roofline::host
