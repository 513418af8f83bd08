// Samples the threads of one process.
#include "targets/x86/patching/thread_sampler.hpp"

#include <unistd.h>

#include <algorithm>

#include "host/tracing/attaching.hpp"
#include "system/proc_files.hpp"

namespace roofline::x86 {
namespace {

using profile::CodeSample;

// Between two stops of a thread: until some hot code is found, and from then on.
constexpr double kFirstLookSeconds = 0.45e-3;
constexpr double kLookSeconds = 0.7e-3;

// While roofline or a thread waits for a CPU, nothing is learnt about where the thread spends its
// time. So one stack stands for at most this much of such a wait, or it would outweigh all others.
constexpr double kLongestWaitSeconds = 10e-3;

profile::CpuTotals totals_of(pid_t process) {
  constexpr int kSystemTime = 15;
  const auto ticks = static_cast<double>(stat_field(process, kSystemTime));
  return {cpu_seconds_of(process).value_or(0), ticks / static_cast<double>(sysconf(_SC_CLK_TCK))};
}

}  // namespace

std::optional<std::vector<pid_t>> ThreadSampler::find_threads() {
  std::map<pid_t, Thread> threads;
  std::vector<pid_t> children;
  // The tracer tells of the children of a process that it follows.
  const bool is_followed = around_->tracer->following(process_) >= Tracer::Following::events;
  for (const pid_t id : threads_of(process_)) {
    threads[id] = std::move(threads_[id]);
    threads_.erase(id);
    if (!is_followed || id == process_) {
      std::ranges::copy(children_of(process_, id), std::back_inserter(children));
    }
  }
  for (auto& [id, unlisted] : std::exchange(threads_, std::move(threads))) {
    // The list may skip a thread while others end.
    if (state_of_thread(process_, id) != 0) {
      threads_[id] = std::move(unlisted);
    } else {
      shares_.forget(id);
    }
  }
  if (around_->now() >= next_settling_) {
    settle();
  }
  return threads_.empty() ? std::nullopt : std::optional(children);
}

void ThreadSampler::settle_thread(pid_t id) {
  static const bool has_statistics = cpu_use_of(getpid(), getpid()).has_value();
  if (const std::optional<CpuUse> use = cpu_use_of(process_, id); use || !has_statistics) {
    shares_.settle(id, use ? std::optional(use->seconds) : std::nullopt);
  }
}

void ThreadSampler::end_thread(pid_t id) {
  threads_[id].is_running = false;
  // Its totals are gone once the process is.
  id == process_ ? settle() : settle_thread(id);
}

void ThreadSampler::begin_after_exec() {
  settle_thread(process_);
  shares_.start_at(totals_of(process_));
}

void ThreadSampler::settle() {
  // Before the tally passes the samples on, and in a hundredth of the time.
  constexpr double kLeastGap = 0.2;
  constexpr double kGapPerThread = 1e-3;
  const profile::CpuTotals totals = totals_of(process_);
  for (const auto& [id, thread] : threads_) {
    settle_thread(id);
  }
  if (totals.seconds > 0) {
    shares_.close(totals);
  }
  next_settling_ =
      around_->now() + std::max(kLeastGap, kGapPerThread * static_cast<double>(threads_.size()));
}

profile::CodeTally::Ticket ThreadSampler::add(pid_t id, CodeSample sample) {
  sample.owner = process_;
  const profile::CodeTally::Ticket ticket = around_->tally->add(sample);
  shares_.add(id, ticket, sample.is_timeless ? 0 : around_->gap_seconds);
  running_ += sample.is_timeless ? 0 : 1;
  return ticket;
}

// Where each stop holds up a team, they grow rare for as long as they find no new hot code.
double ThreadSampler::look_seconds() const {
  constexpr double kStopsPerDoubling = 40;
  constexpr double kMostPerThread = 4e-3;
  if (around_->kernels.empty() && !around_->is_saturated()) {
    return kFirstLookSeconds;
  }
  const double most =
      around_->is_saturated()
          ? kMostPerThread * static_cast<double>(std::min<std::size_t>(around_->cpus, 4))
          : kLookSeconds;
  return std::clamp((around_->now() - around_->copied_at) / kStopsPerDoubling, kLookSeconds, most);
}

void ThreadSampler::read_state(pid_t id, Thread& thread) {
  // One that has slept for long is looked at less often, since there may be thousands.
  constexpr double kLongestSleep = 10e-3;
  const double now = around_->now();
  const std::uint64_t slices =
      thread.is_running ? 0 : cpu_use_of(process_, id).value_or(CpuUse{}).slices;
  if (slices == 0 || slices != thread.asleep_slices) {
    thread.is_running = state_of_thread(process_, id) == 'R';
    thread.asleep_slices = thread.is_running ? 0 : slices;
    thread.asleep_at = now;
  }
  thread.ran_at = thread.is_running ? now : thread.ran_at;
  thread.next_look =
      now + std::max(look_seconds(), std::min((now - thread.ran_at) / 20, kLongestSleep));
}

bool ThreadSampler::stop(pid_t id, Thread& thread) {
  const int failure = around_->tracer->interrupt(process_, id);
  // One that is just ending is refused too, but not for long.
  constexpr int kMostRefusals = 10;
  if (failure != 0 && failure != EINTR && ++thread.refusals == kMostRefusals) {
    refusal_ = why_not_attached(id, failure);
  }
  return failure == 0;
}

// The two markers are read a moment apart. Where a brief kernel is called from counted code, they
// both claim a sample as often as neither does. So the caller waits for one that neither claims.
void ThreadSampler::add_sample_in_copy(pid_t id, Thread& thread, std::uint64_t of_copy,
                                       std::uint64_t marker) {
  const KernelId kernel = of_copy & abi::kIdMask;
  constexpr std::size_t kMostOwed = 64;
  if (!around_->in_c_library.contains(kernel) && !profile::is_open(marker)) {
    if (thread.owed_markers.size() < kMostOwed) {
      thread.owed_markers.push_back(marker);
    }
    marker = abi::kOutside;
  }
  add(id,
      {.marker = marker, .kernel = kernel, .call = of_copy & ~abi::kIdMask, .is_counted = true});
  saw_copy_ = true;

  // A stop that is asked for in brief code lands after it. If a copy follows, only a stop that is
  // asked for in the copy before can find that code.
  constexpr double kRecently = 0.05;
  constexpr double kLooksPerBlindStop = 4;
  const double now = around_->now();
  if ((now < thread.missed_at + kRecently && now >= thread.next_blind_stop) ||
      around_->tracer->may_watch_again(id)) {
    thread.next_blind_stop = now + (kLooksPerBlindStop * look_seconds());
    stop(id, thread);
  }
}

// A kernel may lie in several functions, so the search goes on, ever more seldom.
void ThreadSampler::search_code(pid_t id, Thread& thread, KernelId kernel) {
  constexpr double kGrowth = 1.5;
  // A briefer run has no window.
  constexpr double kLeastSeconds = 0.01;
  Search& search = searches_[kernel];
  if (++search.samples > search.due_after && around_->now() > kLeastSeconds) {
    search.due_after = kGrowth * search.samples;
    thread.searched = stop(id, thread) ? kernel : 0;
  }
}

// Most stops for a loop that keeps calling a library land in that, so its next sample tries again.
bool ThreadSampler::take_search(pid_t id, bool is_in_callee) {
  const KernelId kernel = std::exchange(threads_[id].searched, 0);
  if (kernel == 0) {
    return false;
  }
  Search& search = searches_[kernel];
  search.retries_left = is_in_callee ? std::max(0, search.retries_left - 1) : 0;
  search.due_after = search.retries_left > 0 ? 0 : search.due_after;
  return !is_in_callee;
}

// A stop takes some 30 microseconds, so stacks are sampled more seldom than markers.
void ThreadSampler::ask_for_stack(pid_t id, Thread& thread, bool is_stopped_anyway) {
  constexpr double kStacksPerDoubling = 100;
  const double gap = std::clamp(around_->now() / kStacksPerDoubling,
                                around_->is_saturated() ? 10e-3 : 2e-3, 20e-3) *
                     static_cast<double>(id == process_ ? 1 : threads_.size());
  (thread.wants_stack ? thread.late_seconds : thread.stack_seconds) +=
      std::min(around_->gap_seconds, kLongestWaitSeconds);
  if (!thread.wants_stack && thread.stack_seconds >= gap) {
    thread.wants_stack = is_stopped_anyway || stop(id, thread);
  }
}

std::optional<double> ThreadSampler::take_stack_turn(const TracedThread& stopped) {
  Thread& thread = threads_[stopped.id];
  if (!std::exchange(thread.wants_stack, false)) {
    return std::nullopt;
  }
  // A stop waits for the end of a system call or a page fault. Elsewhere it only waits for a CPU.
  const double late = std::exchange(thread.late_seconds, 0);
  const bool was_in_system = stopped.is_in_system_call() || stopped.has_faulted();
  return std::exchange(thread.stack_seconds, 0) +
         (was_in_system ? late : std::min(late, kLongestWaitSeconds));
}

std::uint64_t ThreadSampler::marker_of(pid_t id) const {
  const auto found = threads_.find(id);
  return found != threads_.end() && found->second.marker != nullptr ? found->second.marker->load()
                                                                    : abi::kOutside;
}

void ThreadSampler::add_native_sample(pid_t id, Thread& thread, std::uint64_t marker,
                                      bool may_stop) {
  if (!thread.is_running) {
    around_->tally->add({.marker = marker});
    return;
  }
  // Its first moments are the loader's.
  const bool waits =
      !thread.tickets.empty() || (may_stop && std::exchange(has_run_, true) && stop(id, thread));
  CodeSample sample = thread.latest;
  sample.marker = marker;
  sample.is_stand_in = true;
  if (waits) {
    thread.tickets.push_back(add(id, sample));
  } else if (sample.process != 0) {
    add(id, sample);
  } else {
    // Nothing is known of where it is, so its CPU time goes to the samples around this one.
    around_->tally->add(sample);
    ++running_;
  }
}

// One running thread at a time, in turn.
void ThreadSampler::sample_faults(const PatchedProcess& patched) {
  const double gap = around_->now() - faults_sampled_at_;
  const auto is_running = [](const auto& own) { return own.second.is_running; };
  auto next = std::find_if(threads_.upper_bound(last_for_faults_), threads_.end(), is_running);
  next = next != threads_.end() ? next : std::ranges::find_if(threads_, is_running);
  if (gap < (around_->is_saturated() ? 10e-3 : 1e-3) || next == threads_.end() ||
      around_->settings.only) {
    return;
  }
  const pid_t id = last_for_faults_ = next->first;
  const std::uint64_t before = minor_faults_of(process_, id);
  const double start = faults_sampled_at_ = around_->now();
  const std::uint64_t of_copy = patched.marker_of(id);
  const std::uint64_t marker = of_copy != 0 ? of_copy : marker_of(id);
  if (around_->faults.add_count(id, before)) {
    const std::uint64_t after = std::max(before, minor_faults_of(process_, id));
    around_->faults.add_rate(around_->is_warming_up(id) ? 0 : marker & abi::kIdMask,
                             static_cast<double>(after - before) / (around_->now() - start),
                             std::min(gap, 10 * around_->gap_seconds));
  }
}

void ThreadSampler::look(std::map<pid_t, profile::MarkedThread>& markers,
                         const PatchedProcess& patched, Looking looking) {
  // Among hundreds of busy threads, roofline gets a CPU again only long after it has used one.
  std::size_t reads_left = std::max<std::size_t>(16, 2 * around_->cpus);
  const double now = around_->now();
  running_ = 0;
  saw_copy_ = false;
  sample_faults(patched);
  auto next = threads_.lower_bound(first_to_look_);
  for (std::size_t i = 0; i < threads_.size(); ++i, ++next) {
    next = next == threads_.end() ? threads_.begin() : next;
    auto& [id, thread] = *next;
    const auto marked = markers.extract(id);
    const std::uint64_t marker = marked ? marked.mapped().marker : abi::kOutside;
    thread.marker = marked ? marked.mapped().live_marker : nullptr;
    if (looking == Looking::not_at_all) {
      continue;
    }
    // A thread is not stopped again while samples wait for its stop, so none may wait in vain.
    if (!around_->tracer->will_report_stop(id)) {
      thread.tickets.clear();
      thread.wants_stack = false;
    }
    const std::uint64_t of_copy = patched.marker_of(id);
    const bool is_counted = of_copy != 0 || !profile::is_open(marker);
    if (looking == Looking::with_stops &&
        ((is_counted && marker != abi::kWaiting) || (!is_counted && thread.is_running))) {
      ask_for_stack(id, thread, !is_counted);
    }
    if (is_counted) {
      of_copy != 0 ? add_sample_in_copy(id, thread, of_copy, marker)
                   : static_cast<void>(add(id, {.marker = marker}));
      if (const KernelId own = marker & abi::kIdMask; own != 0 && of_copy == 0 &&
                                                      looking == Looking::with_stops &&
                                                      around_->settings.has_windows()) {
        search_code(id, thread, own);
      }
      thread.ran_at = now;
      thread.is_running = true;
      thread.asleep_slices = 0;
      thread.next_look = std::min(thread.next_look, now + look_seconds());
    } else if (!thread.owed_markers.empty()) {
      add(id, {.marker = thread.owed_markers.back()});
      thread.owed_markers.pop_back();
    } else {
      thread.is_running = thread.is_running && looking == Looking::with_stops;
      const bool is_due = looking == Looking::with_stops && now >= thread.next_look &&
                          thread.tickets.empty() && reads_left > 0 &&
                          (thread.is_running || reads_left > 8 || !around_->tracer->is_in_call(id));
      if (is_due) {
        read_state(id, thread);
        first_to_look_ = --reads_left >= 8 ? id + 1 : first_to_look_;
      }
      add_native_sample(id, thread, marker, is_due);
    }
  }
}

std::vector<pid_t> ThreadSampler::running_ids() const {
  std::vector<pid_t> ids;
  for (const auto& [id, thread] : threads_) {
    if (thread.is_running) {
      ids.push_back(id);
    }
  }
  return ids;
}

void ThreadSampler::resolve(pid_t id, std::optional<CodeSample> sample) {
  Thread& thread = threads_[id];
  const std::vector<profile::CodeTally::Ticket> tickets = std::exchange(thread.tickets, {});
  if (!sample) {
    thread.missed_at = tickets.empty() ? thread.missed_at : around_->now();
    return;
  }
  // One that was not seen to run may have been asleep there.
  if (tickets.empty() && sample->is_in_system_call) {
    return;
  }
  thread.latest = *sample;
  if (tickets.empty()) {
    sample->is_timeless = true;
    sample->marker = marker_of(id);
    add(id, *sample);
  }
  for (const profile::CodeTally::Ticket& ticket : tickets) {
    if (CodeSample* held = around_->tally->find(ticket)) {
      sample->marker = held->marker;
      // Those that were settled meanwhile keep their CPU time.
      sample->owner = held->owner;
      sample->thread = held->thread;
      sample->cpu_seconds = held->cpu_seconds;
      sample->unseen_seconds = held->unseen_seconds;
      *held = *sample;
      sample->is_stand_in = true;
    }
  }
  settle_thread(id);
}

void ThreadSampler::revise(const std::function<void(CodeSample&)>& change) {
  for (auto& [id, thread] : threads_) {
    change(thread.latest);
  }
}

std::optional<std::chrono::steady_clock::time_point> ThreadSampler::asleep_since(pid_t id) const {
  const auto found = threads_.find(id);
  if (found == threads_.end() || found->second.asleep_slices == 0 ||
      cpu_use_of(process_, id).value_or(CpuUse{}).slices != found->second.asleep_slices + 1) {
    return std::nullopt;
  }
  return around_->start + std::chrono::duration_cast<std::chrono::steady_clock::duration>(
                              std::chrono::duration<double>(found->second.asleep_at));
}

}  // namespace roofline::x86
