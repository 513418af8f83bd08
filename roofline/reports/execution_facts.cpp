// How a kernel's loop runs, or the shape of its launch, in words.
#include <fmt/format.h>

#include "roofline/placement/launch_limits.hpp"
#include "roofline/reports/facts.hpp"
#include "roofline/reports/placement_cells.hpp"

namespace roofline {
namespace {

// Each table is in the order of its enumeration.
constexpr std::array kPatternTexts = {
    "sequential: each line that misses L1 lies next to an earlier one",
    "strided: its misses of L1 skip by a constant distance",
    "scattered: its misses of L1 follow no rule",
    "dependent: each miss of L1 needs the result of the one before"};
static_assert(kPatternTexts.size() == kMissPatterns.size());

constexpr std::array kSourceTexts = {
    "its PTX was interpreted",           "a counted copy of its PTX ran on the GPU",
    "the formula of its call of cuBLAS", "the formula of its operator",
    "Nsight Compute measured it",        "the driver gave its bytes"};
static_assert(kSourceTexts.size() == kWorkSources.size());

constexpr std::array kScarcityTexts = {"", "; the limit on blocks allows no more",
                                       "; its registers allow no more",
                                       "; its shared memory allows no more"};

/// "256 bits (90%), scalar (10%)", of its arithmetic. Empty if none of it was counted.
std::string widths_text(const Workload& work) {
  std::map<int, double, std::greater<>> by_width;
  double all = 0;
  for (const auto& [kind, count] : work.operations) {
    if (row(kind.op).arithmetic && count > 0) {
      by_width[kind.op == Op::matrix ? -1 : kind.width_bits] += count;
      all += count;
    }
  }
  std::vector<std::string> parts;
  for (const auto& [bits, count] : by_width) {
    const std::string word = bits == 0 ? "scalar" : "matrix unit";
    parts.push_back(fmt::format("{} ({})", bits > 0 ? fmt::format("{} bits", bits) : word,
                                share_cell(count / all)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// "loads of 8 B, 4096 B apart (50%)".
std::string stride_text(const Stride& stride) {
  const std::int64_t bytes = stride.bytes.value_or(0);
  const std::string course = !stride.bytes ? "irregular"
                             : bytes == 0  ? "at one address"
                             : std::abs(bytes) == stride.access_bytes
                                 ? "contiguous"
                                 : fmt::format("{} B apart", std::abs(bytes));
  return fmt::format("{} of {} B, {}{} ({})", stride.is_store ? "stores" : "loads",
                     stride.access_bytes, course, bytes < 0 ? ", backwards" : "",
                     share_cell(stride.share));
}

void add_interpreted_facts(const Workload& work, std::vector<Row>& facts) {
  constexpr double kSectorBytes = 32;
  if (work.hot_loop && work.hot_loop->trips) {
    facts.push_back({"trip count", three_digits(*work.hot_loop->trips) +
                                       " passes of its hot loop, in the mean thread"});
  }
  const Interpreted seen = work.interpreted.value_or(Interpreted{});
  if (seen.access_bytes > 0) {
    facts.push_back({"vector width", fmt::format("{:.3g} bits in a thread's mean global access",
                                                 8 * seen.access_bytes)});
  }
  if (const double used = requested_bytes(work) * served_share(work, Level::l1);
      seen.sectors > 0 && used > 0) {
    facts.push_back(
        {"strides", fmt::format("a warp's access uses {} of the 32-byte sectors that it touches",
                                share_cell(std::min(1.0, used / (kSectorBytes * seen.sectors))))});
  }
}

void add_launch_facts(const Kernel& kernel, const LaunchFacts& launch, const Device& device,
                      std::vector<Row>& facts) {
  const auto add_extent = [&](const char* what, const Extent& extent, const char* unit) {
    facts.push_back({what, fmt::format("{} {}", fmt::join(extent, " x "), unit)});
  };
  add_extent("grid", launch.shape.grid, "blocks");
  add_extent("block", launch.shape.block, "threads");
  if (launch.shape.cluster != Launch{}.cluster) {
    add_extent("cluster", launch.shape.cluster, "blocks");
  }
  facts.push_back(
      {"registers", launch.registers ? fmt::format("{} a thread", *launch.registers) : "unknown"});
  facts.push_back(
      {"shared memory", fmt::format("{} static, {} dynamic",
                                    binary_size(static_cast<double>(launch.static_shared_bytes)),
                                    binary_size(static_cast<double>(launch.shape.shared_bytes)))});
  if (const std::optional<Waves> waves = waves_of(kernel, device)) {
    const Occupancy& fit = waves->occupancy;
    facts.push_back(
        {"occupancy",
         fmt::format("{}{} of a multiprocessor's {} warps{}", launch.registers ? "" : "at most ",
                     waves->resident_warps(), fit.most_warps,
                     waves->resident_blocks() < fit.blocks
                         ? "; the grid has no more blocks"
                         : kScarcityTexts.at(static_cast<std::size_t>(fit.scarcity)))});
  }
}

}  // namespace

std::vector<Row> execution_facts(const Kernel& kernel, const Device& device) {
  std::vector<Row> facts;
  if (kernel.trips) {
    facts.push_back(
        {"trip count", three_digits(*kernel.trips) + " passes of its busiest inner loop"});
  }
  // A formula says nothing of the instructions, and a GPU's lanes are its threads.
  if (const std::string widths = widths_text(kernel.work);
      !widths.empty() && !kernel.op && !device.is_gpu()) {
    facts.push_back({"vector width", widths});
  }
  for (const Stride& stride : kernel.strides) {
    facts.push_back({&stride == kernel.strides.data() ? "strides" : "", stride_text(stride)});
  }
  add_interpreted_facts(kernel.work, facts);
  if (kernel.causes.pattern) {
    facts.push_back(
        {"access pattern", kPatternTexts.at(static_cast<std::size_t>(*kernel.causes.pattern))});
  } else if (kernel.interchange_helps) {
    facts.push_back({"access pattern", "its innermost loop skips through memory"});
  }
  if (kernel.launch) {
    add_launch_facts(kernel, *kernel.launch, device, facts);
  }
  if (const std::optional<WorkSource> source = kernel.work.source) {
    facts.push_back(
        {"work source",
         fmt::format("{}: {}", name(*source), kSourceTexts.at(static_cast<std::size_t>(*source)))});
  }
  return facts;
}

}  // namespace roofline
