// Stops the threads of other processes with ptrace.
#include "targets/x86/patching/tracer.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "targets/x86/patching/proc_files.hpp"

namespace roofline::x86 {
namespace {

using Clock = std::chrono::steady_clock;

constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                          PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
constexpr int kSystemCallSignal = SIGTRAP | 0x80;

sigset_t child_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

/// Attaching waits while the process is in `exec`, which waits for us to take the end of its other
/// threads. The kernel would start that call again after any signal; this makes it fail.
void abandon_ptrace(int /*signal*/, siginfo_t* /*cause*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (registers[REG_RAX] == SYS_ptrace &&
      std::memcmp(std::bit_cast<const void*>(registers[REG_RIP]), "\x0F\x05", 2) == 0) {
    registers[REG_RAX] = -EINTR;
    registers[REG_RIP] += 2;
  }
}

bool is_entering_call(pid_t thread) {
  __ptrace_syscall_info call{};
  ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call);
  return call.op == PTRACE_SYSCALL_INFO_ENTRY;
}

}  // namespace

Tracer::Tracer(TraceListener& listener, pid_t child) : listener_(&listener), child_(child) {
  const sigset_t set = child_signal();
  pthread_sigmask(SIG_BLOCK, &set, &old_mask_);
  struct sigaction action = {};
  action.sa_sigaction = abandon_ptrace;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGCHLD, &action, &old_action_);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGCHLD;
  event._sigev_un._tid = gettid();
  constexpr timespec kPeriod = {.tv_sec = 0, .tv_nsec = 50'000'000};
  constexpr itimerspec kTimes = {kPeriod, kPeriod};
  timer_create(CLOCK_MONOTONIC, &event, &timer_);
  timer_settime(timer_, 0, &kTimes, nullptr);
}

Tracer::~Tracer() {
  is_closing_ = true;
  processes_.clear();
  for (const auto& [id, status] : early_stops_) {
    ptrace(PTRACE_DETACH, id, 0, 0);
  }
  for (auto next = threads_.begin(); next != threads_.end();) {
    Thread& thread = (next++)->second;
    if (thread.stop != Stop::none) {
      resume(thread);
    } else {
      interrupt(thread.process, thread.id);
    }
  }
  for (const auto end = Clock::now() + Seconds(0.2); !threads_.empty() && Clock::now() < end;) {
    serve(Seconds(1e-3));
  }
  timer_delete(timer_);
  sigaction(SIGCHLD, &old_action_, nullptr);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

int Tracer::attach(pid_t process, pid_t thread) {
  if (threads_.contains(thread)) {
    return 0;
  }
  const sigset_t set = child_signal();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  const int failure = ptrace(PTRACE_SEIZE, thread, 0, kOptions) == 0 ? 0 : errno;
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  if (failure == 0) {
    threads_[thread].process = process;
    threads_[thread].id = thread;
  }
  return failure;
}

int Tracer::interrupt(pid_t process, pid_t thread) {
  if (const int failure = attach(process, thread)) {
    return failure;
  }
  Thread& own = threads_.at(thread);
  if (own.stop != Stop::none || std::exchange(own.is_interrupted, true) ||
      ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0) {
    return 0;
  }
  threads_.erase(thread);
  return ESRCH;
}

void Tracer::serve(Seconds patience) {
  if (take_events() || patience.count() <= 0) {
    return;
  }
  const auto nanoseconds = std::chrono::duration_cast<std::chrono::nanoseconds>(patience).count();
  const timespec limit = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  if (const sigset_t set = child_signal(); sigtimedwait(&set, nullptr, &limit) > 0) {
    take_events();
  }
}

bool Tracer::take_events() {
  // A program can stop as fast as it is served, and the caller has its own work.
  constexpr int kMostEvents = 64;
  int events = 0;
  for (; events < kMostEvents && !threads_.empty(); ++events) {
    siginfo_t next{};
    if (waitid(P_ALL, 0, &next, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || next.si_pid == 0) {
      break;
    }
    if (next.si_code == CLD_TRAPPED || (threads_.contains(next.si_pid) && next.si_pid != child_)) {
      take_event(next.si_pid);
      continue;
    }
    // An end that is not ours to take hides all behind it.
    threads_.erase(next.si_pid);
    std::vector<pid_t> ids;
    ids.reserve(threads_.size());
    for (const auto& [id, thread] : threads_) {
      ids.push_back(id);
    }
    std::ranges::for_each(ids, [&](pid_t id) { take_event(id); });
    break;
  }
  return events > 0;
}

void Tracer::take_event(pid_t id) {
  siginfo_t event{};
  const int ends = id != child_ ? WEXITED : 0;
  const bool is_gone = waitid(P_PID, id, &event, ends | WSTOPPED | WNOHANG | __WALL) != 0;
  if (!is_gone && event.si_code == CLD_TRAPPED) {
    handle(id, event.si_status);
  } else if (is_gone || event.si_pid != 0) {
    threads_.erase(id);
  }
}

/// `status` has the signal in its low byte, and the event above that.
void Tracer::handle(pid_t id, int status) {
  const int signal = status & 0xFF;
  const int event = status >> 8;
  if (event == PTRACE_EVENT_EXEC) {
    forget(id);
    ptrace(PTRACE_DETACH, id, 0, 0);
    listener_->on_exec(id);
    return;
  }
  const auto found = threads_.find(id);
  if (found == threads_.end()) {
    if (event == PTRACE_EVENT_EXIT) {
      ptrace(PTRACE_DETACH, id, 0, 0);
    } else {
      early_stops_[id] = status;
    }
    return;
  }
  Thread& thread = found->second;
  if (ptrace(PTRACE_GETREGS, id, 0, &thread.in_kernel) != 0) {
    return;
  }
  thread.registers = thread.in_kernel;
  thread.stop = Stop::in_system_call;
  if (thread.call.is_active() && signal != kSystemCallSignal) {
    thread.call.conclude(thread.registers, /*has_returned=*/false);
  }
  if (event == PTRACE_EVENT_EXIT) {
    listener_->on_exit(thread);
    threads_.erase(id);
    ptrace(PTRACE_DETACH, id, 0, 0);
    return;
  }
  if (event == PTRACE_EVENT_STOP) {
    thread.stop = signal == SIGTRAP ? Stop::in_signal_path : Stop::by_job_control;
    if (std::exchange(thread.is_interrupted, false) && !is_closing_) {
      listener_->on_interrupt(thread);
    }
  } else if (event != 0) {
    adopt_child(thread);
  } else if (signal == kSystemCallSignal) {
    handle_system_call(thread);
  } else {
    thread.stop = Stop::in_signal_path;
    thread.signal = signal;
    handle_signal(thread);
  }
  if (!processes_[thread.process].is_held) {
    resume(thread);
  }
}

void Tracer::handle_signal(Thread& thread) {
  listener_->on_signal(thread);
  // A fault that names its instruction must name the one at which the thread now is.
  siginfo_t cause{};
  if (thread.registers.rip != thread.in_kernel.rip &&
      (thread.signal == SIGFPE || thread.signal == SIGILL) &&
      ptrace(PTRACE_GETSIGINFO, thread.id, 0, &cause) == 0 && cause.si_code > 0) {
    cause.si_addr = std::bit_cast<void*>(thread.registers.rip);
    ptrace(PTRACE_SETSIGINFO, thread.id, 0, &cause);
  }
}

void Tracer::handle_system_call(Thread& thread) {
  const bool enters = is_entering_call(thread.id);
  if (!enters) {
    thread.call.note_return(thread.registers);
  }
  if (enters && !thread.call.is_active()) {
    listener_->on_system_call(thread);
  } else if (!enters && thread.call.is_active()) {
    // A transfer of several pieces goes on with the next at one more stop.
    const bool did_all = thread.call.conclude(thread.registers, /*has_returned=*/true);
    thread.is_interrupted = thread.is_interrupted || did_all;
  }
}

void Tracer::adopt_child(const Thread& parent) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, parent.id, 0, &message);
  const auto id = static_cast<pid_t>(message);
  int status = 0;
  if (const auto early = early_stops_.extract(id)) {
    status = early.mapped();
  } else if (id > 0 && TEMP_FAILURE_RETRY(waitpid(id, &status, __WALL)) == id &&
             WIFSTOPPED(status)) {
    status >>= 8;
  } else {
    return;
  }
  Thread& child = threads_[id];
  child.id = id;
  if (state_of_thread(parent.process, id) == 0) {
    child.process = id;
    ptrace(PTRACE_GETREGS, id, 0, &child.registers);
    listener_->on_fork(parent.process, child);
    ptrace(PTRACE_SETREGS, id, 0, &child.registers);
    ptrace(PTRACE_DETACH, id, 0, 0);
    threads_.erase(id);
    return;
  }
  child.process = parent.process;
  if (status >> 8 == PTRACE_EVENT_STOP && ptrace(PTRACE_GETREGS, id, 0, &child.registers) == 0) {
    listener_->on_new_thread(child);
    ptrace(PTRACE_SETREGS, id, 0, &child.registers);
  }
  handle(id, status);
}

void Tracer::resume(Thread& thread) {
  const Stop stop = std::exchange(thread.stop, Stop::none);
  const int signal = std::exchange(thread.signal, 0);
  const Following following = processes_[thread.process].following;
  if (stop == Stop::in_signal_path) {
    const user_regs_struct before = thread.registers;
    thread.call.mend(thread.id, thread.registers, signal);
    if (is_closing_ && thread.call.is_active()) {
      thread.call = {};
      thread.registers = before;
    }
  }
  if (std::memcmp(&thread.registers, &thread.in_kernel, sizeof thread.registers) != 0) {
    ptrace(PTRACE_SETREGS, thread.id, 0, &thread.registers);
  }
  // Any stop uses the request up, while the call that it has woken still needs mending.
  thread.is_interrupted = stop == Stop::in_system_call &&
                          (thread.is_interrupted || (is_closing_ && thread.call.is_active()));
  if (thread.is_interrupted) {
    ptrace(PTRACE_INTERRUPT, thread.id, 0, 0);
  }
  if (following == Following::none && !thread.is_interrupted && !thread.call.is_active()) {
    // One that was killed meanwhile stays ours, until its end is taken.
    if (const pid_t id = thread.id; ptrace(PTRACE_DETACH, id, 0, signal) == 0) {
      threads_.erase(id);
    }
  } else if (stop == Stop::by_job_control) {
    ptrace(PTRACE_LISTEN, thread.id, 0, 0);
  } else {
    const bool sees_calls =
        following == Following::system_calls || thread.call.is_active() || thread.call.is_waiting();
    ptrace(sees_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread.id, 0, signal);
  }
}

Tracer::Held Tracer::hold(pid_t process) {
  begin_holding(process);
  Held held;
  for (const auto end = Clock::now() + Seconds(0.25); processes_[process].is_held;
       serve(Seconds(1e-3))) {
    held = {.has_all = true};
    for (const pid_t id : threads_of(process)) {
      const auto found = threads_.find(id);
      if (found != threads_.end() && found->second.stop != Stop::none) {
        held.threads.push_back(&found->second);
      } else if (state_of_thread(process, id) != 0) {
        interrupt(process, id);
        held.has_all = false;
      }
    }
    if (held.has_all || Clock::now() > end) {
      return held;
    }
  }
  // It has become another program.
  return {};
}

void Tracer::release(pid_t process, Following following) {
  processes_[process] = {.following = following};
  for (auto next = threads_.begin(); next != threads_.end();) {
    if (Thread& thread = (next++)->second; thread.process == process && thread.stop != Stop::none) {
      resume(thread);
    }
  }
}

void Tracer::forget(pid_t process) {
  processes_.erase(process);
  std::erase_if(threads_, [&](const auto& entry) { return entry.second.process == process; });
}

bool Tracer::can_call(const TracedThread& thread) const {
  const Thread& own = threads_.at(thread.id);
  return own.stop == Stop::in_signal_path && own.signal == 0 && !own.is_in_system_call();
}

long Tracer::system_call(TracedThread& thread, std::uint64_t address, long number,
                         const std::array<std::uint64_t, 6>& arguments) {
  Thread& own = threads_.at(thread.id);
  user_regs_struct call = thread.registers;
  call.rip = address;
  call.rax = number;
  call.orig_rax = -1;
  std::tie(call.rdi, call.rsi, call.rdx, call.r10, call.r8, call.r9) = std::tuple_cat(arguments);
  std::uint64_t mask = 0;
  std::uint64_t all = ~mask;
  ptrace(PTRACE_GETSIGMASK, thread.id, sizeof mask, &mask);
  ptrace(PTRACE_SETSIGMASK, thread.id, sizeof all, &all);
  ptrace(PTRACE_SETREGS, thread.id, 0, &call);
  own.is_interrupted = false;
  long result = -ESRCH;
  bool was_told_to_stop = false;
  for (siginfo_t event{}; ptrace(PTRACE_SYSCALL, thread.id, 0, 0) == 0;) {
    // An end is left for `take_events`.
    if (TEMP_FAILURE_RETRY(waitid(P_PID, thread.id, &event, WEXITED | WNOWAIT | __WALL)) != 0 ||
        event.si_code != CLD_TRAPPED || event.si_status >> 8 == PTRACE_EVENT_EXIT) {
      return result;
    }
    waitid(P_PID, thread.id, &event, WSTOPPED | WNOHANG | __WALL);
    was_told_to_stop = was_told_to_stop || (event.si_status & 0x7F) != SIGTRAP;
    if (event.si_status == kSystemCallSignal && !is_entering_call(thread.id)) {
      ptrace(PTRACE_GETREGS, thread.id, 0, &call);
      result = static_cast<long>(call.rax);
      break;
    }
    if (event.si_status == SIGSEGV || event.si_status == SIGSYS) {
      was_told_to_stop = false;
      result = -EPERM;
      break;
    }
  }
  ptrace(PTRACE_SETREGS, thread.id, 0, &own.registers);
  own.in_kernel = own.registers;
  ptrace(PTRACE_SETSIGMASK, thread.id, sizeof mask, &mask);
  if (was_told_to_stop) {
    kill(thread.process, SIGSTOP);
  }
  return result;
}

}  // namespace roofline::x86
