// What counted copies keep for each thread. They reach it through GS, which Linux programs leave
// free, so they need neither a register nor the stack. roofline maps the same memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

#include "features/runtime/abi.hpp"

namespace roofline::x86 {

/// Numbers the kernels of a process's copies.
using PlaceNumber = std::uint32_t;
inline constexpr PlaceNumber kInNoCopy = 0;

inline constexpr std::size_t kMostCounters = 1 << 15;

/// The process sees each area a second time, so far above the first. A copy begins with a store
/// there. If the program has set GS itself, that meets no memory, and faults before harm is done.
inline constexpr std::uint64_t kMirrorDistance = 0x3A50'0000'0000;

struct alignas(abi::kPageBytes) ThreadArea {
  std::atomic<PlaceNumber> marker;
  std::uint8_t probe;                    ///< What that store hits.
  alignas(128) std::uint64_t saved[16];  ///< By the number of the register.
  std::uint16_t flags;                   ///< AH as `lahf` leaves it, and AL as `seto` does.
  std::uint32_t gather_mask;
  std::uint64_t gather_base;
  alignas(64) std::uint8_t gather_indices[64];
  alignas(64) std::uint8_t tile_configuration[64];
  timespec pause;
  std::uint64_t pause_address;  ///< As the program sees it.
  /// In trace windows, where the program has the marker of the code from our compilers. For a
  /// thread that has none, it leads to `no_marker`.
  std::atomic<std::uint64_t> marker_address;
  std::uint64_t no_marker;
  std::uint32_t random;
  std::uint32_t until_census[1024];  ///< By a hash of the access's place in the code.
  std::uint64_t counters[kMostCounters];
  alignas(abi::kPageBytes) abi::Ring ring;  ///< An area has it only if accesses may be traced.
};

}  // namespace roofline::x86
