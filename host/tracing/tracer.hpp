// Stops the threads of other processes with ptrace, and lets them go on as if nothing had happened.
//
// A thread is attached only for the moment of a sample, until its process is followed. From then on
// its signals, new threads, forks and `exec` all pass through here, and its system calls for as
// long as those are few. Only the thread that made the tracer may use it.
#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/user.h>

#include <array>
#include <chrono>
#include <csignal>
#include <map>
#include <optional>
#include <vector>

#include "host/tracing/allowance.hpp"
#include "host/tracing/interrupted_call.hpp"

namespace roofline::host {

inline constexpr int kSystemCallSignal = SIGTRAP | 0x80;
/// The CS of a 64-bit program.
inline constexpr unsigned kUserCode64 = 0x33;

/// For a thread at a stop with that signal.
bool is_entering_call(pid_t thread);

/// While it is stopped, its registers and signal may be changed here.
struct TracedThread {
  pid_t process = 0;
  pid_t id = 0;
  user_regs_struct registers{};
  int signal = 0;                                  ///< That it is about to get.
  std::optional<std::uint64_t> protected_address;  ///< If that signal is for a forbidden access.

  [[nodiscard]] bool is_in_system_call() const {
    return static_cast<long>(registers.orig_rax) >= 0;
  }
  /// The CPU sets the resume flag where it has to run the instruction again, as after a page fault.
  [[nodiscard]] bool has_faulted() const {
    constexpr std::uint64_t kResumeFlag = 1U << 16U;
    return (registers.eflags & kResumeFlag) != 0;
  }
  [[nodiscard]] bool is_waiting_for_others() const {
    return registers.orig_rax == SYS_sched_yield || registers.orig_rax == SYS_futex;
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
  /// A child that only borrows its parent's memory, as after `vfork`, is not passed.
  virtual void on_fork(pid_t parent, TracedThread& child) = 0;
  virtual void on_new_process(pid_t process) = 0;
  virtual void on_exec(pid_t process) = 0;
  /// When it began the sleep from which it has just been woken, if that is known.
  virtual std::optional<InterruptedCall::Clock::time_point> asleep_since(
      const TracedThread& thread) = 0;
};

class Tracer {
 public:
  using Seconds = std::chrono::duration<double>;
  enum class Following : std::uint8_t {
    none,
    at_first,  ///< As `events`, but it is detached once its allowance is used up.
    events,    ///< And system calls, while the thread's allowance lasts.
    system_calls,
  };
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
  /// That, and asks all to stop.
  void ask_to_stop(pid_t process);
  /// Stops all its threads, or those that do so soon. `release` must follow.
  Held hold(pid_t process);
  void release(pid_t process, Following following);
  void forget(pid_t process);

  /// While so many of its threads are outside system calls, the others wait at their next stop.
  /// 0 is no limit. Returns whether any wait.
  bool limit_running(pid_t process, std::size_t threads);

  [[nodiscard]] Following following(pid_t process) const;
  [[nodiscard]] bool is_held(pid_t process) const;
  /// Whether job control has stopped it, which its parent is not told while it is attached.
  [[nodiscard]] bool is_suspended(pid_t thread) const;
  /// Whether it was seen to start a system call, and has not been let go on from its end.
  [[nodiscard]] bool is_in_call(pid_t thread) const;
  /// Whether `on_interrupt` is still to come. A signal that arrives first uses the request up.
  [[nodiscard]] bool will_report_stop(pid_t thread) const;
  /// Whether its system calls would be watched again after a stop.
  [[nodiscard]] bool may_watch_again(pid_t thread) const;
  /// Waits a little for the threads of processes that are not followed to be detached.
  void await_detaching();

  [[nodiscard]] bool can_call(const TracedThread& thread) const;
  /// Whether it was stopped in a system call of its own. It can make another too, at more cost.
  [[nodiscard]] bool can_call_between(const TracedThread& thread) const;
  /// Has such a thread, or a new one, make a system call with the instruction at `address`. A
  /// failure is a negative `errno`. One that was about to make a call of its own starts that anew.
  long system_call(TracedThread& thread, std::uint64_t address, long number,
                   const std::array<std::uint64_t, 6>& arguments);

 private:
  enum class Stop : std::uint8_t {
    none,
    in_signal_path,
    by_job_control,
    before_system_call,
    after_system_call,
    in_system_call,
  };

  struct Thread : TracedThread {
    Stop stop = Stop::none;
    user_regs_struct in_kernel{};
    bool is_interrupted = false;  ///< Its stop for that is still to come.
    bool is_watched = false;      ///< It stops at its system calls.
    bool is_in_call = false;
    bool is_in_vfork = false;
    bool is_suspended = false;  ///< By job control.
    Allowance allowance;
    InterruptedCall call;
  };
  struct Process {
    Following following = Following::none;
    bool is_held = false;
    std::size_t most_running = 0;
    pid_t last_in_turn = 0;
    bool has_waiting_threads = false;
  };

  int attach(pid_t process, pid_t thread);
  bool take_events();
  void take_event(pid_t id);
  void handle(pid_t id, int status);
  void handle_signal(Thread& thread);
  void handle_system_call(Thread& thread);
  bool handle_exec(pid_t id);
  void adopt_child(const Thread& parent, bool is_vfork);
  void stop_overdue_waits();
  bool watches_calls(const Thread& thread);
  void resume(Thread& thread);
  void resume_all(pid_t process);

  TraceListener* listener_;
  pid_t child_;
  std::map<pid_t, Thread> threads_;  ///< Those that are attached.
  std::map<pid_t, Process> processes_;
  std::map<pid_t, int> early_stops_;  ///< Of new threads whose maker has not yet told of them.
  Allowance for_new_processes_{3 * Allowance::kMostCalls, 3 * Allowance::kMostCalls};
  std::optional<InterruptedCall::Clock::time_point> next_deadline_;
  bool is_closing_ = false;
  sigset_t old_mask_{};
  struct sigaction old_action_ = {};
  timer_t timer_{};
};

}  // namespace roofline::host
