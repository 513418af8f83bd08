// The targets that a program knows, by name.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "roofline/target.hpp"

namespace roofline {

class Registry {
 public:
  void add(const std::string& name, std::shared_ptr<const Target> target);

  /// Throws a UsageError that lists the known targets.
  [[nodiscard]] std::shared_ptr<const Target> find(const std::string& name) const;

  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::map<std::string, std::shared_ptr<const Target>> targets_;
};

}  // namespace roofline
