// The rules of advice on the order of a kernel's accesses.
#include <fmt/format.h>

#include <cmath>

#include "roofline/advice/diagnosis.hpp"
#include "roofline/advice/rules.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/text/display.hpp"

namespace roofline::rules {
namespace {

constexpr double kLineBytes = 64;

/// The share of a level's bytes that no order of its loops can avoid: each pass fetches what the
/// caches before that level cannot keep of its footprint, and writes back in proportion.
double unavoidable_share(const Case& it, Level level) {
  double kept = 0;
  for (const Cache& cache : it.machine.device.caches) {
    kept += cache.level < level ? it.room_in(cache) : 0;
  }
  const double footprint = it.most_footprint().value_or(0);
  const double again = std::max(0.0, footprint - kept) * (it.passes() - 1);
  const auto moved = it.work.bytes.find(level);
  return moved != it.work.bytes.end() ? std::min(1.0, (footprint + again) / moved->second.read) : 1;
}

/// Once its accesses are sequential, and `left` says what share of each level's bytes they move.
template <class Left>
Outlook streaming(const Case& it, Outlook outlook, const Left& left) {
  // Of the best rate. Plain loops reach no more.
  constexpr double kStreamShare = 0.75;
  outlook = outlook.with(Cause::access, 0);
  for (const Term& term : it.placement.terms) {
    if (moves_lines(term)) {
      const double seconds = std::max(std::min(term.seconds / kStreamShare, it.seconds),
                                      it.now.seconds_of(cause_of(term)));
      outlook = outlook.with(cause_of(term), left(*term.level) * seconds);
    }
  }
  return outlook;
}

/// The level that it streams from, if that is what holds it.
std::optional<Level> streamed_level(const Case& it) {
  const std::optional<Term> roof = bound(it.placement);
  const std::optional<CauseTime> held = explaining_limiter(it.placement);
  const std::optional<Level> held_by = held ? row(held->cause).level : std::nullopt;
  const bool streams = roof && moves_lines(*roof) && it.waits_for_lines() &&
                       it.work.bytes.contains(*roof->level) &&
                       (!held || (held_by && row(*held_by).moves_lines));
  return streams ? roof->level : std::nullopt;
}

}  // namespace

/// A loop that skips fetches a line for each element, and at best would use all of it.
MaybeStep walk_in_order(const Case& it) {
  if (!it.skips()) {
    return std::nullopt;
  }
  const bool swaps = it.kernel.interchange_helps == true;
  const double least = it.least_with([&](const Term& term) {
    return moves_lines(term)
               ? std::max(unavoidable_share(it, *term.level), row(it.dtype).bits / 8.0 / kLineBytes)
               : 1;
  });
  // No level then moves more than is asked for.
  Outlook after = streaming(it, it.now, [&](Level level) {
    return std::min(1.0, requested_bytes(it.work) / bytes_by_level(it.work).at(level));
  });
  if (!it.work.bytes.contains(Level::l2)) {
    after = after.with(Cause::access, it.kernel.causes.in_order_seconds.value_or(0));
  }
  if (swaps) {
    // A sum over the inner loop becomes one for each pass of the new one, which allows vectors.
    after = after.with(Cause::chain, 0)
                .scaled({Cause::issue}, it.width_bits() == 0 ? 1 / it.vector_gain() : 1);
  }
  return it.step(
      swaps ? Change::interchange : Change::block,
      fmt::format("its innermost loop skips through memory{}; {}",
                  it.wastes_lines() ? fmt::format(", and uses {:.0f}% of the lines that it fetches",
                                                  100 * it.line_use())
                                    : ", one element at a time",
                  swaps ? "the loop around it would skip less"
                        : "so would the loop around it, but tiles would not"),
      HUGE_VAL, least, after.seconds());
}

MaybeStep block(const Case& it) {
  // Reading and writing back is twice the footprint.
  constexpr double kLeastExcess = 3;
  // Of a level's bytes: what tiles of a few rows leave.
  constexpr double kUsualShare = 0.25;
  const Term largest = it.placement.largest.value_or(Term{});
  if (!moves_lines(largest) || !it.waits_for_lines() || it.skips() || it.is_irregular() ||
      !it.work.bytes.contains(*largest.level)) {
    return std::nullopt;
  }
  // It leaves the unused parts of lines as they are.
  const double use = std::min(1.0, it.line_use());
  const double excess = use * bytes_by_level(it.work).at(*largest.level) /
                        (it.most_footprint().value_or(HUGE_VAL) * it.passes());
  if (excess < kLeastExcess) {
    return std::nullopt;
  }
  const auto least_left = [&](Level level) {
    return std::min(1.0, unavoidable_share(it, level) / use);
  };
  const double least = it.least_with(
      [&](const Term& term) { return moves_lines(term) ? least_left(*term.level) : 1; });
  const Outlook after = streaming(it, it.now, [&](Level level) {
    // Tiles are made to fit L2, or L1 if it streams from there.
    return level == Level::l2 && largest.level != Level::l2
               ? 1
               : std::max(kUsualShare, least_left(level));
  });
  return it.step(
      Change::block,
      fmt::format("it moves {}{:.0f}x its footprint from {}{}",
                  it.work.footprint ? "" : "at least ", excess, row(*largest.level).label,
                  it.passes() < it.calls()
                      ? "; its calls read the same data, so tile the loop around it too"
                      : ""),
      HUGE_VAL, std::max(least, it.own_seconds()), after.seconds());
}

MaybeStep coalesce(const Case& it) {
  if (!it.is_gpu()) {
    const double use = it.line_use();
    if (use > 0.3 || it.skips() || it.is_irregular() || !it.waits_for_lines()) {
      return std::nullopt;
    }
    return it.step(
        Change::coalesce,
        fmt::format("it uses {:.0f}% of the lines that it fetches; pack what it needs", 100 * use),
        1 / use, it.least_with([&](const Term& term) { return moves_lines(term) ? use : 1; }),
        streaming(it, it.now, [&](Level /*level*/) { return use; }).seconds());
  }
  const std::optional<double> poor = poor_sector_use(it.work);
  if (!poor) {
    return std::nullopt;
  }
  const double use = *poor;
  const std::string evidence = fmt::format("{:.0f}% of each sector is used", 100 * use);
  if (it.work.bytes.contains(Level::l2) && it.work.footprint) {
    // L2 then moves no more than is asked for, and DRAM the footprint, in and out.
    const std::map<Level, double> moved = bytes_by_level(it.work);
    const double least = it.least_with([&](const Term& term) {
      const double needed =
          term.level == Level::l2
              ? use * moved.at(Level::l2)
              : (*it.work.footprint + it.work.interpreted->updated_bytes) * it.calls();
      return moves_lines(term) ? std::min(1.0, needed / moved.at(*term.level)) : 1;
    });
    if (MaybeStep step = it.step(Change::coalesce, evidence, 1 / use, least);
        step || it.placement.efficiency) {
      return step;
    }
  }
  // L1's term holds only the bytes that are used, so in a projection the loss comes on top.
  return it.placement.efficiency
             ? it.step(Change::coalesce, evidence, 1 / use, it.least())
             : step_of(
                   Change::coalesce,
                   fmt::format("{}, which its least time leaves out; with that it takes about {}",
                               evidence, with_prefix(it.seconds / use, "s")),
                   it.seconds / use, 1 / use, usual_gain(1 / use));
}

/// It is expected to get halfway to sequential accesses, as a ratio.
MaybeStep prefetch(const Case& it) {
  const Causes& causes = it.kernel.causes;
  const double access = it.now.seconds_of(Cause::access);
  if (access == 0 || !causes.in_order_seconds || it.skips()) {
    return std::nullopt;
  }
  const char* remedy =
      causes.pattern == MissPattern::dependent
          ? "each miss waits for the one before; follow 8 or more searches at once, with "
            "__builtin_prefetch on each one's next address, or store the items in the order of use"
      : causes.pattern == MissPattern::strided
          ? "its accesses skip by a constant distance; store together what it uses together, or "
            "call __builtin_prefetch some 16 passes ahead"
          : "its accesses are scattered; sort or renumber them by address, or call "
            "__builtin_prefetch some 16 passes ahead";
  const double in_order = std::min(access, *causes.in_order_seconds);
  return it.step(
      Change::prefetch,
      fmt::format("{}; in order, as many lines come {:.1f}x as fast", remedy, access / in_order),
      HUGE_VAL,
      std::max(it.least_with([](const Term& term) { return !moves_lines(term); }),
               std::min(in_order, it.least())),
      it.now.with(Cause::access, std::sqrt(access * in_order)).seconds());
}

MaybeStep fuse(const Case& first, const Case& second) {
  // Further apart, a loop between them may be out of sight.
  constexpr int kMostLinesApart = 20;
  // Calls of machine code are estimates.
  constexpr double kSameCalls = 0.1;
  const std::optional<Level> level = streamed_level(first);
  const double shared = first.kernel.shared_with_next.value_or(0);
  if (second.kernel.line - first.kernel.line > std::ssize(first.kernel.source) + kMostLinesApart ||
      !level || level != streamed_level(second) ||
      std::abs(first.calls() - second.calls()) > kSameCalls * first.calls()) {
    return std::nullopt;
  }
  const auto asked = [](const Workload& work) {
    return work.bytes.contains(Level::l1) ? work.bytes.at(Level::l1) : Bytes{};
  };
  const Bytes& one = first.work.bytes.at(*level);
  const Bytes& two = second.work.bytes.at(*level);
  const double apart = one.total() + two.total();
  // The second finds the shared bytes in the cache. If the first wrote them, they may need no
  // array; at best, neither loop reads or writes them any more.
  const double once = std::min(shared * first.calls(), two.read);
  const double usual = apart - once - std::min(once, one.written);
  // One loop still reads what the first reads, and writes what the second writes.
  const double least =
      std::max(apart - (4 * once), std::min(asked(first.work).read, one.read) +
                                       std::min(asked(second.work).written, two.written));
  const double seconds = first.seconds + second.seconds;
  const double gain =
      std::min(apart / least, seconds / (first.own_seconds() + second.own_seconds()));
  const auto seconds_after = [&](const Case& it) {
    return it.now.scaled({Cause::l2, Cause::l3, Cause::dram}, usual / apart).seconds();
  };
  const double expected = std::min(gain, seconds / (seconds_after(first) + seconds_after(second)));
  if (!(expected >= kLeastGain && std::isfinite(gain))) {
    return std::nullopt;
  }
  return step_of(
      Change::fuse,
      fmt::format("it and the next loop, at line {}, each stream the same {} through {}; "
                  "the gain is that of both",
                  second.kernel.line, with_prefix(shared, "B"), row(*level).label),
      seconds, gain, expected);
}

}  // namespace roofline::rules
