// Takes the place of `patching.cpp` and of `targets/x86/patching` in a build without Zydis.
#include "api/patching.hpp"
#include "targets/x86/patching/session.hpp"

namespace roofline {

bool api::is_built_with_patching() {
  return false;
}

std::optional<std::string> api::why_not_traceable(pid_t /*child*/) {
  return "this roofline was built without Zydis; install Zydis 4, and build it again";
}

// NOLINTBEGIN(performance-unnecessary-value-param): the real one keeps its settings.
std::unique_ptr<profile::MachineCode> x86::watch_machine_code(pid_t /*child*/,
                                                              const profile::Mapping& /*mapping*/,
                                                              PatchSettings /*settings*/) {
  return nullptr;
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace roofline
