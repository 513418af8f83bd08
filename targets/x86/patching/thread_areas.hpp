// The memory that a process shares with roofline, with an area for each of its threads.
#pragma once

#include <functional>
#include <map>

#include "targets/x86/patching/address_space.hpp"
#include "targets/x86/patching/thread_area.hpp"
#include "targets/x86/patching/tracer.hpp"

namespace roofline::x86 {

/// Has the process make a system call. A failure is a negative `errno`.
using RemoteCall = std::function<long(long, const std::array<std::uint64_t, 6>&)>;

class ThreadAreas {
 public:
  /// A thread that ends leaves it, with its counts, to the next.
  struct Seat {
    ThreadArea* area;
    Address address;   ///< As the process sees it.
    pid_t thread = 0;  ///< 0 while it is free.
  };

  /// `thread` is the one that makes the calls, and `empty_text` any zero byte in its memory.
  ThreadAreas(const RemoteCall& call, pid_t thread, Address empty_text, std::size_t threads,
              std::uint64_t traced_lines);
  ThreadAreas(const ThreadAreas&) = delete;
  ThreadAreas& operator=(const ThreadAreas&) = delete;
  ~ThreadAreas();

  /// Points its GS at an area. Throws if there can be no more.
  void seat(TracedThread& thread, const RemoteCall& call);
  void unseat(pid_t thread);

  [[nodiscard]] std::optional<std::size_t> number_of(pid_t thread) const;
  [[nodiscard]] const std::vector<Seat>& seats() const { return seats_; }

 private:
  ThreadArea* areas_ = nullptr;
  Address view_ = 0;  ///< The latest and largest of the process's mappings.
  std::size_t in_view_;
  std::uint64_t traced_lines_;
  std::vector<Seat> seats_;
  std::map<pid_t, std::size_t> numbers_;
};

/// Throws an Error that says what the process was refused, if `result` is a failure.
long require(long result, std::string_view wanted);

}  // namespace roofline::x86
