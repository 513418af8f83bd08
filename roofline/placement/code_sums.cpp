// Averages the profiles of one kernel's code over the ranks that have them.
#include "roofline/placement/code_sums.hpp"

#include <algorithm>

namespace roofline {
namespace {

/// The parts that pass the test, with weights that add up to 1.
template <class Test>
std::vector<std::pair<const Kernel*, double>> weighed_by_time(std::span<const Kernel> parts,
                                                              const Test& test) {
  constexpr double kUntimedSeconds = 1e-12;
  std::vector<std::pair<const Kernel*, double>> chosen;
  double all = 0;
  for (const Kernel& part : parts) {
    if (test(part)) {
      all += chosen.emplace_back(&part, std::max(part.time.thread_seconds, kUntimedSeconds)).second;
    }
  }
  for (auto& [part, weight] : chosen) {
    weight /= all;
  }
  return chosen;
}

LineProfile mean_lines(std::span<const Kernel> parts) {
  std::map<int, SourceLine> lines;
  double variance = 0;
  for (const auto& [part, weight] :
       weighed_by_time(parts, [](const Kernel& own) { return own.by_line.samples > 0; })) {
    variance += weight * weight / part->by_line.samples;
    for (const SourceLine& own : part->by_line.lines) {
      lines.try_emplace(own.line, SourceLine{own.line, 0, own.text}).first->second.share +=
          weight * own.share;
    }
  }
  LineProfile mean{.samples = variance > 0 ? std::round(1 / variance) : 0};
  for (auto& [number, line] : lines) {
    mean.lines.push_back(std::move(line));
  }
  keep_hottest_lines(mean);
  return mean;
}

/// That of the longest part, with the shares of all the parts that list the same instructions.
std::shared_ptr<const HotLoop> mean_loop(std::span<const Kernel> parts) {
  const auto listed =
      weighed_by_time(parts, [](const Kernel& own) { return own.work.hot_loop != nullptr; });
  if (listed.empty()) {
    return nullptr;
  }
  const std::shared_ptr<const HotLoop>& longest =
      std::ranges::max_element(listed, {}, [](const auto& own) {
        return own.second;
      })->first->work.hot_loop;
  if (longest->samples == 0) {
    return longest;
  }
  const auto is_same = [&](const Kernel& own) {
    return own.work.hot_loop && own.work.hot_loop->samples > 0 &&
           std::ranges::equal(own.work.hot_loop->instructions, longest->instructions,
                              [](const ListedInstruction& one, const ListedInstruction& other) {
                                return one.label == other.label && one.text.safe == other.text.safe;
                              });
  };
  auto mean = std::make_shared<HotLoop>(*longest);
  mean->share = 0;
  for (ListedInstruction& own : mean->instructions) {
    own.share = 0;
  }
  double variance = 0;
  for (const auto& [part, weight] : weighed_by_time(parts, is_same)) {
    const HotLoop& own = *part->work.hot_loop;
    variance += weight * weight / own.samples;
    mean->share += weight * own.share;
    for (std::size_t i = 0; i < own.instructions.size(); ++i) {
      mean->instructions[i].share += weight * own.instructions[i].share;
    }
  }
  mean->samples = std::round(1 / variance);
  return mean;
}

}  // namespace

void sum_code(std::span<const Kernel> parts, Kernel& sum) {
  sum.by_line = mean_lines(parts);
  sum.work.hot_loop = mean_loop(parts);
  std::vector<Stride> strides;
  for (const auto& [part, weight] :
       weighed_by_time(parts, [](const Kernel& own) { return !own.strides.empty(); })) {
    for (const Stride& own : part->strides) {
      strides.emplace_back(own).share *= weight;
    }
  }
  sum.strides = main_strides(strides);
  // All passes over all entries, where a part's passes are in proportion to its work.
  double passes = 0;
  double entries = 0;
  for (const Kernel& part : parts) {
    if (part.trips.value_or(0) > 0) {
      passes += size_of(part.work);
      entries += size_of(part.work) / *part.trips;
    }
  }
  sum.trips = entries > 0 ? std::optional(passes / entries) : std::nullopt;
}

void borrow_listing(const Kernel& sum, Kernel& part) {
  const std::shared_ptr<const HotLoop>& own = part.work.hot_loop;
  if (!sum.work.hot_loop || (own && !own->instructions.empty())) {
    return;
  }
  auto loop = std::make_shared<HotLoop>(*sum.work.hot_loop);
  loop->share = loop->samples = 0;
  loop->trips = own ? own->trips : std::nullopt;
  for (ListedInstruction& instruction : loop->instructions) {
    instruction.share = 0;
  }
  part.work.hot_loop = std::move(loop);
}

void drop_listing(Kernel& kernel) {
  std::shared_ptr<const HotLoop>& loop = kernel.work.hot_loop;
  loop = loop && loop->trips
             ? std::make_shared<HotLoop>(HotLoop{.language = loop->language, .trips = loop->trips})
             : nullptr;
}

void drop_minor_listings(std::vector<Kernel*> kernels) {
  constexpr std::size_t kMostListings = 32;
  double all = 0;
  for (const Kernel* kernel : kernels) {
    all += kernel->time.seconds;
  }
  std::ranges::stable_sort(kernels, std::greater{},
                           [](const Kernel* own) { return own->time.seconds; });
  for (std::size_t listed = 0; Kernel* kernel : kernels) {
    if (kernel->work.hot_loop &&
        (kernel->time.seconds < kLeastListedShare * all || ++listed > kMostListings)) {
      drop_listing(*kernel);
    }
  }
}

}  // namespace roofline
