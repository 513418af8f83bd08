// Asks the driver about one GPU.
#include "targets/cuda/driver/gpu.hpp"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "roofline/model/error.hpp"
#include "targets/cuda/code/architectures.hpp"

namespace roofline::cuda {
namespace {

constexpr int kMultiprocessors = 16;  // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
constexpr int kMemoryKilohertz = 36;  // CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
constexpr int kBusBits = 37;          // CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH
constexpr int kL2Bytes = 38;          // CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
constexpr int kMajor = 75;            // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kMinor = 76;            // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
constexpr int kSharedBytes = 81;      // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR

constexpr int kLongestText = 255;

Gpu gpu_at(const Driver& driver, int index) {
  Gpu gpu{.index = index};
  driver.call(driver.device_at, &gpu.handle, index);
  const auto attribute = [&](int which) {
    int value = 0;
    driver.call(driver.device_attribute, &value, which, gpu.handle);
    return value;
  };
  std::array<char, kLongestText + 1> text{};
  driver.call(driver.device_name, text.data(), kLongestText, gpu.handle);
  gpu.name = text.data();
  if (driver.device_bus_id(text.data(), kLongestText, gpu.handle) == 0) {
    gpu.bus_id = text.data();
  }
  std::array<std::uint8_t, 16> uuid{};
  driver.call(driver.device_uuid, uuid.data(), gpu.handle);
  gpu.uuid = fmt::format("{:02x}", fmt::join(uuid, ""));
  gpu.capability = (10 * attribute(kMajor)) + attribute(kMinor);
  gpu.multiprocessors = attribute(kMultiprocessors);
  gpu.shared_bytes = attribute(kSharedBytes);
  gpu.l2_bytes = attribute(kL2Bytes);
  // The reported clock is half the rate of transfers, for GDDR and HBM alike.
  gpu.bus_bytes_per_second = 2 * 1e3 * attribute(kMemoryKilohertz) * attribute(kBusBits) / 8;
  return gpu;
}

}  // namespace

Gpu find_gpu(const Driver& driver, int index) {
  int count = 0;
  driver.call(driver.device_count, &count);
  if (count == 0) {
    throw NoDevice("there is no GPU to use: the NVIDIA driver sees none");
  }
  if (index < 0 || index >= count) {
    std::vector<std::string> visible;
    visible.reserve(count);
    for (int other = 0; other < count; ++other) {
      visible.push_back(fmt::format("{} ({})", other, gpu_at(driver, other).name));
    }
    throw UsageError(
        fmt::format("there is no GPU {}; choose from {}", index, fmt::join(visible, ", ")));
  }
  return gpu_at(driver, index);
}

Device device_of(const Gpu& gpu) {
  constexpr int kLineBytes = 128;
  const Architecture& architecture = architecture_of(gpu.capability);
  Device device{
      .name = gpu.name, .kind = DeviceKind::gpu, .write_allocate = false, .index = gpu.index};
  device.caches = {
      {.level = Level::l1,
       .bytes = is_portable(architecture) ? gpu.shared_bytes : architecture.l1_kib * 1024L,
       .line_bytes = kLineBytes,
       .ways = 0,
       .instances = gpu.multiprocessors},
      {.level = Level::l2, .bytes = gpu.l2_bytes, .line_bytes = kLineBytes, .ways = 0}};
  device.architecture = fmt::format("sm_{}", gpu.capability);
  device.multiprocessors = gpu.multiprocessors;
  device.note = architecture.note;
  return device;
}

}  // namespace roofline::cuda
