// Finds the parts of the CUDA toolkit.
#include "targets/cuda/toolkit/search.hpp"

#include <algorithm>

#include "system/program_command.hpp"
#include "targets/cuda/hook/protocol.hpp"

namespace roofline::cuda {
namespace {

namespace fs = std::filesystem;

/// One that the user names is the only one. The last resort is that of a checkout's tests.
std::vector<fs::path> toolkits(const Installation& installation) {
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home != '\0') {
    return {home};
  }
  std::vector<fs::path> homes = {"/usr/local/cuda",
                                 installation.prefix / "cuda-tools/packages/nvidia/cu13"};
  if (const std::optional<fs::path> nvcc = find_in_path("nvcc")) {
    homes.insert(homes.begin(), fs::canonical(*nvcc).parent_path().parent_path());
  }
  return homes;
}

/// NVIDIA's packages from pip, if they lie beside our wheel. CUDA 12 has a folder for each part.
std::vector<fs::path> toolkits_of_pip(const Installation& installation) {
  const char* home = std::getenv("CUDA_HOME");
  if ((home != nullptr && *home != '\0') || !fs::exists(installation.prefix / "__init__.py")) {
    return {};
  }
  const fs::path packages = installation.prefix.parent_path() / "nvidia";
  return {packages / "cu13", packages / "cuda_cupti"};
}

std::vector<fs::path> all_toolkits(const Installation& installation) {
  std::vector<fs::path> homes = toolkits(installation);
  std::ranges::copy(toolkits_of_pip(installation), std::back_inserter(homes));
  return homes;
}

}  // namespace

std::optional<fs::path> find_cuda_program(const std::string& name,
                                          const Installation& installation) {
  std::optional<fs::path> found = find_in_path(name);
  // JAX brings pip's nvcc also to machines without the gcc that it needs, where clang can serve.
  for (const fs::path& home :
       find_in_path("gcc") ? all_toolkits(installation) : toolkits(installation)) {
    if (std::error_code ignored; !found && fs::is_regular_file(home / "bin" / name, ignored)) {
      found = home / "bin" / name;
    }
  }
  return found;
}

std::optional<fs::path> find_cupti(const Installation& installation) {
  for (const fs::path& home : all_toolkits(installation)) {
    for (const char* folder : {"extras/CUPTI/lib64", "lib64", "lib", "lib/x86_64-linux-gnu"}) {
      for (const char* name : kCuptiLibraries) {
        if (std::error_code ignored; fs::exists(home / folder / name, ignored)) {
          return fs::absolute(home / folder / name);
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace roofline::cuda
