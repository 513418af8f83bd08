// The memory that a process shares with roofline, with an area for each of its threads.
#pragma once

#include <map>

#include "host/tracing/guest_memory.hpp"
#include "host/tracing/tracer.hpp"
#include "targets/x86/patching/copies/thread_area.hpp"

namespace roofline::x86 {

using namespace host;

class ThreadAreas {
 public:
  /// A thread that ends leaves it, with its counts, to the next.
  struct Seat {
    ThreadArea* area;
    Address address;   ///< As the process sees it.
    pid_t thread = 0;  ///< 0 while it is free.

    /// As the process sees it, or 0 for none.
    void lead_to_marker(Address marker) const {
      area->marker_address = marker != 0 ? marker : address + offsetof(ThreadArea, no_marker);
    }
  };

  /// `thread` is the one that makes the calls, and `empty_text` any zero byte in its memory.
  ThreadAreas(GuestMemory& guest, const RemoteCall& call, pid_t thread, Address empty_text,
              std::size_t threads, std::uint64_t traced_lines);
  ThreadAreas(const ThreadAreas&) = delete;
  ThreadAreas& operator=(const ThreadAreas&) = delete;
  ~ThreadAreas();

  /// Points its GS at an area. Throws if there can be no more.
  void seat(TracedThread& thread, const RemoteCall& call);
  void unseat(pid_t thread);

  [[nodiscard]] bool is_seat(Address address) const;
  [[nodiscard]] std::optional<std::size_t> number_of(pid_t thread) const;
  [[nodiscard]] const std::vector<Seat>& seats() const { return seats_; }

 private:
  GuestMemory* guest_;
  std::size_t area_bytes_;
  std::byte* areas_ = nullptr;
  Address view_ = 0;  ///< Where the process has them.
  std::size_t in_view_;
  std::uint64_t traced_lines_;
  std::vector<Seat> seats_;
  std::map<pid_t, std::size_t> numbers_;
};

}  // namespace roofline::x86
