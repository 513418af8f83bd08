// Finds the usual distance between the addresses of each instruction of a trace.
#include "targets/x86/limiters/traced_strides.hpp"

#include <algorithm>

namespace roofline::x86 {
namespace {

/// The executions of one instruction.
struct Walk {
  std::vector<std::size_t> visits;  ///< Places in the list of steps.
  std::optional<std::int64_t> step;
  std::size_t regular = 0;  ///< A visit from which the next is a `step` away.
};

class StrideFinder {
 public:
  StrideFinder(const Trace& trace, std::span<const TraceStep* const> steps)
      : trace_(&trace), steps_(steps), walks_(trace.forms.size()) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      walks_[steps[i]->site].visits.push_back(i);
    }
    for (Walk& walk : walks_) {
      find_step(walk);
    }
  }

  [[nodiscard]] std::vector<Stride> strides() const {
    std::vector<Stride> found;
    for (const Walk& walk : walks_) {
      if (walk.visits.size() >= kLeastVisits) {
        const TracedAccess& access = access_at(walk.visits.front());
        found.push_back(
            {walk.step ? std::optional(*walk.step / unrolled_copies(walk)) : std::nullopt,
             access.bytes, access.is_written,
             static_cast<double>(walk.visits.size()) / static_cast<double>(steps_.size())});
      }
    }
    return found;
  }

 private:
  static constexpr std::size_t kLeastVisits = 8;

  [[nodiscard]] const TracedAccess& access_at(std::size_t step) const {
    return trace_->accesses_of(*steps_[step]).front();
  }

  [[nodiscard]] std::int64_t distance(std::size_t from, std::size_t to) const {
    return static_cast<std::int64_t>(access_at(to).address - access_at(from).address);
  }

  /// The one that more than half of its moves have, by Boyer and Moore's vote.
  void find_step(Walk& walk) const {
    const std::vector<std::size_t>& visits = walk.visits;
    if (visits.size() < kLeastVisits ||
        trace_->form_of(*steps_[visits.front()]).kind == InstructionForm::Kind::gather) {
      return;
    }
    const auto move = [&](std::size_t i) { return distance(visits[i], visits[i + 1]); };
    for (std::size_t i = 0, lead = 0; i + 1 < visits.size(); ++i) {
      walk.regular = lead == 0 ? i : walk.regular;
      lead += move(i) == move(walk.regular) ? 1 : -1;
    }
    std::size_t votes = 0;
    for (std::size_t i = 0; i + 1 < visits.size(); ++i) {
      votes += move(i) == move(walk.regular) ? 1 : 0;
    }
    walk.step = 2 * votes >= visits.size() ? std::optional(move(walk.regular)) : std::nullopt;
  }

  /// An unrolled loop has several instructions that divide each step evenly among them.
  [[nodiscard]] std::int64_t unrolled_copies(const Walk& walk) const {
    constexpr std::size_t kLongestPass = 512;
    constexpr std::int64_t kMostCopies = 64;
    constexpr std::int64_t kLongestStep = std::int64_t{1} << 48;
    const std::size_t first = walk.visits[walk.regular];
    const std::size_t end = std::min(walk.visits[walk.regular + 1], first + kLongestPass);
    if (*walk.step == 0 || *walk.step < -kLongestStep || *walk.step > kLongestStep) {
      return 1;
    }
    const TracedAccess& own = access_at(first);
    const std::int64_t step = std::abs(*walk.step);
    std::vector<std::int64_t> offsets;
    for (std::size_t i = first; i < end; ++i) {
      const std::int64_t apart = distance(first, i);
      if (walks_[steps_[i]->site].step == walk.step && access_at(i).bytes == own.bytes &&
          access_at(i).is_written == own.is_written && apart > -2 * step && apart < 2 * step) {
        offsets.push_back((apart + (2 * step)) % step);
      }
    }
    std::ranges::sort(offsets);
    const auto fills_step = [&](std::int64_t copies) {
      for (std::int64_t copy = 1; copy < copies; ++copy) {
        if (!std::ranges::binary_search(offsets, copy * (step / copies))) {
          return false;
        }
      }
      return step % copies == 0 && step / copies >= own.bytes;
    };
    std::int64_t copies = std::min<std::int64_t>(kMostCopies, std::ssize(offsets));
    while (copies > 1 && !fills_step(copies)) {
      --copies;
    }
    return copies;
  }

  const Trace* trace_;
  std::span<const TraceStep* const> steps_;
  std::vector<Walk> walks_;  ///< By their site.
};

}  // namespace

std::vector<Stride> strides_in(const Trace& trace, std::span<const TraceStep* const> steps) {
  return main_strides(StrideFinder(trace, steps).strides());
}

}  // namespace roofline::x86
