// Finds the steps in a GPU's work, and cuts one of them into bursts.
#include "roofline/placement/gpu_steps.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "roofline/model/lists.hpp"

namespace roofline {
namespace {

constexpr std::size_t kLeastRepeats = 3;
// A step is found if one of its names occurs at most this often in it.
constexpr std::size_t kMostUsesInAStep = 8;
constexpr std::size_t kMostBursts = 200;

std::size_t launches_in(std::span<const WorkRange> ranges) {
  return std::transform_reduce(ranges.begin(), ranges.end(), std::size_t{0}, std::plus{},
                               [](const WorkRange& own) { return own.size(); });
}

class RepeatFinder {
 public:
  explicit RepeatFinder(std::span<const WorkSpan> work) : work_(work) {
    for (std::size_t i = 0; i < work.size(); ++i) {
      sums_.push_back(sums_.back() + std::hash<std::string_view>()(work[i].name));
      places_[work[i].name].push_back(i);
    }
  }

  /// The fewest repeats are those of the outermost loop, and not of a model's layers.
  [[nodiscard]] std::vector<WorkRange> outermost() const {
    std::vector<WorkRange> best;
    for (const auto& [name, places] : places_) {
      std::vector<WorkRange> own = cut_at_uses(places);
      if (!own.empty() && own.front().size() > 1) {
        own = from_earliest_start(own);
        best = best.empty() || is_outer(own, best) ? std::move(own) : best;
      }
    }
    return best;
  }

 private:
  static bool is_outer(std::span<const WorkRange> one, std::span<const WorkRange> other) {
    return std::tuple(one.front().size(), one.size(), other.front().first) >
           std::tuple(other.front().size(), other.size(), one.front().first);
  }

  /// The same for the same names in any order.
  [[nodiscard]] std::size_t signature(const WorkRange& range) const {
    return sums_[range.end] - sums_[range.first];
  }

  /// The largest group of pieces that are alike and stand next to a like one. The last piece is
  /// taken to be as long as the one before it.
  [[nodiscard]] std::vector<WorkRange> like_pieces(std::span<const std::size_t> cuts) const {
    std::vector<WorkRange> pieces;
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
      pieces.push_back({cuts[i], cuts[i + 1]});
    }
    if (!pieces.empty() && cuts.back() + pieces.back().size() <= work_.size()) {
      pieces.push_back({cuts.back(), cuts.back() + pieces.back().size()});
    }
    std::map<std::size_t, std::vector<WorkRange>> groups = {{}};
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const std::size_t own = signature(pieces[i]);
      if ((i > 0 && signature(pieces[i - 1]) == own) ||
          (i + 1 < pieces.size() && signature(pieces[i + 1]) == own)) {
        groups[own].push_back(pieces[i]);
      }
    }
    return std::ranges::max_element(groups, {},
                                    [](const auto& group) { return launches_in(group.second); })
        ->second;
  }

  /// Cuts at every use of one name, or else at every second one, and so on.
  [[nodiscard]] std::vector<WorkRange> cut_at_uses(std::span<const std::size_t> places) const {
    for (std::size_t uses = 1; uses <= kMostUsesInAStep; ++uses) {
      std::vector<std::size_t> cuts;
      for (std::size_t i = 0; i < places.size(); i += uses) {
        cuts.push_back(places[i]);
      }
      std::vector<WorkRange> steps = like_pieces(cuts);
      if (steps.size() >= kLeastRepeats && 2 * launches_in(steps) > work_.size()) {
        return steps;
      }
    }
    return {};
  }

  /// The name that gave the cuts may stand in the middle of the program's step.
  [[nodiscard]] std::vector<WorkRange> from_earliest_start(std::vector<WorkRange> steps) const {
    const auto [first, end] = steps.front();
    std::size_t shift = 0;
    while (shift < std::min(first, end - first - 1) &&
           work_[first - shift - 1].name == work_[end - shift - 1].name) {
      ++shift;
    }
    std::vector<std::size_t> cuts;
    for (const WorkRange& step : steps) {
      if (cuts.empty() || cuts.back() != step.first - shift) {
        cuts.push_back(step.first - shift);
      }
      cuts.push_back(step.end - shift);
    }
    std::vector<WorkRange> shifted = like_pieces(cuts);
    return shifted.size() >= steps.size() ? shifted : steps;
  }

  std::span<const WorkSpan> work_;
  std::vector<std::size_t> sums_ = {0};  ///< Of the hashes of all names before each place.
  std::map<std::string_view, std::vector<std::size_t>> places_;
};

WorkRange median_step(std::span<const WorkSpan> work, std::span<const double> gaps,
                      std::span<const WorkRange> steps) {
  auto lengths = mapped(steps, [&](const WorkRange& step) {
    const double end =
        std::ranges::max(work.subspan(step.first, step.size()), {}, &WorkSpan::end).end;
    return std::pair(end - work[step.first].start + gaps[step.first], &step);
  });
  std::ranges::sort(lengths);
  // Of two, the longer is mostly the first, whose gap holds the program's set-up.
  return *lengths[(lengths.size() - 1) / 2].second;
}

/// The step's first place, the places after its longest gaps, and its end.
std::vector<std::size_t> burst_edges(std::span<const double> gaps, const WorkRange& step) {
  std::vector<std::size_t> edges;
  for (std::size_t i = step.first + 1; i < step.end; ++i) {
    if (gaps[i] > 0) {
      edges.push_back(i);
    }
  }
  std::ranges::stable_sort(edges, std::greater{}, [&](std::size_t i) { return gaps[i]; });
  edges.resize(std::min(edges.size(), kMostBursts - 1));
  edges.insert(edges.end(), {step.first, step.end});
  std::ranges::sort(edges);
  return edges;
}

/// `gaps` are those before each piece of `work`.
Burst burst_of(std::span<const WorkSpan> work, std::span<const double> gaps, double origin) {
  std::map<std::string_view, double> seconds;
  for (const WorkSpan& own : work) {
    seconds[own.name] += own.end - own.start;
  }
  const auto longest =
      std::ranges::max_element(seconds, {}, [](const auto& own) { return own.second; });
  return {.start = work.front().start - origin,
          .seconds = std::ranges::max(work, {}, &WorkSpan::end).end - work.front().start,
          .idle_seconds = std::accumulate(gaps.begin() + 1, gaps.end(), 0.0),
          .launches = static_cast<int>(work.size()),
          .longest = std::string(longest->first),
          .gap_seconds = gaps.front()};
}

}  // namespace

std::vector<double> gaps_before(std::span<const WorkSpan> work) {
  double end = work.empty() ? 0 : work.front().start;
  return mapped(work, [&](const WorkSpan& own) {
    const double gap = std::max(0.0, own.start - end);
    end = std::max(end, own.end);
    return gap;
  });
}

std::vector<WorkRange> repeating_steps(std::span<const WorkSpan> work) {
  return RepeatFinder(work).outermost();
}

std::vector<WorkRange> steps_started_by(std::span<const WorkRange> calls, std::size_t launches) {
  // A range around a model's forward pass holds about a third of its launches.
  constexpr std::size_t kLeastPart = 4;
  if (calls.size() < 2 || kLeastPart * launches_in(calls) < launches) {
    return {};
  }
  std::vector<WorkRange> steps(calls.begin(), calls.end());
  std::ranges::sort(steps, {}, &WorkRange::first);
  // As much work follows the last call as the one before it.
  std::size_t following = 0;
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    following = std::max(steps[i + 1].first, steps[i].end) - steps[i].end;
    steps[i].end = steps[i + 1].first;
  }
  steps.back().end = std::min(launches, steps.back().end + following);
  return 2 * launches_in(steps) > launches ? steps : std::vector<WorkRange>();
}

Timeline timeline_of(std::span<const WorkSpan> work, std::span<const WorkRange> steps,
                     StepSource source, const GapExplainer& explain) {
  const std::vector<double> gaps = gaps_before(work);
  const WorkRange step = steps.empty() ? WorkRange{0, work.size()} : median_step(work, gaps, steps);
  const double origin = work[step.first].start - gaps[step.first];
  const std::vector<std::size_t> edges = burst_edges(gaps, step);
  Timeline timeline{.source = steps.empty() ? StepSource::none : source,
                    .steps = static_cast<int>(steps.size())};
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    const std::size_t first = edges[i];
    const std::size_t count = edges[i + 1] - first;
    Burst& burst = timeline.bursts.emplace_back(
        burst_of(work.subspan(first, count), std::span(gaps).subspan(first, count), origin));
    burst.waited_for = gaps[first] > 0 ? explain(first, gaps[first]) : "";
  }
  return timeline;
}

}  // namespace roofline
