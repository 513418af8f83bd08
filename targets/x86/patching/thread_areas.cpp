// The memory that a process shares with roofline.
#include "targets/x86/patching/thread_areas.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"
#include "targets/x86/patching/access_tracer.hpp"

namespace roofline::x86 {
namespace {

// Address space only: pages are taken as they are touched.
constexpr std::size_t kMostThreads = 1 << 13;
constexpr std::size_t kBytes = kMostThreads * sizeof(ThreadArea);

}  // namespace

long require(long result, std::string_view wanted) {
  if (result < 0) {
    throw Error(fmt::format("the system refused {} ({})", wanted,
                            system_message(static_cast<int>(-result))));
  }
  return result;
}

ThreadAreas::ThreadAreas(const RemoteCall& call, pid_t thread, Address empty_text,
                         std::size_t threads, std::uint64_t traced_lines)
    : in_view_(std::min(2 * threads, kMostThreads)), traced_lines_(traced_lines) {
  constexpr std::string_view kWanted = "memory for its counters";
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  const std::uint64_t theirs = require(call(SYS_memfd_create, {empty_text, MFD_CLOEXEC}), kWanted);
  const int ours = open(fmt::format("/proc/{}/fd/{}", thread, theirs).c_str(), O_RDWR | O_CLOEXEC);
  void* memory = ours >= 0 && ftruncate(ours, kBytes) == 0
                     ? mmap(nullptr, kBytes, kAccess, MAP_SHARED, ours, 0)
                     : MAP_FAILED;
  const long view =
      memory == MAP_FAILED
          ? -errno
          : call(SYS_mmap, {0, in_view_ * sizeof(ThreadArea), kAccess, MAP_SHARED, theirs, 0});
  close(ours);
  call(SYS_close, {theirs});
  if (view < 0 && memory != MAP_FAILED) {
    munmap(memory, kBytes);
  }
  view_ = require(view, kWanted);
  areas_ = static_cast<ThreadArea*>(memory);
}

ThreadAreas::~ThreadAreas() {
  munmap(areas_, kBytes);
}

void ThreadAreas::seat(TracedThread& thread, const RemoteCall& call) {
  if (numbers_.contains(thread.id)) {
    return;
  }
  const std::size_t number = std::ranges::find(seats_, 0, &Seat::thread) - seats_.begin();
  if (number == in_view_) {
    // With no old size this maps the same memory once more, and needs no descriptor.
    const std::size_t bytes = 2 * in_view_ * sizeof(ThreadArea);
    view_ = require(bytes <= kBytes ? call(SYS_mremap, {view_, 0, bytes, MREMAP_MAYMOVE}) : -ENOMEM,
                    "memory for the counters of so many threads");
    in_view_ *= 2;
  }
  if (number == seats_.size()) {
    seats_.push_back({&areas_[number], view_ + (number * sizeof(ThreadArea))});
    prepare_for_tracing(areas_[number], seats_.back().address, traced_lines_);
  }
  seats_[number].thread = thread.id;
  numbers_[thread.id] = number;
  thread.registers.gs_base = seats_[number].address;
}

void ThreadAreas::unseat(pid_t thread) {
  if (const auto seated = numbers_.extract(thread)) {
    seats_[seated.mapped()].thread = 0;
    seats_[seated.mapped()].area->marker = kInNoCopy;
  }
}

std::optional<std::size_t> ThreadAreas::number_of(pid_t thread) const {
  const auto found = numbers_.find(thread);
  return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace roofline::x86
