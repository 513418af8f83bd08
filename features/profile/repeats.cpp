// Makes one counted run of several.
#include "features/profile/repeats.hpp"

#include <algorithm>

namespace roofline::profile {
namespace {

double pace_of(const Kernel& kernel) {
  return kernel.time.seconds / std::max(1.0, size_of(kernel.work));
}

/// Of an even number, the slower of the middle two.
template <class T, class KernelIn>
T median_of(std::vector<T*> versions, const KernelIn& kernel_in) {
  const auto pace = [&](T* version) { return pace_of(kernel_in(*version)); };
  std::ranges::sort(versions, {}, pace);
  T median = *versions[versions.size() / 2];
  if (Timing& time = kernel_in(median).time; versions.size() > 1 && !too_short(time)) {
    time.spread = (pace(versions.back()) - pace(versions.front())) / pace(&median);
    for (T* version : versions) {
      time.runs.push_back(time.seconds * pace(version) / pace(&median));
    }
  }
  return median;
}

/// A kernel is likeliest to go uncounted in its quickest runs, and a comparison needs those most.
void add_uncounted_runs(const std::vector<Kernel*>& uncounted, Timing& time) {
  for (const Kernel* own : uncounted) {
    if (!too_short(time) && !too_short(own->time)) {
      if (time.runs.empty()) {
        time.runs = {time.seconds};
      }
      time.runs.insert(std::ranges::upper_bound(time.runs, own->time.seconds), own->time.seconds);
      time.spread = (time.runs.back() - time.runs.front()) / time.seconds;
    }
  }
}

}  // namespace

CountedRun median_of(std::vector<CountedRun> runs) {
  std::ranges::sort(runs, {}, &CountedRun::seconds);
  std::map<KernelId, std::vector<Kernel*>> kernels;
  std::map<std::vector<std::string>, std::vector<CountedRegion*>> regions;
  CountedRun median = runs[runs.size() / 2];
  for (CountedRun& run : runs) {
    median.of_machine_code.insert(run.of_machine_code.begin(), run.of_machine_code.end());
    for (auto& [id, kernel] : run.kernels) {
      kernels[id].push_back(&kernel);
    }
    for (CountedRegion& region : run.regions) {
      regions[region.region.path].push_back(&region);
    }
  }
  for (auto& [id, versions] : kernels) {
    // Machine code may have been found too late in some runs.
    const auto is_unknown = [](const Kernel* own) { return !own->work.unknown_because.empty(); };
    std::vector<Kernel*> uncounted;
    if (!std::ranges::all_of(versions, is_unknown)) {
      std::ranges::copy_if(versions, std::back_inserter(uncounted), is_unknown);
      std::erase_if(versions, is_unknown);
    }
    median.kernels[id] = median_of(versions, [](Kernel& kernel) -> Kernel& { return kernel; });
    add_uncounted_runs(uncounted, median.kernels[id].time);
  }
  median.regions.clear();
  for (const auto& [path, versions] : regions) {
    median.regions.push_back(
        median_of(versions, [](CountedRegion& entry) -> Kernel& { return entry.region.whole; }));
  }
  return median;
}

}  // namespace roofline::profile
