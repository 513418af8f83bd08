// Ends all the processes that descend from a child, also when we are killed ourselves.
#pragma once

#include <sys/types.h>

#include <string>

namespace roofline::api {

/// Its members are the processes with its variable in their environment. A process group would not
/// do: the child must stay in ours to use the terminal, and its own children may leave any.
///
/// A guard process waits for our death, and then ends them.
class Family {
 public:
  Family();
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  /// Leaves the members running.
  ~Family();

  /// "NAME=value". The name is this family's alone, so a family can have others within it.
  [[nodiscard]] const std::string& variable() const { return variable_; }

  /// With SIGTERM, and after a second with SIGKILL.
  void end() const;

 private:
  std::string variable_;
  pid_t guard_ = -1;
  int lifeline_ = -1;  ///< Our end of a pipe that the guard reads.
};

}  // namespace roofline::api
