// The tables of system calls of a confined run, and the BPF program that is made of them.
#include "system/confinement/filter.hpp"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

namespace roofline {
namespace {

// Writing is among them, since a confined run holds no writable descriptor of anything outside it.
// clang-format off
constexpr auto kHarmlessCalls = std::to_array<std::uint32_t>({
    // Descriptors.
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwrite64,
    SYS_pwritev, SYS_pwritev2, SYS_lseek, SYS_sendfile, SYS_splice, SYS_tee, SYS_vmsplice,
    SYS_copy_file_range, SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync,
    SYS_sync_file_range, SYS_fadvise64, SYS_readahead, SYS_close, __NR_close_range, SYS_dup,
    SYS_dup2, SYS_dup3, SYS_fcntl, SYS_pipe, SYS_pipe2, SYS_memfd_create, SYS_eventfd,
    SYS_eventfd2, SYS_signalfd, SYS_signalfd4, SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6,
    SYS_epoll_create, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_wait, SYS_epoll_pwait,
    SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg, SYS_shutdown, SYS_getsockopt,
    SYS_setsockopt, SYS_getsockname, SYS_getpeername,
    // Looking at files.
    SYS_stat, SYS_lstat, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_access,
    SYS_faccessat, __NR_faccessat2, SYS_readlink, SYS_readlinkat, SYS_getdents, SYS_getdents64,
    SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_umask,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_mlock, SYS_mlock2, SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_mbind, SYS_get_mempolicy,
    SYS_set_mempolicy, SYS_membarrier, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect,
    // Its own threads and children, which inherit the filter.
    SYS_clone, __NR_clone3, SYS_fork, SYS_vfork, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group,
    SYS_wait4, SYS_waitid, SYS_futex, SYS_set_robust_list, SYS_get_robust_list,
    SYS_set_tid_address, SYS_rseq, SYS_arch_prctl, SYS_prctl, SYS_personality, SYS_setsid,
    SYS_setpgid, SYS_setrlimit, SYS_sched_yield, SYS_restart_syscall,
    // Its own signals and timers.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_pause, SYS_alarm, SYS_getitimer, SYS_setitimer,
    SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_nanosleep,
    SYS_clock_nanosleep,
    // Questions.
    SYS_time, SYS_times, SYS_gettimeofday, SYS_clock_gettime, SYS_clock_getres, SYS_getrusage,
    SYS_getrlimit, SYS_getpriority, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getpgrp,
    SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid,
    SYS_getgroups, SYS_capget, SYS_getcpu, SYS_getrandom, SYS_uname, SYS_sysinfo,
    SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_getattr,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_sched_rr_get_interval,
});
// clang-format on

/// A call that is harmless if its second argument has one of some values, and else fails.
struct ConditionalCall {
  std::uint32_t number;
  std::uint32_t mask;
  std::array<std::uint32_t, 4> values;
  std::uint32_t error;
};

constexpr auto kConditionalCalls = std::to_array<ConditionalCall>({
    {SYS_ioctl, ~0U, {FIONREAD, FIONBIO, FIOCLEX, FIONCLEX}, ENOTTY},
    // A datagram socket could also send to a stranger.
    {SYS_socketpair, 0xF, {SOCK_STREAM, SOCK_STREAM, SOCK_SEQPACKET, SOCK_SEQPACKET}, EACCES},
});

constexpr auto kSupervisedCalls = std::to_array<SupervisedCall>({
    {SYS_open, CallHandling::open},
    {SYS_creat, CallHandling::open},
    {SYS_openat, CallHandling::open, true},
    {SYS_rename, CallHandling::rename},
    {SYS_renameat, CallHandling::rename, true},
    {SYS_renameat2, CallHandling::rename, true},
    {SYS_unlink, CallHandling::remove},
    {SYS_unlinkat, CallHandling::remove, true},
    {SYS_socket, CallHandling::refuse, false, "open a socket"},
    {SYS_shmget, CallHandling::refuse, false, "use System V shared memory"},
    {SYS_semget, CallHandling::refuse, false, "use System V semaphores"},
    {SYS_msgget, CallHandling::refuse, false, "use a message queue"},
    {SYS_mq_open, CallHandling::refuse, false, "use a message queue"},
    {__NR_io_uring_setup, CallHandling::refuse, false, "use io_uring"},
});

// clang-format off
constexpr auto kPretendedCalls = std::to_array<long>({
    SYS_rmdir, SYS_mkdir, SYS_mkdirat, SYS_link, SYS_linkat, SYS_symlink,
    SYS_symlinkat, SYS_truncate, SYS_chmod, SYS_fchmod, SYS_fchmodat, SYS_chown, SYS_fchown,
    SYS_lchown, SYS_fchownat, SYS_utime, SYS_utimes, SYS_utimensat, SYS_futimesat, SYS_setxattr,
    SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_flock,
    SYS_sync, SYS_syncfs, SYS_setpriority, SYS_ioprio_set,
});

constexpr auto kCallsOnAProcess = std::to_array<long>({
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_prlimit64,
    SYS_sched_setaffinity, SYS_sched_setparam, SYS_sched_setscheduler, SYS_sched_setattr,
    SYS_move_pages, SYS_migrate_pages,
});
// clang-format on

sock_filter load_word(std::size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}

sock_filter verdict(std::uint32_t action) {
  return BPF_STMT(BPF_RET | BPF_K, action);
}

sock_filter skip_unless_equal(std::uint32_t value, std::size_t instructions) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, static_cast<std::uint8_t>(instructions));
}

}  // namespace

SupervisedCall supervised_call(long number) {
  if (std::ranges::count(kPretendedCalls, number) > 0) {
    return {number, CallHandling::pretend};
  }
  if (std::ranges::count(kCallsOnAProcess, number) > 0) {
    return {number, CallHandling::own_process, false, "act on another process"};
  }
  const auto* found = std::ranges::find(kSupervisedCalls, number, &SupervisedCall::number);
  return found != kSupervisedCalls.end() ? *found : SupervisedCall{number, CallHandling::refuse};
}

std::vector<sock_filter> confining_filter() {
  // The 32-bit interface numbers its calls otherwise.
  std::vector<sock_filter> filter = {load_word(offsetof(seccomp_data, arch)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
                                     verdict(SECCOMP_RET_ERRNO | ENOSYS),
                                     load_word(offsetof(seccomp_data, nr))};
  for (const std::uint32_t number : kHarmlessCalls) {
    filter.insert(filter.end(), {skip_unless_equal(number, 1), verdict(SECCOMP_RET_ALLOW)});
  }
  for (const auto& [number, mask, values, error] : kConditionalCalls) {
    filter.insert(filter.end(), {skip_unless_equal(number, 3 + (2 * values.size())),
                                 load_word(offsetof(seccomp_data, args[1])),
                                 BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask)});
    for (const std::uint32_t value : values) {
      filter.insert(filter.end(), {skip_unless_equal(value, 1), verdict(SECCOMP_RET_ALLOW)});
    }
    filter.push_back(verdict(SECCOMP_RET_ERRNO | error));
  }
  filter.push_back(verdict(SECCOMP_RET_USER_NOTIF));
  return filter;
}

}  // namespace roofline
