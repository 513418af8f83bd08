// Chooses the instructions that are replaced by jumps to a copy.
#include "targets/x86/patching/copies/entries.hpp"

#include <algorithm>
#include <cstring>

namespace roofline::x86 {
namespace {

using machine_code::Block;
using machine_code::Flow;
using machine_code::Instruction;

constexpr std::uint8_t kJump = 0xE9;
constexpr Address kTrampolineBytes = 14;

template <class T>
void append(std::vector<std::uint8_t>& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
}

bool is_clear(const std::set<Address>& starts, Address start, Address bytes) {
  const auto next = starts.lower_bound(start - bytes + 1);
  return next == starts.end() || !Range{*next, *next + bytes}.overlaps({start, start + bytes});
}

}  // namespace

void Patch::lead_to(Address copy) {
  jump = {kJump};
  append(jump,
         static_cast<std::int32_t>((trampoline != 0 ? trampoline : copy) - site - kJumpBytes));
  jump.resize(original.size());
}

std::vector<std::uint8_t> Patch::trampoline_to(Address copy) const {
  const auto distance = static_cast<std::int64_t>(copy - trampoline - kJumpBytes);
  std::vector<std::uint8_t> bytes = {kJump};
  if (distance == static_cast<std::int32_t>(distance)) {
    append(bytes, static_cast<std::int32_t>(distance));
  } else {
    bytes = {0xFF, 0x25, 0, 0, 0, 0};  // Through the address that follows.
    append(bytes, copy);
  }
  return bytes;
}

class EntryChooser::Choice {
 public:
  EntryChooser& chooser;
  const machine_code::HotCode& code;
  const machine_code::Reader& read;
  AddressSpace& space;
  const PageMapper& map_page;
  int pages_left = 64;

  std::optional<Patch> enter(int block, bool may_pun) {
    // Further in, too much would run before the copy sees it.
    constexpr int kEarly = 3;
    const auto count = static_cast<int>(code.graph.blocks[block].instructions.size());
    std::optional<Patch> patch;
    for (int i = 0; i < std::min(count, kEarly) && !patch; ++i) {
      patch = patch_at({block, i}, /*may_pun=*/false);
    }
    for (int i = 0; i < count && !patch; ++i) {
      patch = patch_at({block, i}, may_pun);
    }
    return patch;
  }

 private:
  std::optional<Patch> patch_at(Entry entry, bool may_pun) {
    const Instruction& instruction = code.graph.blocks[entry.block].instructions[entry.instruction];
    const std::size_t length = std::min<std::size_t>(instruction.decoded.length, kJumpBytes);
    if (instruction.stays() || instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
        !is_clear(chooser.sites_, instruction.address, kJumpBytes)) {
      return std::nullopt;
    }
    Patch patch{.entry = entry,
                .site = instruction.address,
                .original = {instruction.encoding.begin(), instruction.encoding.begin() + length}};
    if (length < kJumpBytes) {
      patch.trampoline = may_pun ? trampoline_for(patch) : 0;
      if (patch.trampoline == 0) {
        return std::nullopt;
      }
    }
    chooser.sites_.insert(patch.site);
    return patch;
  }

  /// 0 if there is no room where the jump would lead.
  Address trampoline_for(const Patch& patch) {
    std::vector<std::uint8_t> bytes = read(patch.site, kJumpBytes);
    const Segment* segment = space.segment_at(patch.site);
    if (bytes.size() < kJumpBytes || !segment->range.contains(patch.site + kJumpBytes - 1)) {
      return 0;
    }
    std::fill_n(bytes.begin(), patch.original.size(), 0);
    std::int32_t least = 0;
    std::memcpy(&least, &bytes[1], sizeof least);
    const Address first = patch.site + kJumpBytes + least;
    const Range window = {first, first + (Address{1} << (8 * (patch.original.size() - 1)))};
    if (static_cast<std::int64_t>(first) < 0) {
      return 0;
    }
    const Range pages = {first / kPageBytes * kPageBytes, window.end};
    for (auto page = chooser.trampolines_.lower_bound(pages.start);
         page != chooser.trampolines_.end() && pages.contains(page->first); ++page) {
      if (const Address place = take_place(page->first, window)) {
        return place;
      }
    }
    const std::optional<Address> page = space.room_for(kPageBytes, pages, first + kTrampolineBytes);
    if (!page || pages_left-- <= 0 || !map_page(*page)) {
      return 0;
    }
    space.reserve({*page, *page + kPageBytes});
    return take_place(*page, window);
  }

  Address take_place(Address page, Range window) {
    std::set<Address>& taken = chooser.trampolines_[page];
    for (Address place = std::max(page, window.start);
         place < window.end && place + kTrampolineBytes <= page + kPageBytes; place += 16) {
      if (is_clear(taken, place, kTrampolineBytes)) {
        taken.insert(place);
        return place;
      }
    }
    return 0;
  }
};

std::vector<Patch> EntryChooser::choose(const machine_code::HotCode& code,
                                        const machine_code::Reader& read, AddressSpace& space,
                                        const PageMapper& map_page) {
  std::vector<int> wanted = {0};
  for (int block = 0; block < std::ssize(code.edges); ++block) {
    if (const Flow flow = code.graph.blocks[block].last().flow;
        flow == Flow::call || flow == Flow::computed) {
      wanted.insert(wanted.end(), code.edges[block].begin(), code.edges[block].end());
    }
  }
  // The deepest are the first to get the pages that trampolines need.
  std::stable_sort(wanted.begin() + 1, wanted.end(), [&](int one, int other) {
    return code.nest.depth_of(one) > code.nest.depth_of(other);
  });
  Choice choice{*this, code, read, space, map_page};
  std::vector<Patch> patches;
  std::set<int> tried;
  const auto enter = [&](int block, bool may_pun) {
    const std::optional<Patch> patch = choice.enter(block, may_pun);
    if (patch) {
      patches.push_back(*patch);
    }
    return patch.has_value();
  };
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (const int block = wanted[i]; tried.insert(block).second && !enter(block, true)) {
      wanted.insert(wanted.end(), code.edges[block].begin(), code.edges[block].end());
    }
  }
  for (const roofline::Loop& loop : code.nest.loops) {
    if (tried.insert(loop.header).second) {
      enter(loop.header, loop.parent < 0);
    }
  }
  return patches;
}

}  // namespace roofline::x86
