// Tells from a process's samples which of its code is hot.
#include "targets/x86/patching/hot_spots.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace roofline::x86 {
namespace {

// At a sample each millisecond, code with 2% of a thread's time keeps a heat of 5.
constexpr double kFadingSeconds = 0.25;
constexpr double kRefreshSeconds = 0.1;
constexpr std::size_t kLatestSamples = 8;
constexpr Address kStretchBytes = 256;

std::set<std::uint64_t> files_with_code(const AddressSpace& space) {
  std::set<std::uint64_t> inodes;
  for (const Segment& segment : space.segments()) {
    if (segment.permissions[2] == 'x') {
      inodes.insert(segment.inode);
    }
  }
  return inodes;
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
  has_other_files_ = has_other_files_ || files_with_code(space) != files_with_code(space_);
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
    const CodeOrigin origin(*files_, process_, thread, *space_.segment_at(address), address);
    const Address start = address / kStretchBytes * kStretchBytes;
    Range range = origin.function.value_or(Range{start, start + kStretchBytes});
    if (!origin.function && spots_.contains(start)) {
      range.start = address;
    }
    spot = std::make_shared<Spot>(Spot{.range = range, .hot_from = hot_from_});
    spots_[range.start] = spot;
  }
  if (!spot || !is_code()) {
    return nullptr;
  }
  spot->heat = 1 + (spot->heat * std::exp((spot->heated_at - now) / kFadingSeconds));
  spot->heated_at = now;
  spot->latest.push_back(address);
  if (spot->latest.size() > kLatestSamples) {
    spot->latest.pop_front();
  }
  if (spot->heat < spot->hot_from || spot->is_settled) {
    return nullptr;
  }
  // It is judged again if it stays hot, since another of its loops may be at work by then.
  constexpr double kMostHeat = 40;
  spot->heat = 0;
  spot->hot_from = std::min(2 * spot->hot_from, kMostHeat);
  refresh(thread, now);
  return spot_at(address) == spot ? spot : nullptr;
}

void HotSpots::name_blocks(const machine_code::FlowGraph& graph,
                           const std::vector<KernelId>& kernels) {
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    blocks_[graph.blocks[i].start()] = {graph.blocks[i].last().end(), kernels[i]};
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
