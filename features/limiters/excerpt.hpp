// What a trace of some thousand instructions shows of one kernel, as far as probes need it.
#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "roofline/model/workload.hpp"

namespace roofline::limiters {

/// The probes that are made of one stretch of instructions. All have their data in L1.
enum class Variant : std::uint8_t {
  whole,    ///< With all dependencies, also those through memory.
  cut,      ///< With every long chain cut.
  plain,    ///< That, without divisions, square roots and the math library.
  divider,  ///< Only the divisions and square roots outside the math library.
};
inline constexpr std::size_t kVariants = 4;

template <class T>
struct ByVariant {
  T& operator[](Variant variant) { return values.at(static_cast<std::size_t>(variant)); }
  const T& operator[](Variant variant) const {
    return values.at(static_cast<std::size_t>(variant));
  }

  std::array<T, kVariants> values{};
};

struct Stretch {
  /// Each is a function `void (uint64_t passes)`. It is empty if the variant has no instruction.
  ByVariant<std::string> code;
  int instructions = 0;
  bool has_carried_chain = false;  ///< The rest describes that, as in `Causes`.
  std::optional<Op> chain_step;
  bool chain_is_through_memory = false;
  bool chain_is_mixed = false;

  auto fields() {
    return std::tie(code.values, instructions, has_carried_chain, chain_step,
                    chain_is_through_memory, chain_is_mixed);
  }
};

/// A function `void (std::byte* ring, const uint32_t* loads, const uint32_t* stores, uint64_t
/// rounds)`. Each round takes so many offsets from the two lists.
struct AccessLoop {
  std::string code;
  int loads = 0;
  int stores = 0;

  auto fields() { return std::tie(code, loads, stores); }
};

/// The accesses that miss L1, and the first store to each line that is there.
struct Misses {
  /// In order. The lowest bit marks a store, and the rest is the number of the line.
  std::vector<std::uint64_t> events;
  double instructions_between = 0;  ///< On average.
  double waiting_share = 0;         ///< Of those, the ones that load or compute on loaded data.
  int stores_per_line = 1;
  bool is_non_temporal = false;
  MissPattern pattern = MissPattern::sequential;
  bool is_random = false;      ///< About half or more are scattered or dependent.
  double dependent_share = 0;  ///< Of the loads, those whose address needs an earlier one's result.
  int dependence_distance = 1;  ///< How many loads earlier that is.

  auto fields() {
    return std::tie(events, instructions_between, waiting_share, stores_per_line, is_non_temporal,
                    pattern, is_random, dependent_share, dependence_distance);
  }
};

/// The measures by which an excerpt is extended to its whole kernel.
struct Amounts {
  void add(const OpKind& kind, double count) {
    if (row(kind.dtype).floating) {
      floating_ops += row(kind.op).arithmetic ? count : 0;
    } else if (kind.op == Op::mul || kind.op == Op::div || kind.op == Op::logic) {
      integer_ops += count;
    }
  }

  double floating_ops = 0;
  double requested_bytes = 0;
  double integer_ops = 0;  ///< Without additions, most of which only count and address.
};

struct Excerpt {
  std::uint64_t kernel = 0;
  double weight = 1;          ///< The kernel's samples that it stands for.
  double resident_bytes = 0;  ///< The most that its process has held so far, or 0.
  bool has_huge_pages = false;

  double instructions = 0;
  double math_instructions = 0;  ///< Of those.
  double missed_branches = 0;
  Amounts amounts;
  std::vector<Stretch> stretches;
  Misses misses;
  AccessLoop loop;  ///< For those misses.
  AccessLoop
      loop_from_l2;  ///< None of its padding waits, since real work hides so short a latency.
  AccessLoop loop_in_order;  ///< For `in_order` of them.
  double miss_events = 0;    ///< `misses` has the first of them.
  double filled_lines = 0;
  double distinct_lines = 0;
  double random_span = 0;  ///< If its misses are random: the bytes that they seem to be drawn from.

  std::vector<Stride> strides;
  /// Of a spec: the address, the safe text and the whole text of each instruction of its hot loop.
  std::vector<std::array<std::string, 3>> listing;

  /// Those that a spec's kernel has.
  auto fields() {
    return std::tie(kernel, has_huge_pages, instructions, math_instructions, missed_branches,
                    amounts.floating_ops, amounts.requested_bytes, amounts.integer_ops, stretches,
                    misses, loop, loop_from_l2, loop_in_order, miss_events, filled_lines,
                    distinct_lines, random_span, strides, listing);
  }
};

/// Of those among `excerpts` that are the kernel's.
std::vector<Stride> strides_of(std::span<const Excerpt> excerpts, std::uint64_t kernel);

/// All that a run shows of its kernels' causes.
struct Clues {
  std::vector<Excerpt> excerpts;
  std::map<std::uint64_t, double> page_faults;  ///< By kernel.
};

}  // namespace roofline::limiters
