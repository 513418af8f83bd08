// Bounds what a result holds of a kernel's code.
#include "roofline/model/code_profile.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

namespace roofline {

void keep_hottest_lines(LineProfile& profile) {
  constexpr std::size_t kMostLines = 40;
  std::ranges::stable_sort(profile.lines, std::greater{}, &SourceLine::share);
  profile.lines.resize(std::min(profile.lines.size(), kMostLines));
  std::ranges::sort(profile.lines, {}, &SourceLine::line);
}

std::vector<Stride> main_strides(std::span<const Stride> strides) {
  constexpr std::size_t kMostStrides = 8;
  constexpr double kLeastShare = 0.02;
  std::map<std::tuple<bool, std::optional<std::int64_t>, int>, double> shares;
  for (const Stride& own : strides) {
    shares[{own.is_store, own.bytes, own.access_bytes}] += own.share;
  }
  std::vector<Stride> joined;
  for (const auto& [kind, share] : shares) {
    if (const auto& [is_store, bytes, access_bytes] = kind; share >= kLeastShare) {
      joined.push_back({bytes, access_bytes, is_store, std::min(share, 1.0)});
    }
  }
  std::ranges::stable_sort(joined, std::greater{}, &Stride::share);
  joined.resize(std::min(joined.size(), kMostStrides));
  return joined;
}

std::pair<std::size_t, std::size_t> stretch_to_list(std::span<const double> shares) {
  constexpr std::size_t kMostInstructions = 200;
  constexpr double kRounding = 1e-9;
  const std::size_t length = std::min(shares.size(), kMostInstructions);
  std::size_t best = 0;
  double gain = 0;
  for (std::size_t start = 1; start + length <= shares.size(); ++start) {
    gain += shares[start + length - 1] - shares[start - 1];
    if (gain > kRounding) {
      best = start;
      gain = 0;
    }
  }
  return {best, best + length};
}

bool may_be_text(std::int64_t constant, bool moves_pointer) {
  constexpr std::uint64_t kFirstLetter = ' ';
  constexpr std::uint64_t kLongestStep = 1 << 24;
  const auto bits = static_cast<std::uint64_t>(constant);
  const std::uint64_t size = constant < 0 ? -bits : bits;
  const bool is_mask = std::has_single_bit(size) || std::has_single_bit(size + 1);
  const bool is_step = moves_pointer && size % 4 == 0 && size < kLongestStep;
  return size >= kFirstLetter && !is_mask && !is_step;
}

}  // namespace roofline
