// Stops the threads of other processes with ptrace.
#include "host/tracing/tracer.hpp"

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

#include "host/tracing/privileged_exec.hpp"
#include "roofline/model/lists.hpp"
#include "system/linux_calls.hpp"
#include "system/proc_files.hpp"

namespace roofline::host {
namespace {

using Clock = std::chrono::steady_clock;

constexpr long kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                          PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;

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

}  // namespace

bool is_entering_call(pid_t thread) {
  // PTRACE_GET_SYSCALL_INFO, whose answer starts with the kind of stop. glibc names it since 2.31.
  constexpr long kGetCallInfo = 0x420E;
  constexpr std::uint8_t kEntry = 1;
  if (std::uint8_t stop = 0; syscall(SYS_ptrace, kGetCallInfo, thread, sizeof stop, &stop) >= 0) {
    return stop == kEntry;
  }
  // Linux answers that since 5.3. Before, the sign of an entry is the result that it presets.
  return ptrace(PTRACE_PEEKUSER, thread, offsetof(user_regs_struct, rax), 0) == -ENOSYS;
}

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
  event._sigev_un._tid = own_thread_id();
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
  await_detaching();
  timer_delete(timer_);
  sigaction(SIGCHLD, &old_action_, nullptr);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

void Tracer::await_detaching() {
  const auto is_leaving = [&](const auto& entry) {
    return following(entry.second.process) == Following::none && !entry.second.is_in_vfork &&
           !is_held(entry.second.process);
  };
  for (const auto end = Clock::now() + Seconds(1);
       std::ranges::any_of(threads_, is_leaving) && Clock::now() < end;) {
    serve(Seconds(1e-3));
  }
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

void Tracer::stop_overdue_waits() {
  next_deadline_.reset();
  for (auto& [id, thread] : threads_) {
    const auto deadline = thread.call.deadline();
    if (deadline && *deadline > Clock::now()) {
      next_deadline_ = std::min(*deadline, next_deadline_.value_or(*deadline));
    } else if (deadline && thread.stop == Stop::none) {
      thread.is_interrupted = true;
      ptrace(PTRACE_INTERRUPT, id, 0, 0);
    }
  }
}

void Tracer::serve(Seconds patience) {
  if (next_deadline_ && Clock::now() >= *next_deadline_) {
    stop_overdue_waits();
  }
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
  constexpr int kMostEvents = 16;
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
    std::vector<pid_t> ids = mapped(threads_, [](const auto& own) -> pid_t { return own.first; });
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

/// Returns whether it is still attached.
bool Tracer::handle_exec(pid_t id) {
  const bool was_followed = following(id) != Following::none;
  const auto former = threads_.find(id);
  const Allowance allowance = former != threads_.end() ? former->second.allowance : Allowance();
  forget(id);
  const bool is_privileged = may_have_lost_privilege(id);
  if (is_privileged) {
    detach_with_privilege(id);
  } else {
    Thread& thread = threads_[id];
    thread.process = thread.id = id;
    thread.allowance = allowance;
    processes_[id].following = was_followed ? Following::at_first : Following::none;
  }
  listener_->on_exec(id);
  return !is_privileged;
}

/// `status` has the signal in its low byte, and the event above that.
void Tracer::handle(pid_t id, int status) {
  const int signal = status & 0xFF;
  const int event = status >> 8;
  if (event == PTRACE_EVENT_EXEC && !handle_exec(id)) {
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
  thread.is_in_vfork = event == PTRACE_EVENT_VFORK;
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
    if (event != PTRACE_EVENT_EXEC) {
      adopt_child(thread, event == PTRACE_EVENT_VFORK);
    }
  } else if (signal == kSystemCallSignal) {
    handle_system_call(thread);
  } else {
    thread.stop = Stop::in_signal_path;
    thread.signal = signal;
    handle_signal(thread);
  }
  if (const Process& process = processes_[thread.process]; !process.is_held) {
    process.most_running == 0 ? resume(thread) : resume_all(thread.process);
  }
}

void Tracer::handle_signal(Thread& thread) {
  siginfo_t cause{};
  const bool is_forbidden = thread.signal == SIGSEGV &&
                            ptrace(PTRACE_GETSIGINFO, thread.id, 0, &cause) == 0 &&
                            cause.si_code == SEGV_ACCERR;
  thread.protected_address =
      is_forbidden ? std::optional(std::bit_cast<std::uint64_t>(cause.si_addr)) : std::nullopt;
  listener_->on_signal(thread);
  // A fault that names its instruction must name the one at which the thread now is.
  if (thread.registers.rip != thread.in_kernel.rip &&
      (thread.signal == SIGFPE || thread.signal == SIGILL) &&
      ptrace(PTRACE_GETSIGINFO, thread.id, 0, &cause) == 0 && cause.si_code > 0) {
    cause.si_addr = std::bit_cast<void*>(thread.registers.rip);
    ptrace(PTRACE_SETSIGINFO, thread.id, 0, &cause);
  }
}

void Tracer::handle_system_call(Thread& thread) {
  const bool enters = is_entering_call(thread.id);
  if (enters) {
    thread.call.note_entry();
    // A team that keeps waking itself would spend the allowance on calls that show nothing, and all
    // its threads would wait at each.
    constexpr double kCostOfWaking = 5;
    const bool is_scarce = thread.allowance.left() < Allowance::kMostCalls / 2;
    thread.allowance.take(is_scarce && thread.is_waiting_for_others() ? kCostOfWaking : 1);
  } else {
    thread.stop = Stop::after_system_call;
  }
  if (enters && !thread.call.is_active()) {
    thread.stop = Stop::before_system_call;
    // It must be detached before this call, and not at a further stop after it.
    thread.is_interrupted = thread.is_interrupted && thread.registers.orig_rax != SYS_ptrace;
    if (thread.registers.cs == kUserCode64) {
      listener_->on_system_call(thread);
    }
  } else if (!enters && thread.call.is_active()) {
    // A transfer of several pieces goes on with the next at one more stop.
    const bool did_all = thread.call.conclude(thread.registers, /*has_returned=*/true);
    thread.is_interrupted = thread.is_interrupted || did_all;
  }
}

void Tracer::adopt_child(const Thread& parent, bool is_vfork) {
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
  const bool is_thread = state_of_thread(parent.process, id) != 0;
  child.process = is_thread ? parent.process : id;
  if (!is_thread && following(parent.process) != Following::none) {
    processes_[id].following = Following::at_first;
    child.allowance = Allowance(for_new_processes_.take(Allowance::kMostCalls));
  }
  if (status >> 8 == PTRACE_EVENT_STOP && ptrace(PTRACE_GETREGS, id, 0, &child.registers) == 0) {
    if (is_thread) {
      listener_->on_new_thread(child);
    } else if (!is_vfork) {
      listener_->on_fork(parent.process, child);
    }
    ptrace(PTRACE_SETREGS, id, 0, &child.registers);
  }
  if (!is_thread) {
    listener_->on_new_process(id);
  }
  handle(id, status);
}

bool Tracer::watches_calls(const Thread& thread) {
  // Starting again for a few calls would not be worth the stop.
  const double least = thread.is_watched ? 1 : Allowance::kMostCalls / 8;
  Following& following = processes_[thread.process].following;
  const bool has_allowance = thread.allowance.left() >= least;
  if (following == Following::at_first && !has_allowance) {
    following = Following::none;
  }
  return following == Following::system_calls || (following != Following::none && has_allowance);
}

void Tracer::resume(Thread& thread) {
  const Stop stop = std::exchange(thread.stop, Stop::none);
  const int signal = std::exchange(thread.signal, 0);
  const bool is_watched = watches_calls(thread);
  thread.is_suspended = stop == Stop::by_job_control;
  const Following following = processes_[thread.process].following;
  if (stop == Stop::in_signal_path) {
    const user_regs_struct before = thread.registers;
    if (!thread.call.has_start() && thread.is_in_system_call()) {
      thread.call.set_start(listener_->asleep_since(thread));
    }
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
  thread.is_interrupted = stop >= Stop::before_system_call &&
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
    const auto deadline = thread.call.deadline();
    thread.is_watched = is_watched;
    thread.is_in_call = is_watched && stop == Stop::before_system_call;
    if (deadline) {
      next_deadline_ = std::min(*deadline, next_deadline_.value_or(*deadline));
    }
    const bool sees_calls = is_watched || thread.call.is_active() || deadline;
    if (!sees_calls) {
      thread.call.set_start(std::nullopt);
    }
    ptrace(sees_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread.id, 0, signal);
  }
}

Tracer::Following Tracer::following(pid_t process) const {
  const auto found = processes_.find(process);
  return found != processes_.end() ? found->second.following : Following::none;
}

bool Tracer::is_held(pid_t process) const {
  const auto found = processes_.find(process);
  return found != processes_.end() && found->second.is_held;
}

bool Tracer::is_suspended(pid_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.is_suspended;
}

bool Tracer::is_in_call(pid_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.is_in_call;
}

bool Tracer::will_report_stop(pid_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.is_interrupted;
}

bool Tracer::may_watch_again(pid_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && !found->second.is_watched &&
         found->second.allowance.left() >= Allowance::kMostCalls / 4;
}

void Tracer::forget(pid_t process) {
  processes_.erase(process);
  std::erase_if(threads_, [&](const auto& entry) { return entry.second.process == process; });
}

}  // namespace roofline::host
