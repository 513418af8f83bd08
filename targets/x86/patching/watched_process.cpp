// One process of the program.
#include "targets/x86/patching/watched_process.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "roofline/error.hpp"
#include "targets/x86/patching/obstacles.hpp"
#include "targets/x86/patching/proc_files.hpp"

namespace roofline::x86 {
namespace {

using profile::CodeSample;

constexpr Range kEverything = {0, ~Address{0}};
// Under the least gap between samples, once there is hot code.
constexpr double kLookSeconds = 0.45e-3;
constexpr unsigned kUserCode64 = 0x33;
constexpr const char* kSharesMemory = "it shares its memory with another process";

/// The memory whose content or rights it may change.
std::vector<Range> remapped_by(const user_regs_struct& call) {
  const Range first = {call.rdi,
                       call.rdi + call.rsi + kPageBytes - 1 - ((call.rsi - 1) % kPageBytes)};
  switch (call.orig_rax) {
    case SYS_mprotect:
    case SYS_pkey_mprotect:
      return call.rdx != (PROT_READ | PROT_EXEC) ? std::vector{first} : std::vector<Range>();
    case SYS_munmap:
    case SYS_madvise:
      return {first};
    case SYS_mremap:
      return {first, (call.r10 & MREMAP_FIXED) != 0 ? Range{call.r8, call.r8 + call.rdx} : first};
    case SYS_mmap:
      return (call.r10 & MAP_FIXED) != 0 ? std::vector{first} : std::vector<Range>();
    default:
      return {};
  }
}

}  // namespace

WatchedProcess::WatchedProcess(pid_t id, Surroundings& around)
    : patched(*around.tracer, around.settings.traced_lines),
      id_(id),
      around_(&around),
      // The traffic run knows what it is after.
      spots_(id, around.files, around.settings.only ? 1.5 : 3.5) {}

std::optional<std::vector<pid_t>> WatchedProcess::find_threads() {
  std::map<pid_t, Thread> threads;
  std::vector<pid_t> children;
  for (const pid_t id : threads_of(id_)) {
    threads[id] = std::move(threads_[id]);
    std::ranges::copy(children_of(id_, id), std::back_inserter(children));
  }
  threads_ = std::move(threads);
  return threads_.empty() ? std::nullopt : std::optional(children);
}

void WatchedProcess::give_up(const std::string& cause) {
  std::string name = read_proc_file(id_, "comm");
  name.erase(name.find_last_not_of('\n') + 1);
  around_->warnings.insert(
      fmt::format("the machine code of '{}' is not counted, since {}", name, cause));
  is_left_alone_ = true;
}

bool WatchedProcess::look_closer(pid_t id, Thread& thread) {
  // One that has slept for long is looked at less often, since there may be thousands.
  constexpr double kLongestSleep = 10e-3;
  const double now = around_->now();
  thread.is_running = !is_left_alone_ && state_of_thread(id_, id) == 'R';
  thread.asleep_since = thread.is_running ? now : thread.asleep_since;
  thread.next_look =
      now + std::clamp((now - thread.asleep_since) / 20, kLookSeconds, kLongestSleep);
  // Its first moments are the loader's.
  if (!thread.is_running || !std::exchange(has_run_, true)) {
    return false;
  }
  const int failure = around_->tracer->interrupt(id_, id);
  // One that is just ending is refused too, but not for long.
  constexpr int kMostRefusals = 10;
  if (failure != 0 && failure != EINTR && ++thread.refusals == kMostRefusals) {
    if (const std::optional<std::string> cause = why_not_attached(id, failure)) {
      give_up(*cause);
    }
  }
  return failure == 0;
}

// The two markers are read a moment apart. Where a brief kernel is called from counted code, they
// both claim a sample as often as neither does. So the caller waits for one that neither claims.
void WatchedProcess::add_sample_in_copy(Thread& thread, KernelId kernel, std::uint64_t marker) {
  constexpr std::size_t kMostOwed = 64;
  if (!around_->in_c_library.contains(kernel) && !profile::is_open(marker)) {
    if (thread.owed_markers.size() < kMostOwed) {
      thread.owed_markers.push_back(marker);
    }
    marker = abi::kOutside;
  }
  around_->tally->add({.marker = marker, .kernel = kernel, .is_counted = true});
  idle_system_calls_ = 0;
}

void WatchedProcess::look(std::map<pid_t, profile::MarkedThread>& markers) {
  for (auto& [id, thread] : threads_) {
    const auto marked = markers.extract(id);
    const std::uint64_t marker = marked ? marked.mapped().marker : abi::kOutside;
    thread.marker = marked ? marked.mapped().live_marker : nullptr;
    if (const KernelId kernel = patched.kernel_of(id); kernel != 0 || !profile::is_open(marker)) {
      kernel != 0 ? add_sample_in_copy(thread, kernel, marker)
                  : static_cast<void>(around_->tally->add({.marker = marker}));
      thread.asleep_since = around_->now();
      thread.next_look = std::min(thread.next_look, around_->now() + kLookSeconds);
      continue;
    }
    if (!thread.owed_markers.empty()) {
      around_->tally->add({.marker = thread.owed_markers.back()});
      thread.owed_markers.pop_back();
      continue;
    }
    const bool stops = around_->now() >= thread.next_look && look_closer(id, thread);
    CodeSample sample = thread.is_running ? thread.latest : CodeSample{};
    sample.marker = marker;
    const profile::CodeTally::Ticket ticket = around_->tally->add(sample);
    if (stops) {
      thread.asked_at = thread.tickets.empty() ? around_->now() : thread.asked_at;
      thread.tickets.push_back(ticket);
    }
  }
}

void WatchedProcess::refresh_after_exec(pid_t thread) {
  std::error_code ignored;
  const std::string program =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", thread), ignored);
  if (std::exchange(program_, program) != program) {
    spots_.refresh(thread, around_->now());
  }
}

void WatchedProcess::check_for_obstacles(pid_t thread) {
  const std::vector<Segment>& segments = spots_.space().segments();
  const std::string& spared = around_->settings.spared_library;
  if (!spared.empty() && std::ranges::count(segments, spared, &Segment::path) > 0) {
    is_left_alone_ = true;
  }
  if (const auto obstacle = obstacle_to_sampling(thread, spots_.space(), around_->files)) {
    give_up(*obstacle);
    must_detach_ = true;
    if (patched.following() != Tracer::Following::none) {
      request_withdrawal(kEverything);
    }
  }
}

void WatchedProcess::take_native_sample(TracedThread& thread, CodeSample& sample) {
  const Address address = thread.registers.rip;
  sample.kernel = patched.kernel_on_the_way(address);
  sample.is_counted = sample.kernel != 0;
  sample.address = sample.is_counted ? 0 : address;
  // On its way it needs no help, but after a `dlclose` other code may be at that address.
  const PatchedProcess::Move move = patched.move_in(thread);
  if (move == PatchedProcess::Move::code_has_changed) {
    request_withdrawal({address, address + 1});
    sample = {};
  } else if (move == PatchedProcess::Move::no_copy && !sample.is_counted) {
    to_note_.push_back({thread.id, address});
  }
  if (sample.address != 0) {
    spots_.identify(sample);
  }
}

void WatchedProcess::on_interrupt(TracedThread& stopped) {
  Thread& thread = threads_[stopped.id];
  const std::vector<profile::CodeTally::Ticket> tickets = std::exchange(thread.tickets, {});
  const std::uint64_t marker = thread.marker != nullptr ? thread.marker->load() : abi::kOutside;
  // It was not in counted code at the moment of the sample, so the last such place stands in.
  if (tickets.empty() || patched.is_in_copy(stopped.registers.rip) || !profile::is_open(marker)) {
    return;
  }
  CodeSample sample{.process = id_};
  if (stopped.is_in_system_call()) {
    const auto number = stopped.registers.orig_rax;
    sample.kernel = number == SYS_sched_yield || number == SYS_futex ? abi::kWaiting : 0;
    sample.is_minor = true;
  } else if (stopped.registers.cs != kUserCode64) {
    give_up("it is no 64-bit program");
  } else {
    take_native_sample(stopped, sample);
  }
  thread.latest = patched.is_in_copy(stopped.registers.rip) ? CodeSample{} : sample;
  // With no CPU to spare, the judge takes this thread's. It has not run since it was asked to stop.
  sample.stalled_seconds = trials_.empty() ? 0 : around_->now() - thread.asked_at;
  for (const profile::CodeTally::Ticket& ticket : tickets) {
    if (CodeSample* held = around_->tally->find(ticket)) {
      sample.marker = held->marker;
      *held = sample;
      sample.stalled_seconds = 0;
    }
  }
}

void WatchedProcess::request_withdrawal(Range range) {
  to_withdraw_.push_back(range);
  around_->tracer->begin_holding(id_);
}

void WatchedProcess::on_system_call(TracedThread& thread) {
  // Watching system calls makes them slow, which is only worth it while copies are in use.
  constexpr int kMostIdleCalls = 2000;
  for (const Range& range : remapped_by(thread.registers)) {
    if (patched.has_copy_in(range)) {
      request_withdrawal(range);
    }
  }
  if (++idle_system_calls_ == kMostIdleCalls) {
    std::ranges::for_each(patched.generated_code(), [&](Range span) { request_withdrawal(span); });
  }
}

void WatchedProcess::on_new_thread(TracedThread& thread) {
  threads_.try_emplace(thread.id);
  try {
    patched.add_thread(thread);
  } catch (const Error& error) {
    give_up(error.what());
    request_withdrawal(kEverything);
  }
}

void WatchedProcess::on_fork(TracedThread& child) {
  patched.restore_in(child);
  if (share_memory(id_, child.id)) {
    give_up(kSharesMemory);
    request_withdrawal(kEverything);
  }
}

void WatchedProcess::revise_samples() {
  const auto revise = [&](CodeSample& sample) {
    if (sample.process == id_ && sample.address != 0) {
      spots_.identify(sample);
    }
  };
  around_->tally->revise(revise);
  for (auto& [id, thread] : threads_) {
    revise(thread.latest);
  }
}

void WatchedProcess::note(const Sighting& sighting) {
  // The process is read through its first thread, if that lives, since the other may end at once.
  const pid_t thread = state_of_thread(id_, id_) != 0 ? id_ : sighting.thread;
  const Address address = sighting.address;
  refresh_after_exec(thread);
  const std::shared_ptr<Spot> spot = spots_.add_sample(thread, address, around_->now());
  // The first samples may come before the loader has mapped the libraries.
  if (spots_.take_change_of_files()) {
    check_for_obstacles(thread);
  }
  if (!spot || is_left_alone_) {
    return;
  }
  spot->is_settled = true;
  std::vector<Address> samples(spot->latest.begin(), spot->latest.end());
  spot->latest.clear();
  trials_.push_back(
      {spot, around_->judge.consider({id_, thread, spots_.space(), std::move(samples),
                                      patched.reader(thread), around_->meanings->kernel_ids()})});
}

void WatchedProcess::leave_alone(Spot& spot, const Verdict& verdict, const std::string& cause) {
  spot.uncounted = name_uncounted(verdict.whole, cause, around_->kernels);
  spot.is_minor = verdict.kind == Verdict::Kind::minor;
  spot.is_settled = !spot.is_minor;
}

void WatchedProcess::accept(const std::shared_ptr<Spot>& spot, Verdict verdict) {
  const auto& only = around_->settings.only;
  switch (verdict.kind) {
    case Verdict::Kind::copy:
      around_->kernels.merge(verdict.names);
      if (verdict.is_in_c_library) {
        around_->in_c_library.insert(verdict.kernels.begin(), verdict.kernels.end());
      }
      spots_.name_blocks(verdict.code->graph, verdict.kernels);
      if (std::ranges::any_of(verdict.kernels,
                              [&](KernelId id) { return !only || only->contains(id); })) {
        jobs_.push_back({spot, std::move(verdict)});
      }
      break;
    case Verdict::Kind::waits:
      spot->uncounted = abi::kWaiting;
      spot->is_minor = true;
      spot->is_settled = false;
      break;
    case Verdict::Kind::minor:
    case Verdict::Kind::unsafe:
      leave_alone(*spot, verdict, verdict.cause);
      break;
    case Verdict::Kind::counted_already:
      break;
  }
  revise_samples();
}

void WatchedProcess::judge() {
  for (const Sighting& sighting : std::exchange(to_note_, {})) {
    note(sighting);
  }
  while (!trials_.empty() &&
         trials_.front().verdict.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    accept(trials_.front().spot, trials_.front().verdict.get());
    trials_.pop_front();
  }
}

void WatchedProcess::install(Job& job, const std::vector<TracedThread*>& threads) {
  const Verdict& verdict = job.verdict;
  // Samples of two stretches of one loop may each have found it.
  if (patched.has_copy_of(verdict.code->graph.span())) {
    return;
  }
  try {
    patched.install(*verdict.code, verdict.kernels, threads);
    idle_system_calls_ = 0;
  } catch (const Error& error) {
    leave_alone(*job.spot, verdict, error.what());
    spots_.name_blocks(verdict.code->graph,
                       std::vector(verdict.kernels.size(), job.spot->uncounted));
    revise_samples();
  }
}

bool WatchedProcess::change() {
  if (jobs_.empty() && to_withdraw_.empty()) {
    return false;
  }
  const Tracer::Held held = around_->tracer->hold(id_);
  for (const Range& range : std::exchange(to_withdraw_, {})) {
    patched.withdraw(range, held.threads);
  }
  if (held.has_all && !jobs_.empty() && shares_memory_with_parent_or_child(id_)) {
    give_up(kSharesMemory);
  }
  for (Job& job : std::exchange(jobs_, {})) {
    job.spot->is_settled = false;
    if (held.has_all && !is_left_alone_) {
      install(job, held.threads);
    }
  }
  for (auto& [id, thread] : threads_) {
    thread.latest = patched.kernel_of(id) != 0 ? CodeSample{} : thread.latest;
  }
  around_->tracer->release(id_, must_detach_ ? Tracer::Following::none : patched.following());
  return true;
}

void WatchedProcess::withdraw_all() {
  if (patched.following() != Tracer::Following::none && !threads_of(id_).empty()) {
    patched.withdraw(kEverything, around_->tracer->hold(id_).threads);
    around_->tracer->release(id_, Tracer::Following::none);
  }
}

}  // namespace roofline::x86
