// Whether code that other compilers built can be counted here.
#include "api/patching.hpp"

#include <sys/ptrace.h>

#include <cerrno>

#include "targets/x86/patching/obstacles.hpp"

namespace roofline::api {

bool is_built_with_patching() {
  return true;
}

std::optional<std::string> why_not_traceable(pid_t child) {
  if (ptrace(PTRACE_SEIZE, child, 0, 0) == 0) {
    return std::nullopt;
  }
  return x86::why_not_attached(child, errno).value_or("the program ended too early");
}

}  // namespace roofline::api
