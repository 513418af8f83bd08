// Adds up what the counted copies have counted.
#include "targets/x86/patching/copy_totals.hpp"

#include <algorithm>

namespace roofline::x86 {
namespace {

/// A restart leaves zeros, and while threads ran it may have read a pass too many.
void drop_empty_counts(Workload& work) {
  const auto is_empty = [](const auto& entry) { return entry.second <= 0; };
  std::erase_if(work.operations, is_empty);
  std::erase_if(work.chained_steps, is_empty);
  std::erase_if(work.math_calls, is_empty);
  std::erase_if(work.uncounted_instructions, is_empty);
  for (auto& [level, bytes] : work.bytes) {
    bytes = {std::max(0.0, bytes.read), std::max(0.0, bytes.written)};
  }
}

}  // namespace

void add_counts_of(const std::list<PatchedProcess>& patchings, CopyTotals::ByKernel& sum) {
  for (const PatchedProcess& patched : patchings) {
    for (const auto& seat : patched.work()) {
      for (const auto& [id, counts] : seat) {
        sum[id].add(counts);
      }
    }
  }
}

bool CopyTotals::add_ended(const std::list<PatchedProcess>& patchings) {
  std::map<KernelId, std::vector<double>> by_thread;
  for (const PatchedProcess& patched : patchings) {
    std::size_t number = 0;
    for (const auto& seat : patched.work()) {
      ++number;
      for (const auto& [id, counts] : seat) {
        counts_[id].add(counts);
        if (size_of(counts.work) > 0) {
          by_thread[id].resize(std::max(number, by_thread[id].size()));
          by_thread[id][number - 1] += size_of(counts.work);
        }
      }
    }
  }
  if (by_thread.empty()) {
    return false;
  }
  sizes_.push_back(std::move(by_thread));
  return true;
}

void CopyTotals::leave_out(const ByKernel& before) {
  for (const auto& [id, counts] : before) {
    counts_[id].add(counts, -1);
  }
}

void CopyTotals::complete(profile::Kernels& kernels, profile::TeamTally& teams) const {
  for (const auto& by_thread : sizes_) {
    teams.add_process(by_thread);
  }
  for (const auto& [id, counts] : counts_) {
    Kernel& kernel = kernels.at(id);
    add_counts(kernel.work, counts.work);
    drop_empty_counts(kernel.work);
    kernel.calls = counts.calls;
    kernel.trips = counts.passes > 0 ? std::optional(counts.passes / std::max(1.0, counts.exits))
                                     : std::nullopt;
  }
}

}  // namespace roofline::x86
