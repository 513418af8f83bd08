// Hides a stop from the system call that it cut short.
#include "targets/x86/patching/interrupted_call.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstring>
#include <utility>

#include "roofline/parse.hpp"
#include "targets/x86/patching/address_space.hpp"
#include "targets/x86/patching/proc_files.hpp"

namespace roofline::x86 {
namespace {

// The kernel turns this into EINTR if a handler runs, and else starts the call again.
constexpr long kRestartUnlessCaught = -514;
constexpr long kEpollPwait2 = 441;
constexpr int kSyscallBytes = 2;

// Those of signal(7) that fail after a stop, and have done nothing when they do.
constexpr auto kRepeatable = std::to_array<long>(
    {SYS_epoll_wait, SYS_epoll_pwait,  kEpollPwait2,       SYS_rt_sigtimedwait, SYS_semop,
     SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
     SYS_connect,    SYS_read,         SYS_readv,          SYS_recvfrom,        SYS_recvmsg,
     SYS_recvmmsg,   SYS_write,        SYS_writev,         SYS_sendto,          SYS_sendmsg,
     SYS_sendmmsg});

template <class T>
std::vector<T> read_array(pid_t thread, Address start, std::size_t count) {
  const std::vector<std::uint8_t> bytes = Memory(thread).read(start, count * sizeof(T));
  std::vector<T> items(bytes.size() / sizeof(T));
  std::copy_n(bytes.begin(), items.size() * sizeof(T),
              reinterpret_cast<std::uint8_t*>(items.data()));
  return items;
}

iovec piece_at(Address start, std::size_t bytes) {
  return {std::bit_cast<void*>(start), bytes};
}

/// A datagram is whole however short it is.
bool is_stream_socket(pid_t thread, int descriptor) {
  std::array<char, 32> protocol{};
  getxattr(fmt::format("/proc/{}/fd/{}", thread, descriptor).c_str(), "system.sockprotoname",
           protocol.data(), protocol.size() - 1);
  return is_among(protocol.data(), "tcp tcpv6 unix-stream");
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
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == 1;
  };
  const auto listed = [&](Address list, std::size_t count) {
    return read_array<iovec>(thread, list, std::min<std::size_t>(count, IOV_MAX));
  };
  const std::vector<iovec> single = {piece_at(call.rsi, call.rdx)};
  switch (call.orig_rax) {
    case SYS_getrandom:
      return {piece_at(call.rdi, call.rsi)};
    case SYS_write:
    case SYS_sendto:
      return call.rax < call.rdx && file_is(is_stream) ? single : std::vector<iovec>();
    case SYS_read:
      return call.rax < call.rdx && file_is(is_endless) ? single : std::vector<iovec>();
    case SYS_recvfrom: {
      const bool waits = (call.r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
      return waits && is_stream_socket(thread, static_cast<int>(call.rdi)) ? single
                                                                           : std::vector<iovec>();
    }
    case SYS_writev:
      return file_is(is_stream) ? listed(call.rsi, call.rdx) : std::vector<iovec>();
    case SYS_readv:
      return file_is(is_endless) ? listed(call.rsi, call.rdx) : std::vector<iovec>();
    case SYS_sendmsg:
      for (const msghdr& message : read_array<msghdr>(thread, call.rsi, 1)) {
        return listed(std::bit_cast<Address>(message.msg_iov), message.msg_iovlen);
      }
      return {};
    default:
      return {};
  }
}

/// The call for the rest of the piece in which it ended.
std::optional<user_regs_struct> rest_of(pid_t thread, user_regs_struct call) {
  std::size_t done = call.rax;
  for (const iovec& piece : pieces_of(thread, call)) {
    if (done >= piece.iov_len) {
      done -= piece.iov_len;
      continue;
    }
    call.rax = call.orig_rax;
    if (call.orig_rax == SYS_sendmsg) {
      call.rax = SYS_sendto;
      call.r10 = call.rdx;
      call.r8 = call.r9 = 0;
    } else if (call.orig_rax == SYS_writev || call.orig_rax == SYS_readv) {
      call.rax = call.orig_rax == SYS_writev ? SYS_write : SYS_read;
    }
    const bool has_file = call.orig_rax != SYS_getrandom;
    (has_file ? call.rsi : call.rdi) = std::bit_cast<Address>(piece.iov_base) + done;
    (has_file ? call.rdx : call.rsi) = piece.iov_len - done;
    call.rip -= kSyscallBytes;
    call.orig_rax = -1;
    return call;
  }
  return std::nullopt;
}

bool catches(pid_t thread, int signal) {
  const std::string caught = signal != 0 ? status_field(thread, "SigCgt") : "";
  return !caught.empty() && ((std::stoull(caught, nullptr, 16) >> (signal - 1)) & 1U) != 0;
}

}  // namespace

void InterruptedCall::mend(pid_t thread, user_regs_struct& registers, int signal) {
  const auto number = static_cast<long>(registers.orig_rax);
  const auto result = static_cast<long>(registers.rax);
  if (result == -EINTR && std::ranges::count(kRepeatable, number) > 0) {
    registers.rax = kRestartUnlessCaught;
  } else if (number >= 0 && result > 0) {
    if (const auto rest = rest_of(thread, registers); rest && !catches(thread, signal)) {
      original_ = std::exchange(registers, *rest);
      asked_ = number == SYS_getrandom ? rest->rsi : rest->rdx;
    }
  }
}

bool InterruptedCall::conclude(user_regs_struct& registers, bool has_returned) {
  const long more = has_returned ? std::max(0L, static_cast<long>(registers.rax)) : 0;
  registers = *std::exchange(original_, std::nullopt);
  registers.rax += more;
  return more == asked_;
}

}  // namespace roofline::x86
