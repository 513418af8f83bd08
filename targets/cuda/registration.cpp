// Offers the CUDA target to the build.
#include "targets/registration.hpp"

#include "targets/cuda/target.hpp"

namespace roofline::cuda {

std::shared_ptr<const Target> make_target(const DeviceChoice& choice) {
  return std::make_shared<CudaTarget>(choice.index);
}

}  // namespace roofline::cuda
