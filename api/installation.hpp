// Where the parts of the toolkit are, and how named presets and machines are found.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "roofline/machine.hpp"
#include "roofline/target.hpp"

namespace roofline::api {

struct Installation {
  std::filesystem::path clang;  ///< Empty if there is none for the plugin.
  std::filesystem::path program;
  std::filesystem::path plugin;
  std::filesystem::path runtime;
  std::filesystem::path headers;
  std::filesystem::path probe_child;
  std::filesystem::path kernel_child;
  std::filesystem::path agent;
  std::filesystem::path activity_hook;
  std::filesystem::path cuda_headers;
  std::filesystem::path cuda;  ///< A toolkit of last resort, which a checkout may have.
  std::filesystem::path configs;
  std::filesystem::path openmp;  ///< Leads a clang that lacks libomp to another version's.
};

/// `prefix` holds `bin/roofline`.
Installation installation_at(const std::filesystem::path& prefix);

/// The one around the running program, which is in `bin` or among the parts.
Installation own_installation();

/// Sorted by name.
std::vector<std::string> built_in_presets(const Installation& installation);
std::vector<std::string> built_in_machines(const Installation& installation);

/// Each takes the name of one that is built in, or a file in YAML or JSON.
Effort load_preset(const Installation& installation, const std::string& name_or_path);
Machine load_machine(const Installation& installation, const std::string& name_or_path);

/// The built-in machine that holds the maker's figures for a GPU, if there is one.
std::optional<Machine> datasheet_for(const Installation& installation, const Device& device);

}  // namespace roofline::api
