// Hides a stop from the system call that it cut short.
//
// The kernel starts most calls again by itself. Some fail with EINTR instead, and a transfer that
// has begun returns what it has so far. Without a tracer, only a caught signal does either.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <chrono>
#include <optional>

namespace roofline::x86 {

class InterruptedCall {
 public:
  /// For a thread that is about to go on from a stop, perhaps to take a signal.
  void mend(pid_t thread, user_regs_struct& registers, int signal);

  /// Whether the thread is doing the rest of a transfer, so that its calls must be watched.
  [[nodiscard]] bool is_active() const { return original_.has_value(); }

  /// At any stop but the start of that call: makes it look like the program's own again. Returns
  /// whether it did all that it was asked.
  bool conclude(user_regs_struct& registers, bool has_returned);

  /// Whether it has started a wait with a timeout again, so that its end must be seen.
  [[nodiscard]] bool is_waiting() const { return deadline_.has_value(); }

  /// At the end of any call.
  void note_return(const user_regs_struct& registers);

 private:
  void repeat(pid_t thread, user_regs_struct& registers, int signal);

  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::optional<user_regs_struct> original_;
  long asked_ = 0;
};

}  // namespace roofline::x86
