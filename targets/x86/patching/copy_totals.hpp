// Adds up what the counted copies have counted, over all processes of a program.
#pragma once

#include "features/profile/team_tally.hpp"
#include "targets/x86/patching/patched_process.hpp"

namespace roofline::x86 {

class CopyTotals {
 public:
  using ByKernel = std::map<KernelId, CopyCounts>;

  /// With all patchings of a process that has ended. Returns whether it did any work in a copy.
  bool add_ended(const std::list<PatchedProcess>& patchings);
  /// For a restart, with the counts so far of all processes, whether they have ended or not.
  void leave_out(const ByKernel& before);

  /// Of the ended processes, less all that was left out.
  [[nodiscard]] const ByKernel& counts() const { return counts_; }

  /// Once all have ended, gives the kernels their work, and the teams each thread's share of it.
  void complete(profile::Kernels& kernels, profile::TeamTally& teams) const;

 private:
  ByKernel counts_;
  std::vector<std::map<KernelId, std::vector<double>>> sizes_;  ///< By process and thread.
};

/// Of a process, which may still be running.
void add_counts_of(const std::list<PatchedProcess>& patchings, CopyTotals::ByKernel& sum);

}  // namespace roofline::x86
