// The contract between the compiler plugin, the runtime in the program, and the profiler outside.
//
// The profiler makes one shared mapping and names it in the environment. Each thread of the program
// takes a slot there, and keeps in it the id of the kernel that it is in. For each module that it
// enters it takes a block of counters, whose meaning is in that module's manifest. All of this
// lives outside the program's own memory, so it outlasts a crash.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace roofline::abi {

inline constexpr const char* kMappingVariable = "ROOFLINE_PROFILE";
inline constexpr std::uint64_t kMagic = 0x01'65'6E'69'6C'66'6F'72;

/// `Counters* attach(Module*)`: a thread calls it once for each module.
inline constexpr const char* kAttachFunction = "roofline_rt_attach";
/// `void trace(const void* address, uint64_t bytes, uint64_t tag)`, in the traffic run.
inline constexpr const char* kTraceFunction = "roofline_rt_trace";

/// A kernel's id is a hash of its place in the source, so modules agree on it without a lookup.
/// Its low bits are clear, and carry flags.
inline constexpr std::uint64_t kIdMask = ~std::uint64_t{0xFFFF};

// Values of a slot's marker.
inline constexpr std::uint64_t kOutside = 0;          ///< In no counted code.
inline constexpr std::uint64_t kInUncountedCall = 1;  ///< Added to the id of the caller.
inline constexpr std::uint64_t kWaiting = 2;          ///< At a barrier, join or sleep.

// Parts of an access's tag, beside the kernel's id.
inline constexpr std::uint64_t kBytesMask = 0x1FFF;
inline constexpr std::uint64_t kMostAccessBytes = 0x1000;
inline constexpr std::uint64_t kWrite = 0x8000;
inline constexpr std::uint64_t kNonTemporal = 0x2000;
inline constexpr std::uint64_t kBulk = 0x4000;  ///< Part of a long `memcpy` or `memset`.

inline constexpr std::size_t kPageBytes = 4096;
inline constexpr std::size_t kSlotCount = 2048;
inline constexpr std::size_t kRingAccesses = 1 << 15;

/// Of a place in the mapping, from its start. 0 is none.
using Offset = std::uint64_t;

/// A module's own variable.
struct Module {
  const char* manifest;
  std::uint64_t manifest_bytes;
  std::uint64_t counter_count;
  std::atomic<Offset> record;
};

/// Its manifest follows it.
struct ModuleRecord {
  std::uint64_t manifest_bytes;
  std::uint64_t counter_count;
};

/// The module's counters follow it. Starts on a page, so that a forked child can map its own there.
struct Counters {
  std::atomic<std::uint64_t>* marker;  ///< As the program addresses it.
  Offset record;
  Offset next;  ///< Of the same slot.
};

struct Access {
  std::uint64_t address;
  std::uint64_t tag;
};

/// The program writes accesses and the profiler reads them.
struct Ring {
  alignas(128) std::atomic<std::uint64_t> written;
  alignas(128) std::atomic<std::uint64_t> read;
  alignas(128) Access accesses[kRingAccesses];
};

/// A thread that ends leaves its slot, with the counters in it, to the next one.
struct alignas(kPageBytes) Slot {
  std::atomic<std::uint64_t> marker;
  alignas(128) std::atomic<std::int32_t> process;  ///< 0 while the slot is free.
  std::atomic<Offset> first_counters;
  std::atomic<Offset> ring;
};

/// All else is allocated after it, in whole pages.
struct Header {
  std::uint64_t magic;
  std::uint64_t mapping_bytes;
  std::int32_t profiler_process;
  std::atomic<Offset> allocated;
  std::atomic<std::uint32_t> slots_used;
  std::atomic<bool> exited;      ///< The profiler's child ran its exit handlers.
  std::atomic<bool> overflowed;  ///< Some thread found no room, and its work is lost.
  Slot slots[kSlotCount];
};

template <class T>
T* at(Header* header, Offset offset) {
  return reinterpret_cast<T*>(reinterpret_cast<char*>(header) + offset);
}

}  // namespace roofline::abi
