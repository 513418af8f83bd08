// What a system call that is about to start could do to copies, or would notice of them.
#include "host/tracing/call_hazard.hpp"

#include <asm/prctl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>

#include "roofline/model/lists.hpp"

namespace roofline::host {
namespace {

bool is_memory_file(pid_t thread, int descriptor) {
  std::error_code ignored;
  const std::filesystem::path path =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", thread, descriptor), ignored);
  return path.filename() == "mem" && path.native().starts_with("/proc/");
}

}  // namespace

std::vector<Range> ranges_touched_by(const user_regs_struct& call) {
  switch (call.orig_rax) {
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
    case SYS_io_submit:
    case __NR_io_uring_enter:
    case SYS_seccomp:
      return {{0, ~Address{0}}};
    case SYS_prctl:
      return {{0, call.rdi == PR_SET_SECCOMP ? ~Address{0} : 0}, {call.rsi, call.rsi + 1}};
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
    case SYS_getdents64:
      return {{call.rsi, call.rsi + call.rdx}};
    case SYS_getrandom:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_munmap:
    case SYS_madvise:
    case SYS_mremap:
    case SYS_mmap:
      return {{call.rdi, call.rdi != 0 ? call.rdi + call.rsi : 0}};
    case SYS_futex:
      return {{call.rdi, call.rdi + 1}};
    case SYS_sched_yield:
      return {};
    default:
      // A structure that it fills is smaller than a page.
      return mapped(std::array{call.rdi, call.rsi, call.rdx, call.r10, call.r8},
                    [](Address own) { return Range{own, own + kPageBytes}; });
  }
}

CallHazard hazard_of(pid_t thread, const user_regs_struct& call) {
  const auto pages = [](Address start, std::uint64_t bytes) {
    return Range{start, start + whole_pages(bytes)};
  };
  const Range first = pages(call.rdi, call.rsi);
  switch (call.orig_rax) {
    case SYS_mprotect:
    case SYS_pkey_mprotect:
      return call.rdx == (PROT_READ | PROT_EXEC) ? CallHazard{.wanted = {first}}
                                                 : CallHazard{.changed = {first}};
    case SYS_munmap:
    case SYS_madvise:
      return {.changed = {first}};
    case SYS_mremap:
      return {.changed = {first, (call.r10 & MREMAP_FIXED) != 0 ? pages(call.r8, call.rdx) : first},
              .wanted = {pages(call.rdi, call.rdx)},
              .more_bytes = call.rdx};
    case SYS_mmap:
      return (call.r10 & MAP_FIXED) != 0
                 ? CallHazard{.changed = {first}, .more_bytes = call.rsi}
                 : CallHazard{.wanted = {call.rdi != 0 ? first : Range{}}, .more_bytes = call.rsi};
    case SYS_shmat:
      // The segment's size is not among the arguments.
      return {.wanted = {call.rsi != 0 ? Range{call.rsi, ~Address{0}} : Range{}}, .more_bytes = 0};
    case SYS_brk:
      return {.more_bytes = 0};
    case SYS_pread64:
    case SYS_pwrite64:
      return is_memory_file(thread, static_cast<int>(call.rdi))
                 ? CallHazard{.changed = {{call.r10, call.r10 + call.rdx}}}
                 : CallHazard{};
    case SYS_mlockall:
      return {.locks_all = true};
    case SYS_arch_prctl:
      return {.uses_gs = call.rdi == ARCH_SET_GS || call.rdi == ARCH_GET_GS};
    case SYS_ptrace:
      return {.traces = true};
    case SYS_clone:
      return {.traces = (call.rdi & CLONE_UNTRACED) != 0};
    default:
      return {};
  }
}

}  // namespace roofline::host
