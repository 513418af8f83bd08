// Adds a program's kernels and copies up to the rows and regions of each GPU.
#include "targets/cuda/programs/device_rows.hpp"

#include <algorithm>
#include <utility>

#include "roofline/model/lists.hpp"
#include "roofline/placement/operators.hpp"
#include "targets/cuda/programs/device_activity.hpp"

namespace roofline::cuda {
namespace {

struct CopyKind {
  std::string_view name;
  bool reads_device = false;
  bool writes_device = false;
};

// In the order of CUpti_ActivityMemcpyKind, after a memset. CUDA's arrays are device memory.
constexpr auto kCopyKinds = std::to_array<CopyKind>({{"memset", false, true},
                                                     {"memcpy HtoD", false, true},
                                                     {"memcpy DtoH", true, false},
                                                     {"memcpy HtoD", false, true},
                                                     {"memcpy DtoH", true, false},
                                                     {"memcpy DtoD", true, true},
                                                     {"memcpy DtoD", true, true},
                                                     {"memcpy DtoD", true, true},
                                                     {"memcpy DtoD", true, true}});

Workload work_of(const CopyRecord& copy, const Device& device) {
  const CopyKind& kind = kCopyKinds.at(copy.kind);
  const double read = kind.reads_device ? copy.bytes : 0;
  const double written = kind.writes_device ? copy.bytes : 0;
  Workload work{.traffic_origin = Origin::counted, .source = WorkSource::copy};
  if (copy.kind != 0 && kind.reads_device != kind.writes_device) {
    work.bytes[Level::link] = {written, read};
  } else {
    work.traffic_origin = Origin::estimated;
    work.bytes[Level::l1] = {read, written};
    work.footprint = read + written;
    spread_over_levels(work, read + written, device, 1);
  }
  return work;
}

/// The launches of a row or a region.
struct Sums {
  WorkSum work;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;
  double calls = 0;

  [[nodiscard]] Timing time() {
    Timing time{.is_clocked = true};
    // Launches in different streams may overlap.
    std::ranges::sort(spans);
    std::uint64_t reached = 0;
    for (const auto& [start, end] : spans) {
      time.thread_seconds += static_cast<double>(end - start) / 1e9;
      time.seconds += static_cast<double>(std::max(end, reached) - std::max(start, reached)) / 1e9;
      reached = std::max(reached, end);
    }
    return time;
  }
};

struct RowSums : Sums {
  DeviceRows::Row row;
  std::vector<double> dispatches;
};

struct RegionSums : Sums {
  std::map<std::string, double> unknown_seconds;  ///< By the kernel's name.
};

using Path = std::vector<std::string>;

class RowMaker {
 public:
  RowMaker(std::span<const ProcessRecords> processes, int warm_up_calls, const CountingSetup& setup,
           std::set<std::string>& problems) {
    std::vector<ProcessLaunch> launches;
    std::vector<const DeviceSpan*> spans;
    for (const ProcessRecords& process : processes) {
      std::map<std::pair<int, std::string_view>, int> seen;
      for (const auto& [span, symbol, facts] : process.kernels) {
        ++kernels_of_call_[{&process, span.call}];
        if (++seen[{span.device, symbol}] > warm_up_calls) {
          launches.push_back({&process, {span.call, symbol, facts, span.device, span.seconds()}});
          spans.push_back(&span);
        } else {
          all_work_[span.device].push_back({&process, &span, kAbsent});
        }
      }
      if (std::ranges::any_of(seen, [&](const auto& own) { return own.second <= warm_up_calls; })) {
        problems.insert("kernels with no launch beyond the warm-up are left out");
      }
    }
    work_ = find_work(launches, setup);
    for (std::size_t i = 0; i < launches.size(); ++i) {
      add_kernel(launches[i], *spans[i], i);
    }
    for (const ProcessRecords& process : processes) {
      add_copies(process, setup);
    }
  }

  std::map<int, DeviceRows> finish() {
    std::map<int, DeviceRows> devices;
    for (const auto& [key, sums] : rows_) {
      if (!devices.contains(key.first)) {
        devices[key.first].activity = activity_of(named_work(key.first));
      }
    }
    for (auto& [key, sums] : rows_) {
      Kernel& kernel = sums.row.kernel = std::move(work_.rows[key.second]);
      kernel.calls = std::max(sums.calls, 1.0);
      kernel.time = sums.time();
      kernel.work = sums.work.total(work_.works);
      // The first launch also loads the module, and one may wait for room in the queue.
      std::ranges::sort(sums.dispatches);
      if (!sums.dispatches.empty()) {
        kernel.dispatch_seconds = sums.dispatches[(sums.dispatches.size() - 1) / 2];
      }
      devices[key.first].rows.push_back(std::move(sums.row));
    }
    for (auto& [key, sums] : regions_) {
      devices[key.first].regions.push_back(region_of(key.second, sums));
    }
    for (auto& [gpu, device] : devices) {
      keep_longest(device.regions);
    }
    return devices;
  }

 private:
  struct RowWork {
    const ProcessRecords* process;
    const DeviceSpan* span;
    int row;  ///< Absent for a launch of the warm-up, and for a copy of another kind.
  };

  [[nodiscard]] std::vector<NamedSpan> named_work(int gpu) const {
    return mapped(all_work_.at(gpu), [&](const RowWork& own) {
      return NamedSpan{
          own.process, own.span,
          own.row != kAbsent ? std::string_view(work_.rows[own.row].name) : "work that has no row"};
    });
  }

  /// Ranges that are named after a step's number would be thousands. None is longer than its
  /// parent.
  static void keep_longest(std::vector<Region>& regions) {
    constexpr std::size_t kMostRegions = 200;
    if (regions.size() > kMostRegions) {
      std::ranges::stable_sort(regions, std::greater{},
                               [](const Region& own) { return own.whole.time.seconds; });
      regions.resize(kMostRegions);
      std::ranges::sort(regions, {}, &Region::path);
    }
  }

  Region region_of(const Path& path, RegionSums& sums) const {
    Kernel whole{.name = path.back(),
                 .is_loop = false,
                 .work = sums.work.total(work_.works),
                 .time = sums.time(),
                 .calls = sums.calls};
    whole.work.footprint.reset();
    whole.work.traffic_note = {};
    for (const auto& [name, seconds] : sums.unknown_seconds) {
      whole.time.uncounted_seconds += seconds;
    }
    whole.time.seconds_by_callee = std::move(sums.unknown_seconds);
    if (sums.work.is_empty()) {
      whole.work.unknown_because = "the work of its kernels is unknown";
    }
    return {path, std::move(whole)};
  }

  RowSums& add(const ProcessRecords& process, const DeviceSpan& span,
               const LaunchWork::Launch& launch) {
    RowSums& sums = rows_[{span.device, launch.row}];
    all_work_[span.device].push_back({&process, &span, launch.row});
    sums.work.add(launch);
    sums.spans.emplace_back(span.start, span.end);
    sums.calls += launch.is_sequel ? 0 : 1;
    const auto call = process.calls.find(span.call);
    for (int scope = call != process.calls.end() ? call->second.scope : kAbsent; scope != kAbsent;
         scope = process.scopes[scope].parent) {
      RegionSums& region = region_at(process, scope, span.device);
      region.spans.emplace_back(span.start, span.end);
      if (work_.works[launch.work].unknown_because.empty()) {
        region.work.add(launch);
      } else {
        region.unknown_seconds[work_.rows[launch.row].name] += span.seconds();
      }
    }
    return sums;
  }

  RegionSums& region_at(const ProcessRecords& process, int scope, int device) {
    RegionSums*& region = region_of_call_[{&process, scope, device}];
    if (region == nullptr) {
      Path path;
      for (int own = scope; own != kAbsent; own = process.scopes[own].parent) {
        path.insert(path.begin(), process.scopes[own].name);
      }
      region = &regions_[{device, path}];
      region->calls += 1;
    }
    return *region;
  }

  void add_kernel(const ProcessLaunch& launch, const DeviceSpan& span, std::size_t index) {
    const LaunchWork::Launch& found = work_.launches[index];
    RowSums& sums = add(*launch.process, span, found);
    if (work_.works[found.work].source != WorkSource::cublas && sums.row.symbol.empty()) {
      sums.row.symbol = launch.timed.name;
    }
    if (const RecordedImage* image = work_.images[index]) {
      sums.row.images.insert(image);
    }
    const auto call = launch.process->calls.find(span.call);
    if (call != launch.process->calls.end() && call->second.seconds) {
      sums.dispatches.push_back(*call->second.seconds /
                                kernels_of_call_[{launch.process, span.call}]);
    }
  }

  void add_copies(const ProcessRecords& process, const CountingSetup& setup) {
    for (const CopyRecord& copy : process.copies) {
      if (std::cmp_greater_equal(copy.kind, kCopyKinds.size()) || copy.kind < 0) {
        all_work_[copy.span.device].push_back({&process, &copy.span, kAbsent});
        continue;
      }
      const std::string name =
          std::string(kCopyKinds.at(copy.kind).name) + (copy.is_pageable ? " (pageable)" : "");
      const auto [row, is_new] =
          copy_rows_.try_emplace({copy.span.device, name}, work_.rows.size());
      if (is_new) {
        work_.rows.push_back({.name = name, .is_loop = false});
      }
      const auto [work, is_unseen] =
          copy_works_.try_emplace({row->second, copy.bytes}, work_.works.size());
      if (is_unseen) {
        work_.works.push_back(work_of(copy, setup.device(copy.span.device)));
      }
      add(process, copy.span, {.row = row->second, .work = work->second});
    }
  }

  GpuWork work_;
  std::map<int, std::vector<RowWork>> all_work_;  ///< By GPU.
  std::map<std::pair<const ProcessRecords*, std::int64_t>, int> kernels_of_call_;
  std::map<std::pair<int, int>, RowSums> rows_;
  std::map<std::pair<int, Path>, RegionSums> regions_;
  std::map<std::tuple<const ProcessRecords*, int, int>, RegionSums*> region_of_call_;
  std::map<std::pair<int, std::string>, int> copy_rows_;
  std::map<std::pair<int, double>, int> copy_works_;
};

}  // namespace

std::map<int, DeviceRows> rows_of(std::span<const ProcessRecords> processes, int warm_up_calls,
                                  const CountingSetup& setup, std::set<std::string>& problems) {
  return RowMaker(processes, warm_up_calls, setup, problems).finish();
}

}  // namespace roofline::cuda
