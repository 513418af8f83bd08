// The targets of this build.
#include "api/targets.hpp"

#include "targets/x86/target.hpp"

namespace roofline::api {

Registry native_registry(const std::optional<Device>& limit) {
  Registry registry;
  registry.add(kHostTarget, x86::host_target(limit));
  return registry;
}

}  // namespace roofline::api
