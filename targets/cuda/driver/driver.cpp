// Starts the CUDA driver, and puts its failures into words.
#include "targets/cuda/driver/driver.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "roofline/model/error_kinds.hpp"

namespace roofline::cuda {
namespace {

constexpr Status kOutOfMemory = 2;          // CUDA_ERROR_OUT_OF_MEMORY
constexpr Status kStub = 34;                // CUDA_ERROR_STUB_LIBRARY
constexpr Status kUnavailable = 46;         // CUDA_ERROR_DEVICE_UNAVAILABLE
constexpr Status kNoDevice = 100;           // CUDA_ERROR_NO_DEVICE
constexpr Status kNoCompiler = 221;         // CUDA_ERROR_JIT_COMPILER_NOT_FOUND
constexpr Status kPtxTooNew = 222;          // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
constexpr Status kCompilerDisabled = 223;   // CUDA_ERROR_JIT_COMPILATION_DISABLED
constexpr Status kMismatchedInstall = 803;  // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH

// The first with every call in `Driver`.
constexpr int kOldestVersion = 11040;

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string_view remedy_for(Status status) {
  switch (status) {
    case kOutOfMemory:
    case kUnavailable:
      return "; stop other programs on this GPU, or pick another device";
    case kNoCompiler:
      return "; install the driver's libnvidia-ptxjitcompiler";
    case kPtxTooNew:
      return "; update the NVIDIA driver";
    case kCompilerDisabled:
      return "; unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT";
    case kMismatchedInstall:
      return "; after an update of the driver, restart the machine";
    default:
      return "";
  }
}

Library load_driver() {
  return {{"libcuda.so.1"},
          "there is no GPU to use: the NVIDIA driver is missing or does not load"};
}

}  // namespace

Driver::Driver() : library(failing_as<NoDevice>(load_driver)) {
  const Status status = init(0);
  if (status == kStub) {
    throw NoDevice(
        "there is no GPU to use: libcuda.so.1 is the toolkit's stub; install the NVIDIA driver, "
        "and take the stubs folder out of LD_LIBRARY_PATH");
  }
  if (status == kNoDevice) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    throw NoDevice(fmt::format(
        "there is no GPU to use: the NVIDIA driver sees none{}",
        visible != nullptr ? fmt::format(" with CUDA_VISIBLE_DEVICES set to '{}'", visible) : ""));
  }
  check(status, init.name());
  call(get_version, &version);
  require_version(kOldestVersion);
}

void Driver::require_version(int needed) const {
  if (version < needed) {
    throw Error(
        fmt::format("the NVIDIA driver is too old: it runs CUDA {}, and {} is needed; update it",
                    version_text(version), version_text(needed)));
  }
}

void Driver::check(Status status, const char* call) const {
  if (status == 0) {
    return;
  }
  const char* name = nullptr;
  const char* text = nullptr;
  const bool known = error_name(status, &name) == 0 && error_text(status, &text) == 0;
  throw Error(
      fmt::format("{} failed: {}{}", call,
                  known ? fmt::format("{} ({})", text, name) : fmt::format("error {}", status),
                  remedy_for(status)));
}

}  // namespace roofline::cuda
