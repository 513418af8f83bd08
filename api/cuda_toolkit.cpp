// Finds the parts of the CUDA toolkit.
#include "api/cuda_toolkit.hpp"

#include "api/program_command.hpp"
#include "targets/cuda/activity_names.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

/// One that the user names is the only one.
std::vector<fs::path> toolkits(const Installation& installation) {
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home != '\0') {
    return {home};
  }
  std::vector<fs::path> homes = {"/usr/local/cuda", installation.cuda};
  if (const std::optional<fs::path> nvcc = find_in_path("nvcc")) {
    homes.insert(homes.begin(), fs::canonical(*nvcc).parent_path().parent_path());
  }
  return homes;
}

}  // namespace

std::optional<fs::path> find_cuda_program(const std::string& name,
                                          const Installation& installation) {
  std::optional<fs::path> found = find_in_path(name);
  for (const fs::path& home : toolkits(installation)) {
    if (std::error_code ignored; !found && fs::is_regular_file(home / "bin" / name, ignored)) {
      found = home / "bin" / name;
    }
  }
  return found;
}

std::optional<fs::path> find_cupti(const Installation& installation) {
  for (const fs::path& home : toolkits(installation)) {
    for (const char* folder : {"extras/CUPTI/lib64", "lib64", "lib", "lib/x86_64-linux-gnu"}) {
      for (const char* name : cuda::kCuptiLibraries) {
        if (std::error_code ignored; fs::exists(home / folder / name, ignored)) {
          return fs::absolute(home / folder / name);
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace roofline::api
