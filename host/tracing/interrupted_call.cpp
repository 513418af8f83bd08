// Hides a stop from the system call that it cut short.
#include "host/tracing/interrupted_call.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <climits>
#include <utility>

#include "host/tracing/address_space.hpp"
#include "roofline/files/open_file.hpp"
#include "roofline/text/parse.hpp"
#include "system/proc_files.hpp"

namespace roofline::host {
namespace {

// The kernel turns this into EINTR if a handler runs, and else starts the call again.
constexpr long kRestartUnlessCaught = -514;
constexpr long kEpollPwait2 = 441;
constexpr time_t kAsGoodAsNever = 1'000'000'000;
constexpr unsigned long long kLongestTransfer = 0x7FFFF000;  // Linux's MAX_RW_COUNT.

// Those of signal(7) that fail after a stop, and have done nothing when they do.
constexpr auto kRepeatable = std::to_array<long>(
    {SYS_epoll_wait, SYS_epoll_pwait,  kEpollPwait2,        SYS_rt_sigtimedwait, SYS_semop,
     SYS_semtimedop, SYS_io_getevents, __NR_io_uring_enter, SYS_accept,          SYS_accept4,
     SYS_connect,    SYS_read,         SYS_readv,           SYS_recvfrom,        SYS_recvmsg,
     SYS_recvmmsg,   SYS_write,        SYS_writev,          SYS_sendto,          SYS_sendmsg,
     SYS_sendmmsg});

iovec piece_at(Address start, std::size_t bytes) {
  return {std::bit_cast<void*>(start), bytes};
}

/// Empty if it is no socket.
std::string protocol_of(pid_t thread, int descriptor) {
  std::array<char, 32> protocol{};
  getxattr(fmt::format("/proc/{}/fd/{}", thread, descriptor).c_str(), "system.sockprotoname",
           protocol.data(), protocol.size() - 1);
  return protocol.data();
}

/// A datagram is whole however short it is.
bool is_stream_socket(pid_t thread, int descriptor) {
  return is_among(protocol_of(thread, descriptor), "tcp tcpv6 unix-stream");
}

/// The call's buffers, if it would have done them all had it not been stopped.
std::vector<iovec> pieces_of(pid_t thread, const user_regs_struct& call) {
  const auto file_is = [&](const auto& test) {
    struct stat file = {};
    const std::string path = fmt::format("/proc/{}/fd/{}", thread, static_cast<int>(call.rdi));
    return stat(path.c_str(), &file) == 0 && test(file);
  };
  const auto is_stream = [](const struct stat& file) { return !S_ISREG(file.st_mode); };
  // Such as /dev/zero and /dev/urandom. Other reads may well be short.
  const auto is_endless = [](const struct stat& file) {
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == 1 && minor(file.st_rdev) >= 5 &&
           minor(file.st_rdev) <= 9;
  };
  const auto listed = [&](Address list, std::size_t count) {
    return Memory(thread).read<iovec>(list, std::min<std::size_t>(count, IOV_MAX));
  };
  const auto waits_for_all = [&](std::uint64_t flags) {
    return (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
           is_stream_socket(thread, static_cast<int>(call.rdi));
  };
  const std::vector<iovec> single = {piece_at(call.rsi, call.rdx)};
  switch (call.orig_rax) {
    case SYS_getrandom:
      return {piece_at(call.rdi, call.rsi)};
    case SYS_write:
    case SYS_sendto:
      return call.rax < call.rdx && file_is(is_stream) ? single : std::vector<iovec>();
    case SYS_sendfile:
      return {piece_at(0, std::min(call.r10, kLongestTransfer))};
    case SYS_copy_file_range:
      return {piece_at(0, std::min(call.r8, kLongestTransfer))};
    case SYS_read:
    case SYS_pread64:
      return call.rax < call.rdx && file_is(is_endless) ? single : std::vector<iovec>();
    case SYS_recvfrom:
      return waits_for_all(call.r10) ? single : std::vector<iovec>();
    case SYS_writev:
    case SYS_pwritev2:
      // An offset or flags would be lost on the rest.
      return (call.orig_rax == SYS_writev || (call.r10 == ~0ULL && call.r9 == 0)) &&
                     file_is(is_stream)
                 ? listed(call.rsi, call.rdx)
                 : std::vector<iovec>();
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
      return file_is(is_endless) ? listed(call.rsi, call.rdx) : std::vector<iovec>();
    case SYS_sendmsg:
    case SYS_recvmsg:
      for (const msghdr& message : Memory(thread).read<msghdr>(call.rsi, 1)) {
        // Descriptors that come with the rest would be lost.
        if (call.orig_rax == SYS_sendmsg ||
            (message.msg_control == nullptr && waits_for_all(call.rdx))) {
          return listed(std::bit_cast<Address>(message.msg_iov), message.msg_iovlen);
        }
      }
      return {};
    default:
      return {};
  }
}

/// Makes it the call that does the same for one buffer. Returns the register of its length.
unsigned long long& aim_at(Address start, user_regs_struct& call) {
  call.rax = call.orig_rax;
  switch (call.orig_rax) {
    // The kernel has moved the offsets of these two.
    case SYS_sendfile:
      return call.r10;
    case SYS_copy_file_range:
      return call.r8;
    case SYS_getrandom:
      call.rdi = start;
      return call.rsi;
    case SYS_sendmsg:
    case SYS_recvmsg:
      call.rax = call.orig_rax == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
      call.r10 = call.rdx;
      call.r8 = call.r9 = 0;
      break;
    case SYS_writev:
    case SYS_pwritev2:
      call.rax = SYS_write;
      break;
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
      call.rax = SYS_read;
      break;
    default:
      break;
  }
  call.rsi = start;
  return call.rdx;
}

/// The call for the rest of the piece in which it ended, and the length of that.
std::optional<std::pair<user_regs_struct, long>> rest_of(pid_t thread, user_regs_struct call) {
  std::size_t done = call.rax;
  for (const iovec& piece : pieces_of(thread, call)) {
    if (done >= piece.iov_len) {
      done -= piece.iov_len;
      continue;
    }
    aim_at(std::bit_cast<Address>(piece.iov_base) + done, call) = piece.iov_len - done;
    call.rip -= kSyscallBytes;
    call.orig_rax = -1;
    return std::pair(call, static_cast<long>(piece.iov_len - done));
  }
  return std::nullopt;
}

bool catches(pid_t thread, int signal) {
  const std::string caught = signal != 0 ? status_field(thread, "SigCgt") : "";
  return !caught.empty() && ((std::stoull(caught, nullptr, 16) >> (signal - 1)) & 1U) != 0;
}

struct Timeout {
  std::chrono::nanoseconds length;
  long result;  ///< Of the call, once it is over.
};

/// `option` is SO_RCVTIMEO or SO_SNDTIMEO.
std::optional<Timeout> socket_timeout(pid_t thread, int descriptor, int option, long result) {
  const File process(static_cast<int>(syscall(__NR_pidfd_open, status_number(thread, "Tgid"), 0)));
  const File socket(
      static_cast<int>(syscall(__NR_pidfd_getfd, process.descriptor(), descriptor, 0)));
  timeval time{};
  socklen_t size = sizeof time;
  if (getsockopt(socket.descriptor(), SOL_SOCKET, option, &time, &size) != 0 ||
      (time.tv_sec == 0 && time.tv_usec == 0) || time.tv_sec > kAsGoodAsNever) {
    return std::nullopt;
  }
  return Timeout{std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec),
                 result};
}

std::optional<Timeout> timeout_of(pid_t thread, const user_regs_struct& call) {
  const auto stored_at = [&](Address place, long result) -> std::optional<Timeout> {
    const std::vector<timespec> time = Memory(thread).read<timespec>(place, 1);
    if (time.empty() || time[0].tv_sec > kAsGoodAsNever) {
      return std::nullopt;
    }
    return Timeout{std::chrono::seconds(time[0].tv_sec) + std::chrono::nanoseconds(time[0].tv_nsec),
                   result};
  };
  const auto of_socket = [&](int option) -> std::optional<Timeout> {
    const auto descriptor = static_cast<int>(call.rdi);
    const std::string protocol = protocol_of(thread, descriptor);
    const bool goes_on = call.orig_rax == SYS_connect && !is_among(protocol, "unix unix-stream");
    return protocol.empty()
               ? std::nullopt
               : socket_timeout(thread, descriptor, option, goes_on ? -EINPROGRESS : -EAGAIN);
  };
  switch (call.orig_rax) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
      return of_socket(SO_RCVTIMEO);
    case SYS_connect:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
      return of_socket(SO_SNDTIMEO);
    case __NR_io_uring_enter: {
      // With IORING_ENTER_EXT_ARG and no later flag, the argument's third word points to it.
      constexpr std::uint64_t kExtendedArgument = 8;
      constexpr std::uint64_t kDecisiveFlags = 0x68;
      const std::vector<Address> words = Memory(thread).read<Address>(call.r8, 3);
      return (call.r10 & kDecisiveFlags) == kExtendedArgument && words.size() == 3
                 ? stored_at(words[2], -ETIME)
                 : std::nullopt;
    }
    case SYS_epoll_wait:
    case SYS_epoll_pwait: {
      const std::chrono::milliseconds length(static_cast<int>(call.r10));
      return length.count() >= 0 ? std::optional(Timeout{length, 0}) : std::nullopt;
    }
    case kEpollPwait2:
      return stored_at(call.r10, 0);
    case SYS_io_getevents:
      return stored_at(call.r8, 0);
    case SYS_rt_sigtimedwait:
      return stored_at(call.rdx, -EAGAIN);
    case SYS_semtimedop:
      return stored_at(call.r10, -EAGAIN);
    default:
      return std::nullopt;
  }
}

}  // namespace

// A traced thread is woken even by signals that it ignores, and each time the whole timeout would
// start again.
std::optional<long> InterruptedCall::time_out(pid_t thread, const user_regs_struct& registers) {
  const std::optional<Timeout> timeout = timeout_of(thread, registers);
  const Clock::time_point now = Clock::now();
  if (timeout && !deadline_) {
    deadline_ = start_.value_or(now) + timeout->length;
  }
  is_repeated_ = timeout && now < *deadline_;
  if (!is_repeated_) {
    deadline_.reset();
  }
  return timeout && !is_repeated_ ? std::optional(timeout->result) : std::nullopt;
}

void InterruptedCall::note_entry() {
  if (!std::exchange(is_repeated_, false)) {
    start_ = Clock::now();
    deadline_.reset();
  }
}

void InterruptedCall::mend(pid_t thread, user_regs_struct& registers, int signal) {
  const auto number = static_cast<long>(registers.orig_rax);
  const auto result = static_cast<long>(registers.rax);
  const bool has_failed = result == -EINTR && std::ranges::count(kRepeatable, number) > 0;
  const auto rest = number >= 0 && result > 0 ? rest_of(thread, registers) : std::nullopt;
  const bool is_cut_short = has_failed || rest || (deadline_ && result == kRestartUnlessCaught);
  if (!is_cut_short || catches(thread, signal)) {
    deadline_.reset();
    is_repeated_ = false;
    return;
  }
  const std::optional<long> result_of_timeout = time_out(thread, registers);
  if (!rest) {
    registers.rax = result_of_timeout.value_or(kRestartUnlessCaught);
  } else if (!result_of_timeout) {
    original_ = std::exchange(registers, rest->first);
    asked_ = rest->second;
  }
}

bool InterruptedCall::conclude(user_regs_struct& registers, bool has_returned) {
  const long more = has_returned ? std::max(0L, static_cast<long>(registers.rax)) : 0;
  registers = *std::exchange(original_, std::nullopt);
  registers.rax += more;
  return more == asked_;
}

}  // namespace roofline::host
