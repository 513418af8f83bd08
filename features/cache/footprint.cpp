// Counts distinct bytes exactly.
#include "features/cache/footprint.hpp"

#include <algorithm>
#include <bit>

namespace roofline::cache {

Footprint::Page& Footprint::page(std::uint64_t number) {
  Recent& recent = recent_[number % recent_.size()];
  if (recent.number != number) {
    recent = {.number = number, .page = &pages_[number]};
  }
  return *recent.page;
}

void Footprint::mark(Page& page, std::uint64_t first, std::uint64_t end) {
  if (!page.bits) {
    page.bits = std::make_unique<decltype(page.bits)::element_type>();
  }
  while (first < end) {
    const std::uint64_t count = std::min(end - first, kWordBits - (first % kWordBits));
    std::uint64_t& word = (*page.bits)[first / kWordBits];
    const std::uint64_t fresh =
        ((~std::uint64_t{0} >> (kWordBits - count)) << (first % kWordBits)) & ~word;
    if (fresh != 0) {
      word |= fresh;
      page.touched += std::popcount(fresh);
      bytes_ += std::popcount(fresh);
    }
    first += count;
  }
  if (page.touched == kPageBytes) {
    page.bits.reset();
  }
}

void Footprint::add(std::uint64_t address, std::uint64_t bytes) {
  while (bytes > 0) {
    const std::uint64_t first = address % kPageBytes;
    const std::uint64_t count = std::min(bytes, kPageBytes - first);
    if (Page& here = page(address / kPageBytes); here.touched != kPageBytes) {
      mark(here, first, first + count);
    }
    address += count;
    bytes -= count;
  }
}

}  // namespace roofline::cache
