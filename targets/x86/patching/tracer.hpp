// Stops the threads of other processes with ptrace, and lets them go on as if nothing had happened.
//
// A thread is attached only for the moment of a sample, until its process is followed. From then on
// its signals, new threads, forks and `exec` all pass through here. Only the thread that made the
// tracer may use it.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <chrono>
#include <csignal>
#include <map>
#include <optional>
#include <vector>

#include "targets/x86/patching/interrupted_call.hpp"

namespace roofline::x86 {

/// While it is stopped, its registers may be changed here.
struct TracedThread {
  pid_t process = 0;
  pid_t id = 0;
  user_regs_struct registers{};

  [[nodiscard]] bool is_in_system_call() const {
    return static_cast<long>(registers.orig_rax) >= 0;
  }
};

/// Each is called while the thread is stopped.
class TraceListener {
 public:
  virtual ~TraceListener() = default;
  virtual void on_interrupt(TracedThread& thread) = 0;
  virtual void on_signal(TracedThread& thread) = 0;
  virtual void on_system_call(TracedThread& thread) = 0;
  virtual void on_new_thread(TracedThread& thread) = 0;
  virtual void on_exit(TracedThread& thread) = 0;
  virtual void on_fork(pid_t parent, TracedThread& child) = 0;
  virtual void on_exec(pid_t process) = 0;
};

class Tracer {
 public:
  using Seconds = std::chrono::duration<double>;
  enum class Following : std::uint8_t { none, events, system_calls };
  struct Held {
    std::vector<TracedThread*> threads;
    bool has_all = false;
  };

  /// The end of `child`, which this process started, is left for its owner to see.
  Tracer(TraceListener& listener, pid_t child);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Asks it to stop, which the listener hears of later. Returns 0 or an `errno`.
  int interrupt(pid_t process, pid_t thread);

  /// Waits at most that long for something to happen, and deals with all that has.
  void serve(Seconds patience);

  /// From now on, each of its threads that stops stays so.
  void begin_holding(pid_t process) { processes_[process].is_held = true; }
  /// Stops all its threads, or those that do so soon. `release` must follow.
  Held hold(pid_t process);
  void release(pid_t process, Following following);
  void forget(pid_t process);

  [[nodiscard]] bool can_call(const TracedThread& thread) const;
  /// Has such a thread, or a new one, make a system call with the instruction at `address`. A
  /// failure is a negative `errno`.
  long system_call(TracedThread& thread, std::uint64_t address, long number,
                   const std::array<std::uint64_t, 6>& arguments);

 private:
  enum class Stop : std::uint8_t { none, in_signal_path, by_job_control, in_system_call };

  struct Thread : TracedThread {
    Stop stop = Stop::none;
    user_regs_struct in_kernel{};
    int signal = 0;
    bool is_interrupted = false;  ///< Its stop for that is still to come.
    InterruptedCall call;
  };
  struct Process {
    Following following = Following::none;
    bool is_held = false;
  };

  int attach(pid_t process, pid_t thread);
  bool take_events();
  void take_event(pid_t id);
  void handle(pid_t id, int status);
  void handle_signal(Thread& thread);
  void handle_system_call(Thread& thread);
  void adopt_child(const Thread& parent);
  void resume(Thread& thread);

  TraceListener* listener_;
  pid_t child_;
  std::map<pid_t, Thread> threads_;  ///< Those that are attached.
  std::map<pid_t, Process> processes_;
  std::map<pid_t, int> early_stops_;  ///< Of new threads whose maker has not yet told of them.
  bool is_closing_ = false;
  sigset_t old_mask_{};
  struct sigaction old_action_ = {};
  timer_t timer_{};
};

}  // namespace roofline::x86
