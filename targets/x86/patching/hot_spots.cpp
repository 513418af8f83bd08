// Tells from a process's samples which of its code is hot.
#include "targets/x86/patching/hot_spots.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "targets/x86/patching/obstacles.hpp"

namespace roofline::x86 {
namespace {

using machine_code::FlowGraph;
using machine_code::HotCode;
using machine_code::Instruction;

// At a sample each millisecond, code with 2% of a thread's time keeps a heat of 5.
constexpr double kFadingSeconds = 0.25;
constexpr double kRefreshSeconds = 0.1;
constexpr std::size_t kLatestSamples = 8;
constexpr Address kStretchBytes = 256;
constexpr Address kLoopReach = 1 << 16;
constexpr double kNever = std::numeric_limits<double>::infinity();

template <class Test>
bool has_instruction(const machine_code::Block& block, const Test& test) {
  return std::ranges::any_of(block.instructions, test);
}

/// Such a function stores its kernels' ids in the marker.
bool is_counted_already(const FlowGraph& graph, const std::function<bool(std::uint64_t)>& is_ours) {
  return std::ranges::any_of(graph.blocks, [&](const machine_code::Block& block) {
    return has_instruction(block, [&](const Instruction& own) {
      const auto& constant = own.decoded.raw.imm[0];
      return constant.size == 64 && is_ours(constant.value.u & abi::kIdMask);
    });
  });
}

/// In a short loop that pauses or watches the clock.
bool spins(const HotCode& code, int block) {
  constexpr std::size_t kMostInstructions = 40;
  const int loop = code.nest.innermost[block];
  std::size_t instructions = 0;
  bool waits = false;
  for (const int member : loop >= 0 ? code.nest.loops[loop].blocks : std::vector<int>()) {
    instructions += code.graph.blocks[member].instructions.size();
    waits = waits || has_instruction(code.graph.blocks[member], [](const Instruction& own) {
              return own.decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE ||
                     own.decoded.mnemonic == ZYDIS_MNEMONIC_RDTSC;
            });
  }
  return waits && instructions <= kMostInstructions;
}

/// The share of the latest samples whose block passes the test.
template <class Test>
double share_of(const Spot& spot, const FlowGraph& graph, const Test& test) {
  const auto passing = std::ranges::count_if(spot.latest, [&](Address address) {
    const std::optional<int> block = graph.block_with(address);
    return block && test(*block);
  });
  return static_cast<double>(passing) / static_cast<double>(spot.latest.size());
}

/// The whole function if that is where the samples are, and else the loop around the last.
FlowGraph graph_of(const Spot& spot, const machine_code::Reader& read) {
  const Address last = spot.latest.back();
  if (spot.origin.function) {
    FlowGraph whole = explore(read, spot.range.start, spot.range, /*is_function=*/true);
    if (share_of(spot, whole, [](int /*block*/) { return true; }) == 1) {
      return whole;
    }
  }
  const Range bounds = spot.origin.function.value_or(spot.origin.segment.range);
  return machine_code::loop_around(read, last,
                                   {std::max(bounds.start + kLoopReach, last) - kLoopReach,
                                    std::min(bounds.end, last + kLoopReach)});
}

}  // namespace

void HotSpots::refresh(pid_t thread, double now) {
  refreshed_at_ = now;
  AddressSpace space = AddressSpace::of(thread);
  if (space.segments().empty()) {
    return;
  }
  const auto is_gone = [&](const auto& entry) {
    const Segment* before = space_.segment_at(entry.first);
    const Segment* after = space.segment_at(entry.first);
    return before == nullptr || after == nullptr || before->inode != after->inode ||
           before->permissions != after->permissions ||
           (before->inode != 0 &&
            before->range.start - before->offset != after->range.start - after->offset);
  };
  std::erase_if(spots_, is_gone);
  std::erase_if(blocks_, is_gone);
  space_ = std::move(space);
}

std::shared_ptr<Spot> HotSpots::spot_at(Address address) const {
  const auto after = spots_.upper_bound(address);
  return after != spots_.begin() && std::prev(after)->second->range.contains(address)
             ? std::prev(after)->second
             : nullptr;
}

std::shared_ptr<Spot> HotSpots::add_sample(pid_t thread, Address address, double now) {
  const auto is_code = [&] {
    const Segment* segment = space_.segment_at(address);
    return segment != nullptr && segment->permissions[2] == 'x';
  };
  if (!refreshed_at_ || now - *refreshed_at_ > kRefreshSeconds || !is_code()) {
    refresh(thread, now);
  }
  std::shared_ptr<Spot> spot = spot_at(address);
  if (!spot && is_code()) {
    const CodeOrigin origin(*catalogue_, process_, thread, *space_.segment_at(address), address);
    const Address start = address / kStretchBytes * kStretchBytes;
    Range range = origin.function.value_or(Range{start, start + kStretchBytes});
    if (!origin.function && spots_.contains(start)) {
      range.start = address;
    }
    spot = std::make_shared<Spot>(Spot{.origin = origin, .range = range, .hot_from = hot_from_});
    spots_[range.start] = spot;
  }
  if (!spot) {
    return nullptr;
  }
  spot->heat = 1 + (spot->heat * std::exp((spot->heated_at - now) / kFadingSeconds));
  spot->heated_at = now;
  spot->latest.push_back(address);
  if (spot->latest.size() > kLatestSamples) {
    spot->latest.pop_front();
  }
  if (spot->heat < spot->hot_from) {
    return nullptr;
  }
  // It is judged again if it stays hot, since another of its loops may be at work by then.
  constexpr double kMostHeat = 40;
  spot->heat = 0;
  spot->hot_from = std::min(2 * spot->hot_from, kMostHeat);
  return spot;
}

void HotSpots::leave_alone(Spot& spot, const std::string& cause) {
  spot.uncounted = spot.origin.name_uncounted(cause, *catalogue_);
  spot.hot_from = kNever;
  spot.is_minor = false;
}

std::optional<Candidate> HotSpots::judge(Spot& spot, pid_t thread, const machine_code::Reader& read,
                                         const std::function<bool(std::uint64_t)>& is_ours) {
  const auto pass_over = [&](const std::string& cause) {
    spot.uncounted = spot.origin.name_uncounted(cause, *catalogue_);
    spot.is_minor = true;
    return std::nullopt;
  };
  FlowGraph graph = graph_of(spot, read);
  if (is_counted_already(graph, is_ours)) {
    spot.hot_from = kNever;
    return std::nullopt;
  }
  std::optional<HotCode> code;
  if (!graph.blocks.empty()) {
    code.emplace(std::move(graph));
    if (share_of(spot, code->graph, [&](int block) { return spins(*code, block); }) > 0.5) {
      spot.uncounted = abi::kWaiting;
      spot.is_minor = true;
      return std::nullopt;
    }
  }
  if (const auto obstacle = obstacle_to_patching(thread, space_, spot.origin, *catalogue_)) {
    leave_alone(spot, *obstacle);
    spot.is_minor = spot.origin.segment.path == "[vdso]";
    return std::nullopt;
  }
  const std::vector<bool> worthwhile = code ? code->worthwhile_blocks() : std::vector<bool>();
  if (!code || share_of(spot, code->graph, [&](int block) { return worthwhile[block]; }) < 0.5) {
    return pass_over("its time goes to branches and calls, and not to a loop that computes");
  }
  std::vector<KernelId> kernels = spot.origin.name_kernels(*code, *catalogue_);
  spot.latest.clear();
  return Candidate{std::move(*code), std::move(kernels)};
}

void HotSpots::note_copied(const Candidate& candidate) {
  const auto& blocks = candidate.code.graph.blocks;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks_[blocks[i].start()] = {blocks[i].last().end(), candidate.kernels[i]};
  }
}

void HotSpots::identify(profile::CodeSample& sample) const {
  const auto after = blocks_.upper_bound(sample.address);
  if (after != blocks_.begin() && sample.address < std::prev(after)->second.first) {
    sample.kernel = std::prev(after)->second.second;
    sample.is_minor = false;
  } else if (const std::shared_ptr<Spot> spot = spot_at(sample.address);
             spot && spot->uncounted != 0) {
    sample.kernel = spot->uncounted;
    sample.is_minor = spot->is_minor;
  }
}

}  // namespace roofline::x86
