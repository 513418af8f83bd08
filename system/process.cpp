// Starts child processes.
#include "system/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "roofline/files/files.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/model/lists.hpp"
#include "system/blocked_signals.hpp"

namespace roofline {
namespace {

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!added.contains(text.substr(0, text.find('=')))) {
      entries.push_back(text);
    }
  }
  for (const auto& [variable, value] : added) {
    entries.push_back(fmt::format("{}={}", variable, value));
  }
  return entries;
}

/// Between `fork` and `exec`, so it may not allocate. A failure goes to `report` as an `errno`,
/// which is negative if `before_exec` failed.
[[noreturn]] void become(const Command& command, char** arguments, char** environment, pid_t parent,
                         int report) {
  prctl(PR_SET_PDEATHSIG, command.signal_at_our_death);
  if (command.fixes_addresses) {
    personality(personality(0xFFFFFFFF) | ADDR_NO_RANDOMIZE);
  }
  for (const int signal : command.ignored_signals) {
    static_cast<void>(std::signal(signal, SIG_IGN));
  }
  restrict_to_cpus(command.cpus);
  const std::array sources = {command.input, command.output, command.errors};
  for (int stream = 0; stream < 3; ++stream) {
    if (sources[stream] >= 0) {
      dup2(sources[stream], stream);
    }
  }
  const bool is_prepared = !command.before_exec || command.before_exec();
  if (is_prepared && getppid() == parent) {
    execve(command.arguments.front().c_str(), arguments, environment);
  }
  const int code = is_prepared ? errno : -errno;
  [[maybe_unused]] const ssize_t written = write(report, &code, sizeof code);
  _exit(1);
}

}  // namespace

void restrict_to_cpus(const std::vector<int>& cpus) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int cpu : cpus) {
    CPU_SET(cpu, &mask);
  }
  if (!cpus.empty()) {
    sched_setaffinity(0, sizeof mask, &mask);
  }
}

std::vector<int> allowed_cpus() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  sched_getaffinity(0, sizeof mask, &mask);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

std::thread thread_without_signals(std::function<void()> task) {
  const BlockedSignals blocked;
  return std::thread(std::move(task));
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers = mapped(texts, [](std::string& text) { return text.data(); });
  pointers.push_back(nullptr);
  return pointers;
}

std::string describe(const ExitStatus& ending) {
  if (ending.timed_out) {
    return "ran past its time limit";
  }
  if (ending.signal == 0) {
    return fmt::format("exited with status {}", ending.exit_code);
  }
  // From signal 1 on. glibc has sigabbrev_np only since 2.32.
  static constexpr std::array kNames = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  static_assert(kNames.size() == SIGSYS);
  return ending.signal > SIGSYS
             ? fmt::format("was ended by signal {}", ending.signal)
             : fmt::format("was ended by SIG{} ({})", kNames.at(ending.signal - 1),
                           strsignal(ending.signal));
}

Process::Process(const Command& command)
    : interrupts_(command.runs_as_alone ? nullptr : command.interrupts),
      time_limit_(command.time_limit) {
  std::vector<std::string> arguments = command.arguments;
  if (!command.typed_name.empty()) {
    arguments.front() = command.typed_name;
  }
  std::vector<std::string> environment = environment_with(command.environment);
  if (!command.runs_as_alone) {
    environment.push_back(tree_.emplace().variable());
  }
  std::vector<char*> argument_pointers = pointers_to(arguments);
  std::vector<char*> environment_pointers = pointers_to(environment);
  const pid_t parent = getpid();

  std::array<int, 2> ends = {-1, -1};
  id_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  int code = errno;
  if (id_ == 0) {
    become(command, argument_pointers.data(), environment_pointers.data(), parent, ends[1]);
  }
  const File reading(ends[0]);
  close(ends[1]);
  if (id_ > 0 && TEMP_FAILURE_RETRY(read(ends[0], &code, sizeof code)) == 0) {
    return;
  }
  if (id_ > 0) {
    waitpid(id_, nullptr, 0);
  }
  if (code < 0) {
    throw Error(fmt::format(fmt::runtime(command.before_exec_failure), system_message(-code)));
  }
  throw CannotStart(
      fmt::format("cannot start {}: {}", command.arguments.front(), system_message(code)));
}

Process::~Process() {
  if (!ending_) {
    kill(id_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  }
  if (!ending_ || ending_->interrupted || ending_->timed_out) {
    end_descendants();
  }
}

void Process::end_descendants() const {
  if (tree_) {
    tree_->end();
  }
}

void Process::pass_on_interrupts() {
  if (interrupts_ == nullptr || interrupts_->count == interrupts_seen_) {
    return;
  }
  interrupts_seen_ = interrupts_->count;
  // Also one from the terminal, which may have come before this process was there to get it.
  kill(id_, interrupted_ ? SIGKILL : interrupts_->last_signal.load());
  interrupted_ = true;
}

bool Process::is_suspended() const {
  siginfo_t next{};
  return waitid(P_PID, id_, &next, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         next.si_code == CLD_STOPPED;
}

bool Process::is_running() {
  if (ending_) {
    return false;
  }
  pass_on_interrupts();
  const bool overdue = time_limit_ && std::chrono::steady_clock::now() - start_ > *time_limit_;
  if (overdue) {
    kill(id_, SIGKILL);
  }
  // A stop for the tracer is the tracer's to take.
  siginfo_t next{};
  if (waitid(P_PID, id_, &next, WEXITED | WNOHANG | WNOWAIT) == 0 &&
      (next.si_pid == 0 || next.si_code == CLD_TRAPPED)) {
    return true;
  }
  int status = 0;
  const pid_t ended = TEMP_FAILURE_RETRY(waitpid(id_, &status, WNOHANG));
  if (ended < 0) {
    ending_.emplace();
    throw Error(fmt::format("cannot wait for a child process: {}", system_message(errno)));
  }
  if (ended != 0) {
    ending_ = {
        .exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .interrupted = interrupted_ || (interrupts_ && interrupts_->count != interrupts_seen_),
        .timed_out = overdue && WIFSIGNALED(status)};
  }
  return !ending_;
}

ExitStatus Process::wait() {
  while (is_running()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return ending_.value_or(ExitStatus{});
}

}  // namespace roofline
