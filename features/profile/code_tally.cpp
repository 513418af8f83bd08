// Holds samples of machine code back until it is known whose they are.
#include "features/profile/code_tally.hpp"

#include <algorithm>

namespace roofline::profile {

void CodeTally::begin_moment(double gap_seconds, TimeTally& times) {
  // Code is found hot within a few of its samples, even if it has a fiftieth of the time.
  constexpr std::size_t kMoments = 1000;
  moments_.push_back({gap_seconds});
  if (moments_.size() > kMoments) {
    pass_on(times);
  }
}

CodeTally::Ticket CodeTally::add(const CodeSample& sample) {
  moments_.back().samples.push_back(sample);
  return {passed_ + moments_.size() - 1, moments_.back().samples.size() - 1};
}

CodeSample* CodeTally::find(Ticket ticket) {
  return ticket.first >= passed_ ? &moments_[ticket.first - passed_].samples[ticket.second]
                                 : nullptr;
}

void CodeTally::revise(const std::function<void(CodeSample&)>& change) {
  for (Moment& moment : moments_) {
    std::ranges::for_each(moment.samples, change);
  }
}

void CodeTally::pass_on(TimeTally& times) {
  std::vector<std::uint64_t> markers;
  std::vector<std::uint64_t> in_copies;
  for (const CodeSample& sample : moments_.front().samples) {
    const bool has_caller = sample.marker != abi::kOutside;
    const bool is_own =
        sample.kernel != 0 && is_open(sample.marker) && !(has_caller && sample.is_minor);
    markers.push_back(is_own ? sample.kernel : sample.marker);
    if (sample.is_counted) {
      in_copies.push_back(sample.kernel);
    } else if (is_own) {
      stalled_seconds_[sample.kernel] += sample.stalled_seconds;
    }
  }
  times.add_sample(moments_.front().gap_seconds, markers);
  in_copies_.add_sample(moments_.front().gap_seconds, in_copies);
  moments_.pop_front();
  ++passed_;
}

void CodeTally::flush(TimeTally& times) {
  while (!moments_.empty()) {
    pass_on(times);
  }
  copy_times_ = in_copies_.timings();
}

void CodeTally::extrapolate(KernelId id, Kernel& kernel) const {
  // A rate from fewer samples, or from so small a part, is no ground for the rest.
  constexpr int kLeastSamples = 5;
  constexpr double kLeastShare = 0.1;
  if (!kernel.work.unknown_because.empty()) {
    return;
  }
  const auto found = copy_times_.find(id);
  const Timing counted = found != copy_times_.end() ? found->second : Timing{};
  double all = kernel.time.thread_seconds;
  if (const auto stalled = stalled_seconds_.find(id); stalled != stalled_seconds_.end()) {
    all -= std::min(std::max(0.0, all - counted.thread_seconds), stalled->second);
  }
  Workload work;
  if (all > counted.thread_seconds &&
      (counted.samples < kLeastSamples || counted.thread_seconds < kLeastShare * all)) {
    work.unknown_because = "not counted, since most of it ran before its copy was ready";
  } else {
    // Under 1 if counted callers have had their share of it.
    const double scale = counted.thread_seconds > 0 ? all / counted.thread_seconds : 1;
    work.bytes.try_emplace(Level::l1);
    if (scale > 0) {
      add_counts(work, kernel.work, scale);
    }
    work.origin = Origin::estimated;
    work.counted_share = scale > 1 ? 1 / scale : 1;
  }
  kernel.work = work;
}

}  // namespace roofline::profile
