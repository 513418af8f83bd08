// The memory that a process shares with roofline.
#include "targets/x86/patching/thread_areas.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "roofline/model/error.hpp"
#include "targets/x86/patching/copies/access_tracer.hpp"

namespace roofline::x86 {
namespace {

// Address space only: pages are taken as they are touched.
constexpr std::size_t kMostThreads = 1 << 13;

/// Far from the places that the kernel or a program would choose, with room for the mirror too.
Address room_for_areas(const AddressSpace& space, std::size_t bytes) {
  constexpr Address kStep = 0x0111'0000'0000;
  for (Address start = 10 * kStep; start < kMirrorDistance; start += kStep) {
    const auto is_free = [&](Address own) { return space.room_for(bytes, {own, own + 1}, own); };
    if (is_free(start) && is_free(start + kMirrorDistance)) {
      return start;
    }
  }
  throw Error("its address space has no room for counters");
}

}  // namespace

ThreadAreas::ThreadAreas(GuestMemory& guest, const RemoteCall& call, pid_t thread,
                         Address empty_text, std::size_t threads, std::uint64_t traced_lines)
    : guest_(&guest),
      area_bytes_(traced_lines != 0 ? sizeof(ThreadArea) : offsetof(ThreadArea, ring)),
      in_view_(std::min(threads, kMostThreads)),
      traced_lines_(traced_lines) {
  constexpr std::string_view kWanted = "memory for its counters";
  const std::size_t bytes = kMostThreads * area_bytes_;
  view_ = room_for_areas(AddressSpace::of(thread), bytes);
  const std::uint64_t theirs = require(call(SYS_memfd_create, {empty_text, MFD_CLOEXEC}), kWanted);
  const int ours = open(fmt::format("/proc/{}/fd/{}", thread, theirs).c_str(), O_RDWR | O_CLOEXEC);
  void* memory = ours >= 0 && ftruncate(ours, static_cast<off_t>(bytes)) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ours, 0)
                     : MAP_FAILED;
  long result = memory == MAP_FAILED ? -errno : 0;
  for (const Address start : {view_, view_ + kMirrorDistance}) {
    result = result < 0 ? result : guest.map_shared(call, start, in_view_ * area_bytes_, theirs);
  }
  close(ours);
  call(SYS_close, {theirs});
  if (result < 0 && memory != MAP_FAILED) {
    munmap(memory, bytes);
  }
  require(result, kWanted);
  areas_ = static_cast<std::byte*>(memory);
}

ThreadAreas::~ThreadAreas() {
  munmap(areas_, kMostThreads * area_bytes_);
}

void ThreadAreas::seat(TracedThread& thread, const RemoteCall& call) {
  if (numbers_.contains(thread.id)) {
    return;
  }
  const std::size_t number = std::ranges::find(seats_, 0, &Seat::thread) - seats_.begin();
  if (number == in_view_) {
    const std::size_t more = std::min(in_view_ + 1 + (in_view_ / 4), kMostThreads);
    for (const Address start : {view_, view_ + kMirrorDistance}) {
      require(more > in_view_ ? guest_->grow(call, start, more * area_bytes_) : -ENOMEM,
              "memory for the counters of so many threads");
    }
    in_view_ = more;
  }
  if (number == seats_.size()) {
    auto* area = reinterpret_cast<ThreadArea*>(areas_ + (number * area_bytes_));
    seats_.push_back({area, view_ + (number * area_bytes_)});
    prepare_for_tracing(*area, seats_.back().address, traced_lines_);
  }
  seats_[number].thread = thread.id;
  numbers_[thread.id] = number;
  thread.registers.gs_base = seats_[number].address;
}

bool ThreadAreas::is_seat(Address address) const {
  return Range{view_, view_ + (seats_.size() * area_bytes_)}.contains(address);
}

void ThreadAreas::unseat(pid_t thread) {
  if (const auto seated = numbers_.extract(thread)) {
    seats_[seated.mapped()].thread = 0;
    seats_[seated.mapped()].area->marker = kInNoCopy;
    seats_[seated.mapped()].lead_to_marker(0);
  }
}

std::optional<std::size_t> ThreadAreas::number_of(pid_t thread) const {
  const auto found = numbers_.find(thread);
  return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace roofline::x86
