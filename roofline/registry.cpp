// The targets that a program knows, by name.
#include "roofline/registry.hpp"

#include <fmt/format.h>

#include <utility>

#include "roofline/error.hpp"

namespace roofline {

void Registry::add(const std::string& name, std::shared_ptr<const Target> target) {
  if (!targets_.emplace(name, std::move(target)).second) {
    throw Error(fmt::format("the target '{}' is registered twice", name));
  }
}

std::shared_ptr<const Target> Registry::find(const std::string& name) const {
  const auto found = targets_.find(name);
  if (found == targets_.end()) {
    throw UsageError(
        fmt::format("unknown target '{}'; choose from {}", name, fmt::join(names(), ", ")));
  }
  return found->second;
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> names;
  names.reserve(targets_.size());
  for (const auto& [name, target] : targets_) {
    names.push_back(name);
  }
  return names;
}

}  // namespace roofline
