// A process that takes the jumps out of the program's code if roofline is killed. Without a tracer,
// new threads and children would have no area of their own to count in.
#pragma once

#include "system/forked_helper.hpp"
#include "targets/x86/patching/copies/entries.hpp"

namespace roofline::x86 {

class PatchGuard {
 public:
  ~PatchGuard();

  /// Before the jump is written. The first call starts the guard, and throws if it cannot.
  void add(pid_t process, const Memory& memory, const Patch& patch);
  /// Once the process has no jumps left.
  void forget(pid_t process);

 private:
  std::optional<ForkedHelper> guard_;
};

}  // namespace roofline::x86
