// Decides what is to become of hot code. That takes some milliseconds, and much longer with DWARF,
// so it happens in a thread of its own while the sampling goes on.
#pragma once

#include <atomic>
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
  std::vector<Range> copied;
  std::optional<std::string> ban;  ///< Why nothing in the process may be copied.
  bool is_early = false;           ///< It is not hot yet.
  bool is_marked = false;          ///< Our compilers count it, and only trace windows need a copy.
  bool is_likely_caller = false;   ///< Only a stack suggests that it is such code.
  int own_filters = 0;
  std::string device_libraries;
  /// Set as soon as a copy is likely, before the slow part.
  std::shared_ptr<std::atomic<bool>> is_promising = std::make_shared<std::atomic<bool>>(false);
};

struct Verdict {
  enum class Kind : std::uint8_t {
    copy,
    copy_for_windows,
    counted_already,
    too_early,
    waits,
    minor,  ///< Nothing would be learnt from a copy.
    unsafe,
  };

  Kind kind = Kind::minor;
  std::string cause;  ///< Of the last two. It reads on from "not counted, since".
  Kernel whole;       ///< Its name, should it not be copied.
  std::shared_ptr<const machine_code::HotCode> code;
  std::vector<KernelId> kernels;  ///< For each block of that.
  profile::Kernels names;
  /// Its generator writes it once, and never changes the protection of its pages to write again.
  bool is_written_once = false;
  bool is_in_c_library = false;  ///< Our compilers count calls of `memcpy` themselves.
};

class PatchPlanner {
 public:
  /// It must outlast the future. The first verdict is on the code of the samples. Any others are
  /// copies of the small kernels beside it, which would be found only after much of their work.
  std::future<std::vector<Verdict>> consider(Evidence evidence);

 private:
  Verdict decide(const Evidence& evidence, const CodeOrigin& origin);
  Verdict decide_for_windows(const Evidence& evidence, const CodeOrigin& origin);
  std::optional<std::string> file_obstacle(const Evidence& evidence, const CodeOrigin& origin);
  void add_neighbours(const Evidence& evidence, const CodeOrigin& origin,
                      std::vector<Verdict>& verdicts);

  std::mutex mutex_;
  CodeFiles files_;  ///< Its own, since libelf's handles are not for sharing.
  std::map<const machine_code::ElfFile*, std::optional<std::string>> obstacles_;
};

}  // namespace roofline::x86
