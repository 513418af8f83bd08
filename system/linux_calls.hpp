// System calls that glibc 2.28, the oldest that the wheel runs on, has no functions for.
//
// For the same reason, calls that are newer than Linux 4.18 are named `__NR_*` in place of `SYS_*`.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace roofline {

inline pid_t own_thread_id() {
  return static_cast<pid_t>(syscall(SYS_gettid));
}

/// It may be called between `fork` and `exec`.
inline void close_descriptors_from(int first) {
  // Linux has close_range since 5.9.
  if (syscall(__NR_close_range, first, ~0U, 0) != 0) {
    for (int descriptor = getdtablesize() - 1; descriptor >= first; --descriptor) {
      close(descriptor);
    }
  }
}

}  // namespace roofline
