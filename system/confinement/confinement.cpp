// Starts a run under the confining filter, and answers the system calls that it hands over.
#include "system/confinement/confinement.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include "system/channel.hpp"
#include "system/proc_files.hpp"

namespace roofline {
namespace {

namespace fs = std::filesystem;

/// The path among a call's arguments, as we must spell it to mean the same file. Empty if it cannot
/// be read.
fs::path path_argument(const seccomp_notif& call, int index, bool has_folder) {
  std::array<char, PATH_MAX + 1> text{};
  const fs::path own = fmt::format("/proc/{}", call.pid);
  const File memory(::open((own / "mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (pread(memory.descriptor(), text.data(), PATH_MAX,
            static_cast<off_t>(call.data.args[index])) <= 0) {
    return {};
  }
  const std::string_view given = text.data();
  for (const auto& [prefix, below] :
       {std::pair<std::string_view, std::string_view>("/proc/self/", ""),
        {"/proc/thread-self/", ""},
        {"/dev/fd/", "fd/"},
        {"/dev/stdin", "fd/0"},
        {"/dev/stdout", "fd/1"},
        {"/dev/stderr", "fd/2"}}) {
    if (given.starts_with(prefix)) {
      return (own / below) += given.substr(prefix.size());
    }
  }
  const int folder = has_folder ? static_cast<int>(call.data.args[index - 1]) : AT_FDCWD;
  std::error_code ignored;
  const fs::path base =
      fs::read_symlink(own / (folder == AT_FDCWD ? "cwd" : fmt::format("fd/{}", folder)), ignored);
  return given.empty() ? fs::path() : base / given;
}

/// One name for a file, however the run spells it.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

}  // namespace

Confinement::Confinement(fs::path shared_path) : shared_path_(std::move(shared_path)) {
  std::tie(our_end_, its_end_) = make_socket_pair(SOCK_SEQPACKET);
  thread_ = thread_without_signals([this] { supervise(); });
}

Confinement::~Confinement() {
  finish();
}

void Confinement::apply(Command& command) {
  // The input that we inherited may also be open for writing, and shares its position with others.
  const int input = command.input >= 0 ? command.input : STDIN_FILENO;
  input_ = File::open(fmt::format("/proc/self/fd/{}", input), O_RDONLY);
  lseek(input_.descriptor(), lseek(input, 0, SEEK_CUR), SEEK_SET);
  command.input = input_.descriptor();
  command.before_exec = [this] { return enter(); };
  command.before_exec_failure =
      fmt::format("this system cannot confine a second run (seccomp: {{}}); {}", kUnconfinedRemedy);
}

/// Between `fork` and `exec`, so it may not allocate.
bool Confinement::enter() const {
  // Linux writes no core file under a limit of one byte, and does not start a crash reporter.
  rlimit core{};
  getrlimit(RLIMIT_CORE, &core);
  core.rlim_cur = core.rlim_max = std::min<rlim_t>(1, core.rlim_max);
  const sock_fprog program{static_cast<unsigned short>(filter_.size()),
                           const_cast<sock_filter*>(filter_.data())};
  if (setrlimit(RLIMIT_CORE, &core) != 0 ||
      syscall(__NR_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return false;
  }
  const auto listener = static_cast<int>(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
  const pid_t self = getpid();
  return listener >= 0 &&
         send_with_descriptor(its_end_.descriptor(), std::as_bytes(std::span(&self, 1)), listener);
}

std::optional<std::string> Confinement::finish() {
  if (thread_.joinable()) {
    [[maybe_unused]] const ssize_t written = write(ending_.writing.descriptor(), "", 1);
    thread_.join();
  }
  return refusal_ ? std::optional(
                        fmt::format("it was not allowed to {}; {}", *refusal_, kUnconfinedRemedy))
                  : std::nullopt;
}

void Confinement::supervise() {
  const auto has_more = [&](int descriptor) {
    std::array ready = {pollfd{.fd = descriptor, .events = POLLIN},
                        pollfd{.fd = ending_.reading.descriptor(), .events = POLLIN}};
    return TEMP_FAILURE_RETRY(poll(ready.data(), ready.size(), -1)) > 0 && ready[1].revents == 0 &&
           (ready[0].revents & POLLIN) != 0;
  };
  // Once it is closed, each call that the filter hands over fails.
  File listener;
  if (!has_more(our_end_.descriptor()) ||
      !receive_with_descriptor(our_end_.descriptor(),
                               std::as_writable_bytes(std::span(&first_process_, 1)), listener)) {
    return;
  }
  const int descriptor = listener.descriptor();
  while (has_more(descriptor)) {
    if (seccomp_notif call{}; ioctl(descriptor, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
      answer(call, descriptor);
    }
  }
}

void Confinement::answer(const seccomp_notif& call, int listener) {
  const SupervisedCall kind = supervised_call(call.data.nr);
  const auto& arguments = call.data.args;
  const int step = kind.has_folders ? 2 : 1;
  seccomp_notif_resp response{.id = call.id};
  const auto refuse = [&](int error, std::string_view attempt) {
    response.error = -error;
    if (!refusal_ && !attempt.empty()) {
      refusal_ = attempt;
    }
  };
  if (kind.handling == CallHandling::open) {
    const PrivateFiles::Opened opened = open(call, kind.has_folders);
    const auto flags = static_cast<std::uint32_t>(call.data.nr == SYS_creat ? 0 : arguments[step]);
    const seccomp_notif_addfd given{
        .id = call.id,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = opened.file ? static_cast<std::uint32_t>(opened.file->descriptor()) : 0,
        .newfd_flags = flags & O_CLOEXEC};
    if (opened.error != 0) {
      refuse(opened.error, opened.refusal);
    } else if (!opened.file) {
      response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    } else if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &given) >= 0) {
      return;
    } else {
      refuse(errno, errno == EINVAL ? "write a file, for which Linux is older than 5.14" : "");
    }
  } else if (kind.handling == CallHandling::rename) {
    files_.rename(resolved(path_argument(call, step - 1, kind.has_folders)),
                  resolved(path_argument(call, (2 * step) - 1, kind.has_folders)));
  } else if (kind.handling == CallHandling::remove) {
    files_.remove(resolved(path_argument(call, step - 1, kind.has_folders)));
  } else if (kind.handling == CallHandling::own_process) {
    // To `kill`, process 0 is the group, which has roofline and perhaps a script in it. Signal 0
    // only asks whether the process exists.
    const auto process = static_cast<pid_t>(arguments[0]);
    if ((call.data.nr == SYS_kill ? arguments[1] : process) == 0 || is_of_the_run(process)) {
      response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    } else {
      refuse(EPERM, kind.attempt);
    }
  } else if (kind.handling == CallHandling::refuse) {
    // A library that is told ENOSYS falls back on an older call.
    kind.attempt.empty() ? refuse(ENOSYS, fmt::format("make system call {}", call.data.nr))
                         : refuse(EACCES, kind.attempt);
  }
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

PrivateFiles::Opened Confinement::open(const seccomp_notif& call, bool has_folders) {
  const int index = has_folders ? 1 : 0;
  const fs::path path = path_argument(call, index, has_folders);
  if (path.empty()) {
    return {.error = ENOENT};
  }
  const int flags = call.data.nr == SYS_creat ? O_WRONLY | O_CREAT | O_TRUNC
                                              : static_cast<int>(call.data.args[index + 1]);
  // The links in /proc name pipes and nameless files, which have no other path.
  return path == shared_path_
             ? PrivateFiles::Opened()
             : files_.open(path.string().starts_with("/proc/") ? path : resolved(path), flags);
}

bool Confinement::is_of_the_run(pid_t thread) const {
  pid_t process = thread > 0 ? status_number(thread, "Tgid") : 0;
  while (process != 0 && process != first_process_) {
    process = status_number(process, "PPid");
  }
  return process != 0;
}

}  // namespace roofline
