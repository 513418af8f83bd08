// Has a stopped thread make a system call for roofline.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>
#include <utility>

#include "host/tracing/tracer.hpp"

namespace roofline::host {

bool Tracer::can_call(const TracedThread& thread) const {
  const Thread& own = threads_.at(thread.id);
  return own.stop == Stop::before_system_call ||
         (own.stop == Stop::in_signal_path && own.signal == 0 && !own.is_in_system_call());
}

bool Tracer::can_call_between(const TracedThread& thread) const {
  const Thread& own = threads_.at(thread.id);
  return own.stop == Stop::after_system_call ||
         (own.stop == Stop::in_signal_path && own.signal == 0);
}

long Tracer::system_call(TracedThread& thread, std::uint64_t address, long number,
                         const std::array<std::uint64_t, 6>& arguments) {
  Thread& own = threads_.at(thread.id);
  if (own.stop == Stop::before_system_call && own.is_in_system_call()) {
    own.registers.rip -= kSyscallBytes;
    own.registers.rax = std::exchange(own.registers.orig_rax, -1);
  }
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
  own.is_interrupted = own.stop == Stop::after_system_call;
  long result = -ESRCH;
  bool was_told_to_stop = false;
  bool has_entered = false;
  for (siginfo_t event{}; ptrace(PTRACE_SYSCALL, thread.id, 0, 0) == 0;) {
    // An end is left for `take_events`.
    if (TEMP_FAILURE_RETRY(waitid(P_PID, thread.id, &event, WEXITED | WNOWAIT | __WALL)) != 0 ||
        event.si_code != CLD_TRAPPED || event.si_status >> 8 == PTRACE_EVENT_EXIT) {
      return result;
    }
    waitid(P_PID, thread.id, &event, WSTOPPED | WNOHANG | __WALL);
    was_told_to_stop = was_told_to_stop || (event.si_status & 0x7F) != SIGTRAP;
    if (event.si_status == kSystemCallSignal &&
        std::exchange(has_entered, is_entering_call(thread.id))) {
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
  // The kernel starts an interrupted call again only on its way through the signals.
  if (own.stop == Stop::in_signal_path && own.is_in_system_call()) {
    siginfo_t event{};
    ptrace(PTRACE_INTERRUPT, thread.id, 0, 0);
    ptrace(PTRACE_CONT, thread.id, 0, 0);
    if (TEMP_FAILURE_RETRY(waitid(P_PID, thread.id, &event, WEXITED | WNOWAIT | __WALL)) == 0 &&
        event.si_status >> 8 == PTRACE_EVENT_STOP) {
      waitid(P_PID, thread.id, &event, WSTOPPED | WNOHANG | __WALL);
    }
  }
  ptrace(PTRACE_SETSIGMASK, thread.id, sizeof mask, &mask);
  if (was_told_to_stop) {
    kill(thread.process, SIGSTOP);
  }
  return result;
}

}  // namespace roofline::host
