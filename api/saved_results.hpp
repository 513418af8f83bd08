// Results that were saved or come from another tool, and placing them on another machine.
#pragma once

#include <span>
#include <variant>

#include "api/context.hpp"
#include "features/imports/import.hpp"

namespace roofline::api {

Result load_result(const std::filesystem::path& path);

/// Their kernels in one result, on `machine` or else on the one that they share.
Result load_results(std::span<const std::string> paths, const std::optional<Machine>& machine);

struct ImportRequest {
  std::filesystem::path path;
  imports::Defaults defaults;
  std::optional<Machine> machine;
  std::string target;  ///< Whose roofs to measure, where neither the file nor `machine` has any.
};

std::variant<Result, Machine> import_file(const ImportRequest& request, const Context& context);

}  // namespace roofline::api
