// Where a process's code comes from: which function an address is in, and what to call it.
#pragma once

#include <map>
#include <memory>

#include "features/profile/module_meaning.hpp"
#include "features/x86/hot_code.hpp"
#include "targets/x86/patching/address_space.hpp"

namespace roofline::x86 {

using profile::KernelId;

/// What the processes of one run have in common.
struct Catalogue {
  /// Null for a segment of no file.
  machine_code::ElfFile* file_of(pid_t thread, const Segment& segment);

  std::map<std::pair<std::uint64_t, std::string>, std::unique_ptr<machine_code::ElfFile>> files;
  profile::Kernels kernels;  ///< With their names only.
};

struct CodeOrigin {
  /// `process` names the map that a JIT compiler may have written for perf.
  CodeOrigin(Catalogue& catalogue, pid_t process, pid_t thread, const Segment& segment,
             Address address);

  /// Enters them in the catalogue, and returns one for each block. The ids are the same in each
  /// run.
  std::vector<KernelId> name_kernels(const machine_code::HotCode& code, Catalogue& catalogue) const;

  /// Enters a kernel that only has a time.
  KernelId name_uncounted(const std::string& cause, Catalogue& catalogue) const;

  Segment segment;
  machine_code::ElfFile* file = nullptr;
  Address bias = 0;
  std::optional<Range> function;
  std::string generated_name;

 private:
  [[nodiscard]] Kernel function_at(Address start) const;
};

}  // namespace roofline::x86
