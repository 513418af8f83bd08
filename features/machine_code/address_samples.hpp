// Gathers where the samples of each kernel fell, and turns that into time by line and a hot loop.
#pragma once

#include <map>
#include <set>

#include "features/machine_code/elf_file.hpp"
#include "roofline/model/workload.hpp"

namespace roofline::machine_code {

/// Of a thread's stack. In a caller, the address lies inside the call.
struct SampledFrame {
  ElfFile* file = nullptr;  ///< Null for generated code.
  Address address = 0;      ///< As the file was linked.
  bool is_in_call = false;
  bool has_faulted =
      false;  ///< The thread was in the system, for a page fault of this instruction.

  auto operator<=>(const SampledFrame&) const = default;
};

struct AddressSample {
  /// The innermost first. The first that has a line of the kernel's function is the kernel's.
  std::vector<SampledFrame> frames;
  bool first_is_own = false;  ///< The first frame is the kernel's even if it has no lines.
  std::uint64_t callee = 0;   ///< Another kernel, in which the thread was.

  auto operator<=>(const AddressSample&) const = default;
};

/// Adding a sample is quick. All decoding, and all reading of DWARF, waits for `describe`.
class AddressSamples {
 public:
  /// The sample stands for so many seconds of one thread.
  void add(std::uint64_t kernel, AddressSample sample, double seconds);

  /// Keeps the bytes around an address of generated code, which no file has once the process ends.
  void keep_generated_code(std::uint64_t kernel, Address address, const Reader& read);

  /// Gives `by_line` and `hot_loop` to each kernel that has enough samples. The time of the
  /// `small_functions` counts for their callers.
  void describe(std::map<std::uint64_t, Kernel>& kernels,
                const std::set<std::uint64_t>& small_functions) const;

 private:
  struct Weight {
    double seconds = 0;
    double squares = 0;  ///< Of each sample's seconds.
  };
  struct Account {
    std::map<AddressSample, Weight> samples;
    std::map<Address, std::vector<std::uint8_t>> pages;
  };

  std::map<std::uint64_t, Account> accounts_;
};

}  // namespace roofline::machine_code
