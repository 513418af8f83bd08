// Feeds a running program's accesses to the cache simulator.
#include "features/profile/traffic.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <thread>
#include <unordered_map>

#include "features/cache/footprint.hpp"
#include "features/cache/hierarchy.hpp"

namespace roofline::profile {
namespace {

constexpr double kSameWork = 0.01;

struct KernelState {
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  cache::Traffic traffic;
  cache::Footprint footprint;
};

/// A run that did far less or more work shows the same ratios only if both were repeating a pass.
bool stands_for(const SimulatedTraffic& traffic, double requested) {
  constexpr double kNearlyTheSame = 2;
  constexpr double kLeastPasses = 3;
  const auto [less, more] = std::minmax({traffic.bytes.at(Level::l1).total(), requested});
  return more <= kNearlyTheSame * less || less >= kLeastPasses * traffic.footprint;
}

class Simulation {
 public:
  explicit Simulation(const Device& device) : hierarchy_(device), levels_(levels_of(device)) {}

  /// Takes a turn's worth of accesses from each thread. Returns how many there were.
  std::uint64_t drain(const Mapping& mapping) {
    // Short turns interleave the threads finely in the caches that they share.
    constexpr std::uint64_t kTurn = abi::kRingAccesses / 8;
    std::uint64_t drained = 0;
    const auto slots = mapping.used_slots();
    for (std::size_t thread = 0; thread < slots.size(); ++thread) {
      const abi::Offset offset = slots[thread].ring;
      if (offset == 0) {
        continue;
      }
      abi::Ring& ring = mapping.view<abi::Ring>(offset).front();
      const std::uint64_t first = ring.read;
      const std::uint64_t count = std::min(ring.written - first, kTurn);
      cache::Core core = hierarchy_.core(static_cast<int>(thread));
      const std::uint64_t space = address_space(thread, slots[thread].process);
      for (std::uint64_t i = first; i < first + count; ++i) {
        const abi::Access& access = ring.accesses[i % abi::kRingAccesses];
        simulate(core, (access.address & kAddressMask) | space, access.tag);
      }
      ring.read = first + count;
      drained += count;
    }
    return drained;
  }

  [[nodiscard]] TrafficByKernel result() const {
    const auto in_bytes = [&](std::uint64_t lines) {
      return static_cast<double>(lines) * hierarchy_.line_bytes();
    };
    TrafficByKernel result;
    for (const auto& [id, state] : kernels_) {
      SimulatedTraffic& traffic = result[id];
      traffic.footprint = static_cast<double>(state.footprint.bytes());
      traffic.bytes[levels_.front()] = {static_cast<double>(state.read),
                                        static_cast<double>(state.written)};
      for (std::size_t i = 1; i < levels_.size(); ++i) {
        const cache::Lines& lines = state.traffic.at(i - 1);
        traffic.bytes[levels_[i]] = {in_bytes(lines.filled), in_bytes(lines.written_back)};
      }
    }
    return result;
  }

 private:
  static constexpr unsigned kAddressBits = 48;
  static constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kAddressBits) - 1;

  /// High address bits that keep the memory of different processes apart.
  std::uint64_t address_space(std::size_t thread, std::int32_t process) {
    constexpr std::uint64_t kProcessMask = 0x7FFF;
    // A thread that has ended leaves no process in its slot, but may leave accesses.
    if (process != 0) {
      last_process_.at(thread) = process;
    }
    const std::int32_t owner =
        last_process_.at(thread) ? last_process_.at(thread) : last_process_[0];
    return ((owner - last_process_[0]) & kProcessMask) << kAddressBits;
  }

  void simulate(cache::Core& core, std::uint64_t address, std::uint64_t tag) {
    if (const KernelId id = tag & abi::kIdMask; id != current_id_ || current_ == nullptr) {
      current_id_ = id;
      current_ = &kernels_[id];
    }
    const std::uint64_t bytes = tag & abi::kBytesMask;
    cache::Use use = cache::Use::read;
    if ((tag & abi::kNonTemporal) != 0) {
      use = cache::Use::bypass;
    } else if ((tag & abi::kWrite) != 0) {
      // The C library copies and fills long ranges with string or streaming stores.
      use = (tag & abi::kBulk) != 0 ? cache::Use::overwrite : cache::Use::write;
    }
    (use == cache::Use::read ? current_->read : current_->written) += bytes;
    current_->footprint.add(address, bytes);
    core.access(address, bytes, use, current_->traffic);
  }

  cache::Hierarchy hierarchy_;
  std::vector<Level> levels_;
  std::unordered_map<KernelId, KernelState> kernels_;
  KernelId current_id_ = 0;
  KernelState* current_ = nullptr;
  std::array<std::int32_t, abi::kSlotCount> last_process_{};
};

}  // namespace

TrafficByKernel watch_traffic_run(const Mapping& mapping, const Device& device,
                                  const std::function<bool()>& is_running) {
  // Reading right behind the writer would pull its cache lines back and forth.
  constexpr std::uint64_t kWorthATurn = 256;
  Simulation simulation(device);
  while (is_running()) {
    if (simulation.drain(mapping) < kWorthATurn) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  // The bound is for children of the program that are still writing.
  for (std::uint64_t left = abi::kRingAccesses; left > 0 && simulation.drain(mapping) > 0; --left) {
  }
  return simulation.result();
}

bool same_work(const std::map<KernelId, Kernel>& kernels, const TrafficByKernel& traffic) {
  double counted = 0;
  double traced = 0;
  for (const auto& [id, kernel] : kernels) {
    counted += requested_bytes(kernel.work);
  }
  for (const auto& [id, simulated] : traffic) {
    traced += simulated.bytes.at(Level::l1).total();
  }
  return std::abs(counted - traced) <= kSameWork * counted;
}

void carry_over(const TrafficByKernel& traffic, const Device& device,
                std::map<KernelId, Kernel>& kernels) {
  for (auto& [id, kernel] : kernels) {
    Workload& work = kernel.work;
    const double requested = requested_bytes(work);
    const auto found = traffic.find(id);
    if (requested == 0) {
      for (const Level level : levels_of(device)) {
        work.bytes[level] = {};
      }
      work.footprint = 0;
    } else if (found != traffic.end() && stands_for(found->second, requested)) {
      const double scale = requested / found->second.bytes.at(Level::l1).total();
      for (const auto& [level, bytes] : found->second.bytes) {
        work.bytes.try_emplace(level, Bytes{bytes.read * scale, bytes.written * scale});
      }
      work.footprint = std::min(found->second.footprint, requested);
      work.traffic_origin = std::abs(scale - 1) > kSameWork ? Origin::estimated : Origin::simulated;
    }
  }
}

}  // namespace roofline::profile
