// Which roofs a kernel is held to.
#include "roofline/placement/demand.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace roofline {
namespace {

// Roofs of different dtypes lie within about 16x of each other, so 1% cannot be the main term.
constexpr double kLeastDTypeShare = 0.01;
// Operations or bytes, a thousand times under any core's slowest rate: a timer's few flops in a
// function that waits.
constexpr double kLeastWorkPerSecond = 1e6;
// L1 is up to some 100x faster than DRAM, so a level under 0.1% of the requests cannot bound them.
constexpr double kLeastLevelShare = 0.001;
// Write-backs that spill over from the kernel before shift a mix by about this much.
constexpr double kMixTolerance = 0.03;
// Five cycles at 2 GHz.
constexpr double kSlowestStepSeconds = 2.5e-9;

double write_share(const Device& device, Level level, const PatternRow& pattern) {
  const double factor = device.write_allocate ? traffic_factor(level, pattern.id) : 1;
  return pattern.writes / (factor * (pattern.reads + pattern.writes));
}

std::vector<Pattern> patterns_around(const Device& device, Level level, double share) {
  std::multimap<double, Pattern> by_share;
  for (const Pattern pattern : patterns_of(device, level)) {
    by_share.emplace(write_share(device, level, row(pattern)), pattern);
  }
  share = std::min(share, by_share.rbegin()->first);
  const double above = by_share.lower_bound(share - kMixTolerance)->first;
  const double below = std::prev(by_share.upper_bound(share + kMixTolerance))->first;
  std::vector<Pattern> patterns;
  for (const auto& [own_share, pattern] : by_share) {
    if (own_share == above || own_share == below) {
      patterns.push_back(pattern);
    }
  }
  return patterns;
}

double least_work(const Kernel& kernel) {
  return too_short(kernel.time) ? 0 : kLeastWorkPerSecond * kernel.time.seconds;
}

std::vector<ComputeDemand> compute_demand(const Kernel& kernel, const Device& device) {
  std::map<std::tuple<DType, bool, DType>, double> ops;
  for (const auto& [kind, count] : kernel.work.operations) {
    if (row(kind.op).arithmetic) {
      const bool matrix = unit_of(kind) == Unit::matrix;
      // A GPU has no unit of their own for these, and does them on that of int32.
      const bool borrows =
          device.is_gpu() && (kind.dtype == DType::int16 || kind.dtype == DType::int64);
      const DType dtype = borrows ? DType::int32 : kind.dtype;
      ops[{dtype, matrix, matrix ? kind.accumulator.value_or(dtype) : dtype}] += count;
    }
  }
  const double least = std::max(kLeastDTypeShare * total_ops(kernel.work), least_work(kernel));
  std::vector<ComputeDemand> demand;
  for (const auto& [key, count] : ops) {
    if (count > 0 && count >= least) {
      const auto [dtype, matrix, accumulator] = key;
      demand.push_back(
          {.dtype = dtype, .matrix = matrix, .accumulator = accumulator, .ops = count});
    }
  }
  for (const auto& [dtype, count] : kernel.work.declared_ops) {
    if (count > 0) {
      demand.push_back(
          {.dtype = dtype, .ops = count, .is_declared = true, .unit = kernel.work.declared_unit});
    }
  }
  return demand;
}

bool sums_in(const ComputeCeiling& ceiling, DType accumulator) {
  // No unit sums in fp8, so there the accumulator is unknown.
  return ceiling.unit != Unit::matrix || accumulator == DType::fp8 ||
         ceiling.accumulator.value_or(accumulator) == accumulator;
}

std::optional<OpKind> main_kind(const Workload& work) {
  const double total = total_ops(work);
  for (const auto& [kind, count] : work.operations) {
    if (row(kind.op).arithmetic && count > total / 2) {
      return kind;
    }
  }
  return std::nullopt;
}

std::vector<OpKind> chains_of(const Kernel& kernel) {
  std::vector<OpKind> kinds;
  for (const auto& [kind, steps] : kernel.work.chained_steps) {
    if (!too_short(kernel.time) && steps * kSlowestStepSeconds >= kernel.time.thread_seconds / 10) {
      kinds.push_back(kind);
    }
  }
  return kinds;
}

/// Shaped like a product of matrices: nearly all of its arithmetic multiplies loaded values, and
/// each of those is used many times.
std::optional<ComputeDemand> headroom_of(const Kernel& kernel, const Device& device) {
  const Workload& work = kernel.work;
  constexpr double kLeastShare = 0.8;
  constexpr double kLeastOpsPerElement = 8;
  // Only the counts of PTX tell products from other multiply-adds.
  std::map<DType, double> products = work.product_ops;
  if (!device.is_gpu() || work.origin == Origin::measured) {
    for (const auto& [kind, count] : work.operations) {
      products[kind.dtype] += kind.op == Op::fma || kind.op == Op::dot ? count : 0;
    }
  }
  const auto dram = work.bytes.find(Level::dram);
  // On a GPU, the footprint is that of one launch.
  const double launches = device.is_gpu() ? kernel.calls.value_or(1) : 1;
  const double bytes = work.footprint             ? *work.footprint * launches
                       : dram != work.bytes.end() ? dram->second.total()
                                                  : requested_bytes(work);
  for (const auto& [dtype, ops] : products) {
    const double elements = bytes * 8 / row(dtype).bits;
    if (ops > 0 && ops >= kLeastShare * total_ops(work) && ops >= kLeastOpsPerElement * elements) {
      const DType sum = dtype == DType::int8 ? DType::int32 : dominant_dtype(work).value_or(dtype);
      return ComputeDemand{dtype == DType::fp32 ? DType::tf32 : dtype, /*matrix=*/true,
                           sum == DType::bf16 ? DType::fp32 : sum, ops};
    }
  }
  return std::nullopt;
}

/// A formula names neither the instructions nor the pattern, so the fastest of each is taken.
Demand demand_of_operator(const Kernel& kernel, const Device& device) {
  Demand demand{.threads = std::clamp(kernel.time.threads, 1, device.threads)};
  for (const auto& [kind, ops] : kernel.work.operations) {
    demand.compute.push_back({kind.dtype, /*matrix=*/true, kind.accumulator.value_or(kind.dtype),
                              ops, /*is_declared=*/true});
  }
  for (const auto& [dtype, ops] : kernel.work.declared_ops) {
    demand.compute.push_back({.dtype = dtype, .ops = ops, .is_declared = true});
    if (dtype == DType::fp32 && multiplies_matrices(kernel.op->family)) {
      demand.headroom = {device.is_gpu() ? DType::tf32 : DType::bf16, /*matrix=*/true, dtype, ops,
                         /*is_declared=*/true};
    }
  }
  for (const auto& [level, bytes] : kernel.work.bytes) {
    if (bytes.total() > 0) {
      demand.memory.push_back(
          {level, bytes.total(), patterns_of(device, level), /*is_declared=*/true});
    }
  }
  return demand;
}

}  // namespace

Demand demand_of(const Kernel& kernel, const Device& device) {
  if (kernel.op && kernel.work.source != WorkSource::ptx) {
    return demand_of_operator(kernel, device);
  }
  Demand demand;
  const int threads = has_declared(kernel.work)
                          ? kernel.work.declared_threads.value_or(device.threads)
                          : kernel.time.threads;
  demand.threads = std::clamp(threads, 1, device.threads);
  demand.compute = compute_demand(kernel, device);
  if (const auto special = kernel.work.operations.find(kSpecialFunction);
      special != kernel.work.operations.end() && special->second >= least_work(kernel)) {
    demand.special_functions = special->second;
  }
  demand.headroom = headroom_of(kernel, device);
  if (!demand.compute.empty() && kernel.work.declared_ops.empty()) {
    demand.main_kind = main_kind(kernel.work);
    demand.mix = rounded_mix(kernel.work);
    demand.chains = chains_of(kernel);
  }
  for (const auto& [level, bytes] : kernel.work.bytes) {
    if (level == Level::link && bytes.total() > 0) {
      // Both directions run at once.
      demand.memory.push_back({level,
                               std::max(bytes.read, bytes.written),
                               {bytes.read >= bytes.written ? Pattern::read : Pattern::write}});
    } else if (served_share(kernel.work, level) > 0 &&
               bytes.total() >
                   std::max(kLeastLevelShare * requested_bytes(kernel.work), least_work(kernel))) {
      demand.memory.push_back(
          {.level = level,
           .bytes = bytes.total() * served_share(kernel.work, level),
           .patterns = patterns_around(device, level, bytes.written / bytes.total())});
    }
  }
  for (const auto& [level, bytes] : kernel.work.declared_bytes) {
    if (bytes > 0) {
      demand.memory.push_back({level, bytes, patterns_of(device, level), /*is_declared=*/true});
    }
  }
  return demand;
}

bool is_link_copy(const Workload& work) {
  const auto link = work.bytes.find(Level::link);
  return link != work.bytes.end() && link->second.total() == size_of(work);
}

bool has_idle_cores(const Kernel& kernel, const Device& device) {
  constexpr double kMostOverlap = 0.1;
  return !device.is_gpu() && device.threads > 1 && kernel.time.threads == 1 &&
         kernel.time.overlap <= kMostOverlap && kernel.calls && !kernel.op &&
         !has_declared(kernel.work) && !too_short(kernel.time) && !kernel.time.is_nominal;
}

bool is_shared(Level level, const Device& device) {
  const auto cache = std::ranges::find(device.caches, level, &Cache::level);
  return cache != device.caches.end() ? cache->instances < device.caches.front().instances
                                      : level == Level::dram;
}

bool may_bound_dtype(const ComputeCeiling& ceiling) {
  return ceiling.op != Sequence::mix && ceiling.op != Sequence::special;
}

std::optional<RoofLine> line_of(const Figure& figure) {
  if (const auto* compute = std::get_if<ComputeCeiling>(&figure);
      compute != nullptr && may_bound_dtype(*compute)) {
    return RoofLine{compute->threads, compute->dtype, compute->unit == Unit::matrix};
  }
  // The link bounds only copies, which have no operations and so no point.
  if (const auto* memory = std::get_if<MemoryCeiling>(&figure);
      memory != nullptr && memory->level != Level::link) {
    return RoofLine{memory->threads, memory->level};
  }
  return std::nullopt;
}

bool serves(const ComputeCeiling& ceiling, const ComputeDemand& demand) {
  // Without a unit for a narrow floating-point dtype, libraries widen its products to fp32.
  if (demand.is_declared && demand.matrix) {
    return may_bound_dtype(ceiling) &&
           (ceiling.dtype == demand.dtype
                ? sums_in(ceiling, demand.accumulator)
                : ceiling.dtype == DType::fp32 && row(demand.dtype).floating);
  }
  return ceiling.dtype == demand.dtype && may_bound_dtype(ceiling) &&
         demand.unit.value_or(ceiling.unit) == ceiling.unit &&
         (demand.is_declared || ((ceiling.unit == Unit::matrix) == demand.matrix &&
                                 sums_in(ceiling, demand.accumulator)));
}

bool serves(const MemoryCeiling& ceiling, const MemoryDemand& demand) {
  return ceiling.level == demand.level && std::ranges::count(demand.patterns, ceiling.pattern) > 0;
}

bool serves(const ComputeCeiling& ceiling, const Mix& mix) {
  return ceiling.op == Sequence::mix && ceiling.mix == mix;
}

bool serves(const ComputeCeiling& ceiling, const OpKind& kind) {
  return ceiling.dtype == kind.dtype && row(ceiling.op).op == kind.op &&
         ceiling.width_bits == kind.width_bits &&
         sums_in(ceiling, kind.accumulator.value_or(kind.dtype));
}

bool is_chain_of(const ComputeCeiling& ceiling, const OpKind& kind) {
  // A multiplication is no quicker than an addition, and vectors are as quick as scalars.
  return ceiling.dtype == kind.dtype &&
         ceiling.op == (kind.op == Op::fma ? Sequence::fma_chain : Sequence::add_chain);
}

std::optional<double> rate_of_counterpart(const ComputeCeiling& ceiling, const Machine& other) {
  const ComputeDemand same{ceiling.dtype, ceiling.unit == Unit::matrix,
                           ceiling.accumulator.value_or(ceiling.dtype)};
  std::optional<double> best;
  for (const ComputeCeiling& theirs : other.compute) {
    if (ceiling.op == Sequence::special ? serves(theirs, kSpecialFunction) : serves(theirs, same)) {
      best = std::max(best.value_or(0), theirs.ops_per_second);
    }
  }
  return best;
}

std::optional<double> rate_of_counterpart(const MemoryCeiling& ceiling, const Machine& other) {
  std::optional<double> best;
  for (const MemoryCeiling& theirs : other.memory) {
    if (theirs.level == ceiling.level) {
      best = std::max(best.value_or(0), theirs.bytes_per_second);
    }
  }
  return best;
}

}  // namespace roofline
