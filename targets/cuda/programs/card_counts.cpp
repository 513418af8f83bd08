// Counts kernels on the card, in a run in which the hook loads counted copies of their modules.
#include "targets/cuda/programs/card_counts.hpp"

#include <utility>

#include "features/ptx/parser.hpp"
#include "roofline/files/files.hpp"

namespace roofline::cuda {
namespace {

bool is_open(const Workload& work) {
  return !work.unknown_because.empty() || work.origin == Origin::estimated;
}

/// Under which its counts are kept: those of a launch, and of a graph.
std::vector<std::string> keys_of(const RecordedImage& image) {
  const std::vector<PtxFile>& files = image.function->ptx;
  return {shape_key(image), files.empty() ? "" : files.front().path.filename()};
}

}  // namespace

void CardCounts::prepare(const DeviceRows::Row& row, const std::filesystem::path& folder) {
  for (const RecordedImage* image : row.images) {
    const std::vector<PtxFile>& files = image->function->ptx;
    for (const std::string& key : keys_of(*image)) {
      rows_[{row.symbol, key}].insert(&row.kernel);
    }
    if (is_open(row.kernel.work) && files.size() == 1 &&
        !modules_.contains(files.front().path.filename())) {
      const std::string name = files.front().path.filename();
      const ptx::Module module = ptx::parse_module(read_ptx(files.front()), "its PTX");
      write_file(folder / name, modules_.emplace(name, module).first->second.text());
    }
  }
}

void CardCounts::read(std::span<const ProcessRecords> processes) {
  for (const ProcessRecords& process : processes) {
    for (const auto& [file, image, counters] : process.counts) {
      const auto module = modules_.find(file.path.filename());
      if (module == modules_.end() || counters.size() < module->second.counter_count()) {
        continue;
      }
      std::map<std::string, ptx::CountedModule::Counted> latest;
      module->second.add_up(std::span(counters).first(module->second.counter_count()), latest);
      for (const auto& [symbol, own] : latest) {
        auto& sum = counts_[symbol][image != nullptr ? shape_key(*image) : module->first];
        sum.launches += own.launches;
        add_counts(sum.work, own.work);
      }
    }
  }
}

void CardCounts::add_to(DeviceRows::Row& row) const {
  const auto shapes = counts_.find(row.symbol);
  Kernel& kernel = row.kernel;
  if (shapes == counts_.end() || !is_open(kernel.work)) {
    return;
  }
  std::set<std::string> keys;
  for (const RecordedImage* image : row.images) {
    std::ranges::copy(keys_of(*image), std::inserter(keys, keys.end()));
  }
  ptx::CountedModule::Counted sum;
  for (const auto& [key, counted] : shapes->second) {
    if (keys.contains(key)) {
      if (rows_.at({row.symbol, key}).size() > 1) {
        return;
      }
      sum.launches += counted.launches;
      add_counts(sum.work, counted.work);
    }
  }
  if (sum.launches == 0) {
    return;
  }
  const double scale = kernel.calls.value_or(0) / sum.launches;
  const Workload before = std::exchange(
      kernel.work,
      {.origin = scale == 1 ? sum.work.origin : Origin::estimated, .source = WorkSource::gpu});
  add_counts(kernel.work, sum.work, scale);
  if (before.unknown_because.empty()) {
    add_traffic(kernel.work, before, 1);
    kernel.work.footprint = before.footprint;
    kernel.work.interpreted = before.interpreted;
    kernel.work.hot_loop = before.hot_loop;
  }
}

}  // namespace roofline::cuda
