// Where the parts of the toolkit are.
#include "api/installation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/llvm_tools.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/effort_json.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/yaml.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

fs::path find_config(const fs::path& folder, const std::string& wanted, std::string_view what) {
  const std::vector<std::string> names = names_in(folder);
  if (std::ranges::count(names, wanted) > 0) {
    return folder / (wanted + ".yaml");
  }
  if (std::error_code error; fs::exists(wanted, error)) {
    return wanted;
  }
  if (names.empty()) {
    throw Error(fmt::format("there is no {} '{}', since {} is missing; see `roofline doctor`", what,
                            wanted, folder.string()));
  }
  throw UsageError(fmt::format("there is no {} file '{}'; built in are {}", what, wanted,
                               fmt::join(names, ", ")));
}

template <class Read>
auto load(const fs::path& path, const Read& read) {
  const Json document = read_document(path);
  try {
    return read(document);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace

Installation installation_at(const fs::path& prefix) {
  const fs::path parts = prefix / ROOFLINE_PARTS;
  return {.clang = find_clang(),
          .program = prefix / "bin" / "roofline",
          .plugin = parts / "libroofline_plugin.so",
          .runtime = parts / "libroofline_runtime.a",
          .headers = prefix / "include",
          .probe_child = parts / "roofline-probe",
          .kernel_child = parts / "roofline-kernel",
          .agent = parts / "roofline-agent",
          .activity_hook = parts / "libroofline_activity_hook.so",
          .cuda_headers = parts / "include",
          .cuda = prefix / "cuda-tools/packages/nvidia/cu13",
          .configs = parts / "configs",
          .openmp = parts / "borrowed-openmp"};
}

Installation own_installation() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  return installation_at(folder.string().ends_with("/" ROOFLINE_PARTS)
                             ? folder.parent_path().parent_path()
                             : folder.parent_path());
}

std::vector<std::string> built_in_presets(const Installation& installation) {
  return names_in(installation.configs / "sampling");
}

std::vector<std::string> built_in_machines(const Installation& installation) {
  return names_in(installation.configs / "machines");
}

Effort load_preset(const Installation& installation, const std::string& name_or_path) {
  return load(find_config(installation.configs / "sampling", name_or_path, "preset"),
              effort_from_json);
}

Machine load_machine(const Installation& installation, const std::string& name_or_path) {
  return load(find_config(installation.configs / "machines", name_or_path, "machine"),
              machine_from_json);
}

std::optional<Machine> datasheet_for(const Installation& installation, const Device& device) {
  if (!device.multiprocessors) {
    return std::nullopt;
  }
  std::error_code error;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(installation.configs / "machines", error)) {
    // A MIG slice may have the name of its card, and fewer SMs.
    if (Machine sheet = load(entry.path(), machine_from_json);
        sheet.device.name == device.name &&
        sheet.device.multiprocessors == device.multiprocessors) {
      return sheet;
    }
  }
  return std::nullopt;
}

}  // namespace roofline::api
