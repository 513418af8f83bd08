// Holds samples of machine code back until it is known whose they are.
//
// Work follows CPU time: a thread that waits for a CPU, or for roofline, does none. So a kernel's
// work is its counted work times (native + in_copy) / in_copy, where those are its CPU time outside
// its copy and inside.
#include "features/profile/code_tally.hpp"

#include <algorithm>
#include <cmath>

namespace roofline::profile {

void CodeTally::begin_moment(double gap_seconds, TimeTally& times, std::optional<double> time) {
  // Code is found hot within a few of its samples, even if it has a fiftieth of the time.
  constexpr std::size_t kLeastMoments = 1000;
  constexpr double kLeastSeconds = 0.6;
  moments_.push_back({gap_seconds, time});
  waiting_seconds_ += gap_seconds;
  while (moments_.size() > kLeastMoments && waiting_seconds_ > kLeastSeconds) {
    pass_on(times);
  }
}

CodeTally::Ticket CodeTally::add(const CodeSample& sample) {
  // A stop may come before the first moment, or after the last.
  moments_.resize(std::max<std::size_t>(1, moments_.size()));
  moments_.back().samples.push_back(sample);
  return {passed_ + moments_.size() - 1, moments_.back().samples.size() - 1};
}

void CodeTally::note_copies(const std::vector<KernelId>& kernels) {
  moments_.back().copied.insert(kernels.begin(), kernels.end());
}

std::vector<KernelId> CodeTally::kernels_at_work() const {
  std::vector<KernelId> kernels;
  for (const CodeSample& sample : moments_.back().samples) {
    const bool is_in_copy = sample.is_counted && !sample.is_stand_in && is_open(sample.marker);
    const std::uint64_t marker = is_in_copy ? sample.kernel | sample.call : sample.marker;
    if ((marker & abi::kIdMask) != 0 && !sample.is_timeless) {
      kernels.push_back(marker);
    }
  }
  return kernels;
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

// The variance is the estimator of successive differences, as in `TimeTally`. Where the kernel
// changes, any part of the later stride may have been the earlier kernel's.
void CodeTally::end_stride(Stride& last, Stride next) {
  const double seconds = std::max(last.seconds, next.seconds);
  if (last.kernel != next.kernel) {
    accounts_[last.kernel].native_variance += seconds * seconds / 2;
    accounts_[next.kernel].native_variance += next.seconds * next.seconds / 2;
  }
  totals_.strides += next.seconds;
  totals_.squared_strides += next.seconds * next.seconds;
  last = next;
}

void CodeTally::add_cpu_time(const CodeSample& sample, bool is_own) {
  const double seconds = sample.cpu_seconds;
  const Stride next = sample.is_counted ? Stride{} : Stride{is_own ? sample.kernel : 0, seconds};
  if (Stride& last = strides_[sample.thread]; sample.is_stand_in && last.kernel == next.kernel) {
    totals_.strides += next.seconds;
    totals_.squared_strides += next.seconds * ((2 * last.seconds) + next.seconds);
    last.seconds += next.seconds;
  } else {
    end_stride(last, next);
  }
  if (sample.is_counted) {
    Account& account = accounts_[sample.kernel];
    ++account.samples_in_copy;
    account.in_copy += seconds;
    account.claimed += is_own ? 0 : seconds;
  } else if (is_own) {
    accounts_[sample.kernel].native += seconds;
    accounts_[sample.kernel].unseen += sample.unseen_seconds;
  }
  totals_.seconds += seconds;
  totals_.unseen += sample.unseen_seconds;
}

void CodeTally::add_to_timeline(const Moment& moment) {
  if (!moment.time) {
    return;
  }
  timeline_.push_back({*moment.time, moment.gap_seconds});
  for (const CodeSample& sample : moment.samples) {
    if (sample.owner != 0 && !sample.is_timeless) {
      timeline_.back().samples.push_back({sample.owner, sample.kernel, sample.is_counted,
                                          sample.is_minor || sample.kernel == abi::kWaiting,
                                          sample.is_stand_in});
    }
  }
}

void CodeTally::pass_on(TimeTally& times) {
  add_to_timeline(moments_.front());
  std::vector<std::uint64_t> markers;
  for (const CodeSample& sample : moments_.front().samples) {
    const bool has_caller = sample.marker != abi::kOutside;
    const bool is_own =
        sample.kernel != 0 && is_open(sample.marker) && !(has_caller && sample.is_minor);
    if (!sample.is_timeless) {
      markers.push_back(is_own ? sample.kernel | sample.call : sample.marker);
    }
    if (sample.stack != 0) {
      stacks_[{is_own ? sample.kernel : sample.marker, sample.stack}] += sample.stack_seconds;
    }
    if (sample.cpu_seconds > 0) {
      add_cpu_time(sample, is_own);
    }
  }
  for (const KernelId kernel : moments_.front().copied) {
    accounts_[kernel].before_its_copy = accounts_[kernel].before_its_copy.value_or(totals_);
  }
  times.add_sample(moments_.front().gap_seconds, markers);
  waiting_seconds_ -= moments_.front().gap_seconds;
  moments_.pop_front();
  if (++passed_ == first_kept_) {
    times = {};
    accounts_.clear();
    stacks_.clear();
    timeline_.clear();
  }
}

void CodeTally::flush(TimeTally& times) {
  while (!moments_.empty()) {
    pass_on(times);
  }
  for (auto& [thread, last] : strides_) {
    end_stride(last, {});
  }
}

void CodeTally::note_unsampled_processes(double all_cpu_seconds) {
  unsampled_seconds_ = std::max(0.0, all_cpu_seconds - totals_.seconds);
}

/// In seconds.
double CodeTally::error_of(const Account& account) const {
  // How much the pace before the copy may differ, as with cold caches and first touches.
  constexpr double kPaceError = 0.25;
  constexpr double kUnseenError = 0.5;
  const Totals before = account.before_its_copy.value_or(Totals{});
  // Had it run before its copy as it did after, it would have had this share of the time.
  const double share =
      account.in_copy / std::max(account.in_copy, totals_.seconds - before.seconds);
  const double stride = before.strides > 0 ? before.squared_strides / before.strides : 0;
  const double missed_variance = std::min(share * before.seconds, stride) * stride;
  const double pace_variance = std::pow(kPaceError, 2) + (1 / account.samples_in_copy);
  const double unseen = std::max(account.unseen, share * before.unseen) +
                        (unsampled_seconds_ * (account.native + account.in_copy) / totals_.seconds);
  return std::sqrt(account.native_variance + missed_variance +
                   (pace_variance * std::pow(account.native, 2)) +
                   std::pow(kUnseenError * unseen, 2));
}

void CodeTally::extrapolate(KernelId id, std::size_t cpus, double untraced_share,
                            Kernel& kernel) const {
  constexpr double kMostError = 0.05;
  constexpr int kLeastSamples = 3;
  if (kernel.time.samples < kLeastSamples) {
    kernel = {};
    return;
  }
  const auto found = accounts_.find(id);
  Account own = found != accounts_.end() ? found->second : Account{};
  own.in_copy -=
      std::min(own.in_copy, (1 - untraced_share) * (own.native + own.in_copy - own.claimed));
  const double all = own.native + own.in_copy - own.claimed;
  // A crowd of threads leaves roofline a CPU just when few of them are at work.
  kernel.time.seconds = std::max(kernel.time.seconds, all / static_cast<double>(cpus));
  kernel.time.thread_seconds = std::max(kernel.time.thread_seconds, kernel.time.seconds);
  if (!kernel.work.unknown_because.empty()) {
    return;
  }
  const double error = own.in_copy > 0 && all > 0 ? error_of(own) / all : 1;
  Workload work;
  if (error > kMostError) {
    work.unknown_because =
        "not counted, since it was too brief: counting starts only once it is hot";
    kernel.calls.reset();
  } else {
    work.bytes.try_emplace(Level::l1);
    add_counts(work, kernel.work, all / own.in_copy);
    work.origin = Origin::estimated;
    // The call in which the copy came is counted whole already.
    kernel.calls =
        std::max(1.0, std::floor(kernel.calls.value_or(0) * std::max(1.0, all / own.in_copy)));
    work.counted_share = std::min(1.0, own.in_copy / all);
    work.extrapolation_error = error;
  }
  kernel.work = work;
}

}  // namespace roofline::profile
