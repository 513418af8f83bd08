// Decides what is to become of hot code. That takes some milliseconds, and much longer with DWARF,
// so it happens in a thread of its own while the sampling goes on.
#pragma once

#include <future>
#include <mutex>
#include <set>

#include "targets/x86/patching/code_origin.hpp"

namespace roofline::x86 {

struct Evidence {
  pid_t process = 0;
  pid_t thread = 0;
  AddressSpace space;
  std::vector<Address> samples;  ///< The latest in one function or stretch of code.
  machine_code::Reader read;
  std::set<KernelId> counted_kernels;  ///< Those of the code from our compilers.
};

struct Verdict {
  enum class Kind : std::uint8_t {
    copy,
    counted_already,
    waits,
    minor,  ///< Nothing would be learnt from a copy.
    unsafe,
  };

  Kind kind = Kind::minor;
  std::string cause;  ///< Of the last two. It reads on from "not counted, since".
  Kernel whole;       ///< Its name, should it not be copied.
  std::optional<machine_code::HotCode> code;
  std::vector<KernelId> kernels;  ///< For each block of that.
  profile::Kernels names;
  bool is_in_c_library = false;  ///< Our compilers count calls of `memcpy` themselves.
};

class Judge {
 public:
  /// It must outlast the future.
  std::future<Verdict> consider(Evidence evidence);

 private:
  Verdict decide(const Evidence& evidence);

  std::mutex mutex_;
  CodeFiles files_;  ///< Its own, since libelf's handles are not for sharing.
};

}  // namespace roofline::x86
