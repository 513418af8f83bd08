// Offers the x86-64 target to the build.
#include "targets/registration.hpp"

#include "targets/x86/target.hpp"

namespace roofline::x86 {

std::shared_ptr<const Target> make_target(const DeviceChoice& choice) {
  return host_target(choice.limit);
}

}  // namespace roofline::x86
