// One process of the program: from its samples to copies of its hot code.
#include "targets/x86/patching/watched_process.hpp"

#include <algorithm>
#include <utility>

#include "roofline/model/error.hpp"
#include "system/proc_files.hpp"
#include "targets/x86/patching/obstacles.hpp"
#include "targets/x86/patching/runtimes.hpp"

namespace roofline::x86 {

using profile::CodeSample;

WatchedProcess::WatchedProcess(pid_t id, Surroundings& around)
    : id_(id),
      around_(&around),
      // The traffic run knows what it is after, and its slow copies leave other code few samples.
      spots_(id, around.files, around.blocks_of_files, around.settings.only ? 1 : 2.5),
      sampler_(id, around),
      found_at_(around.now()) {
  patchings_.emplace_back(id, *around.tracer, around.guard, around.settings);
}

/// So many threads can keep roofline from a CPU for as long as their work takes.
bool WatchedProcess::is_crowded() const {
  return sampler_.thread_count() > std::max<std::size_t>(16, 4 * around_->cpus);
}

bool WatchedProcess::may_be_attached() const {
  return !is_left_alone_ && around_->debuggers.empty();
}

// The threads of a crowd are followed from the start, so that they can be let go a few at a time.
Tracer::Following WatchedProcess::following() {
  return may_be_attached() && is_crowded()
             ? std::max(patched().following(), Tracer::Following::events)
             : patched().following();
}

std::optional<std::vector<pid_t>> WatchedProcess::find_threads() {
  constexpr double kCheckSeconds = 0.05;
  auto children = sampler_.find_threads();
  check_program();
  // A new process is followed so that it cannot start a crowd or a debugger ahead of the samples.
  constexpr double kOpeningSeconds = 0.3;
  if (around_->tracer->following(id_) == Tracer::Following::at_first &&
      around_->now() > found_at_ + kOpeningSeconds) {
    request_clearing();
  }
  // It may set a limit and come near it while its system calls are not watched.
  if (patched().has_memory() && around_->now() >= next_check_) {
    next_check_ = around_->now() + kCheckSeconds;
    if (is_near_memory_limit(id_, 0)) {
      request_clearing();
    }
  }
  return children;
}

void WatchedProcess::begin_after_exec() {
  sampler_.begin_after_exec();
  check_program();
}

void WatchedProcess::look(std::map<pid_t, profile::MarkedThread>& markers) {
  using Looking = ThreadSampler::Looking;
  if (is_tracing_) {
    lead_to_markers();
  }
  sampler_.look(markers, patched(),
                awaits_verdict_     ? Looking::not_at_all
                : may_be_attached() ? Looking::with_stops
                                    : Looking::without_stops);
  idle_system_calls_ = sampler_.saw_copy() ? 0 : idle_system_calls_;
  if (const std::optional<std::string> cause = sampler_.take_refusal()) {
    give_up(*cause);
  }
}

void WatchedProcess::take_native_sample(TracedThread& thread, CodeSample& sample) {
  const Address address = place_of(thread);
  sample.kernel = patched().kernel_on_the_way(thread.registers.rip);
  sample.is_counted = sample.kernel != 0;
  sample.address = sample.is_counted ? 0 : address;
  // On its way it needs no help, but after a `dlclose` other code may be at that address.
  const PatchedProcess::Move move = patched().move_in(thread);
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
  const bool is_in_copy = patched().is_in_copy(stopped.registers.rip);
  const bool is_open =
      profile::is_open(sampler_.marker_of(stopped.id)) && patched().marker_of(stopped.id) == 0;
  if (const std::optional<double> seconds = sampler_.take_stack_turn(stopped)) {
    copy_stack_of(stopped, *seconds);
  }
  if (sampler_.take_search(stopped.id, is_open) && !is_in_copy && !stopped.is_in_system_call() &&
      patched().move_in(stopped) == PatchedProcess::Move::no_copy) {
    marked_code_.push_back(stopped.registers.rip);
  }
  if (is_in_copy || !is_open) {
    sampler_.resolve(stopped.id, std::nullopt);
    return;
  }
  CodeSample sample{.process = id_};
  if (stopped.is_in_system_call()) {
    sample.kernel = stopped.is_waiting_for_others() ? abi::kWaiting : 0;
    sample.is_minor = sample.is_in_system_call = true;
  } else if (stopped.registers.cs != kUserCode64) {
    give_up("it is no 64-bit program");
  } else {
    take_native_sample(stopped, sample);
  }
  sampler_.resolve(stopped.id, sample);
  if (patched().is_in_copy(stopped.registers.rip)) {
    sampler_.forget_stop(stopped.id);
  }
}

void WatchedProcess::revise_samples() {
  const auto revise = [&](CodeSample& sample) {
    if (sample.process == id_ && sample.address != 0) {
      spots_.identify(sample);
    } else if (sample.kernel == 0) {
      sample.kernel = around_->blocks_of_files.kernel_at(sample.inode, sample.offset);
    }
  };
  around_->tally->revise(revise);
  sampler_.revise(revise);
}

void WatchedProcess::finish() {
  stacks_.clear();
  sampler_.settle();
  around_->guard.forget(id_);
  around_->debuggers.erase(id_);
  if (!spots_.space().segments().empty()) {
    revise_samples();
    // Another program may come to have its number and its addresses.
    around_->tally->revise([&](CodeSample& own) { own.process *= own.process != id_ ? 1 : 0; });
  }
}

Evidence WatchedProcess::evidence_of(pid_t thread, std::vector<Address> samples) {
  return {.process = id_,
          .thread = thread,
          .space = spots_.space(),
          .samples = std::move(samples),
          .read = patched().reader(thread),
          .counted_kernels = around_->meanings->kernel_ids(),
          .copied = patched().spans(),
          .ban = ban_,
          .own_filters = around_->settings.own_filters,
          .device_libraries = around_->settings.device_libraries};
}

void WatchedProcess::note_files() {
  if (has_leak_sanitizer_library(spots_.space())) {
    give_up(kHasLeakSanitizer);
  }
  for (const Segment& segment : spots_.space().segments()) {
    if (const std::optional<std::string> language = interpreter_in(segment.path)) {
      const Kernel whole{.name = interpreter_name(*language), .is_loop = false};
      spots_.name_file(segment.inode,
                       name_uncounted(whole, "it is an interpreter's own code", around_->kernels));
    } else if (is_parallel_runtime(segment.path)) {
      spots_.name_file(segment.inode, abi::kWaiting);
    }
  }
}

void WatchedProcess::note(const Sighting& sighting) {
  const pid_t thread = sighting.thread;
  const auto [spot, is_early] = spots_.add_sample(thread, sighting.address, around_->now());
  // The first samples may come before the loader has mapped the libraries.
  if (spots_.take_change_of_files()) {
    note_files();
  }
  if (!spot || !may_be_attached()) {
    return;
  }
  spot->is_settled = true;
  Evidence evidence = evidence_of(thread, {spot->latest.begin(), spot->latest.end()});
  evidence.is_early = is_early;
  spot->latest.clear();
  const auto is_promising = evidence.is_promising;
  trials_.push_back({spot, is_promising, around_->planner.consider(std::move(evidence))});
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
      for (const auto& [block, call] : verdict.code->math_calls) {
        around_->callees[marker_of_call(verdict.kernels[block], call.name)] = call.name;
      }
      spots_.name_blocks(verdict.code->graph, verdict.kernels);
      if (std::ranges::any_of(verdict.kernels,
                              [&](KernelId id) { return !only || only->contains(id); })) {
        jobs_.push_back({spot, std::move(verdict)});
      }
      break;
    case Verdict::Kind::copy_for_windows:
      for_windows_.push_back(verdict.code);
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
    case Verdict::Kind::too_early:
      spot->is_settled = false;
      break;
    case Verdict::Kind::counted_already:
      break;
  }
}

// What a process does before it has its copies would have to be extrapolated. So it waits for its
// verdicts, and a crowd takes turns until its first samples, as long as that costs the run little.
bool WatchedProcess::may_wait() const {
  constexpr double kShareOfRun = 0.01;
  const double most_seconds = (is_crowded() ? 1.5 : 0.1) + (kShareOfRun * around_->now());
  return may_be_attached() && around_->waited_seconds < most_seconds;
}

std::size_t WatchedProcess::most_running() {
  return is_crowded() && !patched().has_memory() && may_wait() ? (around_->cpus + 1) / 2 : 0;
}

void WatchedProcess::hold_back() {
  const double now = around_->now();
  around_->waited_seconds += now - held_back_at_.value_or(now);
  const bool awaits_verdict = may_wait() && std::ranges::any_of(trials_, [&](const Trial& trial) {
                                return trial.is_promising->load() || is_crowded();
                              });
  if (awaits_verdict && !awaits_verdict_) {
    around_->tracer->ask_to_stop(id_);
  }
  awaits_verdict_ = awaits_verdict;
  const bool has_queue = around_->tracer->limit_running(id_, most_running());
  held_back_at_ = awaits_verdict || has_queue ? std::optional(now) : std::nullopt;
}

// The process is read through its first thread, if that lives, since another may end at once.
pid_t WatchedProcess::reader_for(pid_t thread) const {
  return thread == id_ || state_of_thread(id_, id_) != 0 ? id_ : thread;
}

void WatchedProcess::plan() {
  if (!to_note_.empty()) {
    check_program();
    for (const auto& [thread, address] : std::exchange(to_note_, {})) {
      note({reader_for(thread), address});
    }
  }
  walk_stacks();
  // One at a time, since the first verdict may settle the other addresses too.
  if (!marked_code_.empty() && trials_.empty()) {
    note_marked();
  }
  const auto ended = std::erase_if(trials_, [&](Trial& trial) {
    if (trial.verdicts.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return false;
    }
    for (Verdict& verdict : trial.verdicts.get()) {
      accept(std::exchange(trial.spot, nullptr), std::move(verdict));
    }
    return true;
  });
  if (ended > 0) {
    revise_samples();
  }
  hold_back();
}

void WatchedProcess::install(Job& job, const std::vector<TracedThread*>& threads) {
  const Verdict& verdict = job.verdict;
  // Samples of two stretches of one loop may each have found it.
  if (std::ranges::count(patched().spans(), verdict.code->graph.span()) > 0) {
    return;
  }
  try {
    if (patched().install(verdict.code, verdict.kernels, threads)) {
      if (verdict.is_written_once) {
        patched().note_written_once(verdict.code->graph.span());
      }
      around_->tally->note_copies(verdict.kernels);
      around_->copied_at = around_->now();
      idle_system_calls_ = 0;
    }
  } catch (const Error& error) {
    if (job.spot) {
      leave_alone(*job.spot, verdict, error.what());
      spots_.name_uncounted_blocks(verdict.code->graph, job.spot->uncounted);
      revise_samples();
    }
  }
}

bool WatchedProcess::change() {
  Tracer& tracer = *around_->tracer;
  const auto is_asked = [&] { return must_clear_ || !to_withdraw_.empty(); };
  const bool has_work = !jobs_.empty() || tracer.is_held(id_) || is_tracing_ != wants_tracing() ||
                        (following() > tracer.following(id_) && may_be_attached());
  const bool must_stop_tracing = is_tracing_ && !wants_tracing();
  if (is_replaced_ || !(is_asked() || must_stop_tracing || (has_work && !awaits_verdict_))) {
    return false;
  }
  const Tracer::Held held = tracer.hold(id_);
  if (is_replaced_) {
    return true;
  }
  if (!is_asked() && jobs_.empty() && is_tracing_ == wants_tracing()) {
    // What these stops showed may be worth waiting for.
    plan();
    if (awaits_verdict_ && !is_asked()) {
      return true;
    }
  }
  awaits_verdict_ = false;
  sampler_.settle();
  if (held.has_all && (!jobs_.empty() || !for_windows_.empty()) &&
      shares_memory_with_parent_or_child(id_)) {
    give_up(kSharesMemory);
  }
  // A thread may stand before a call that must find the memory free, so nothing is mapped now.
  const bool may_install = held.has_all && may_be_attached() && !ban_ && !is_asked();
  for (const Range& range : std::exchange(to_withdraw_, {})) {
    patched().withdraw(range, held.threads);
  }
  if (std::exchange(must_clear_, false)) {
    clear(held);
  }
  for (Job& job : std::exchange(jobs_, {})) {
    if (job.spot) {
      job.spot->is_settled = false;
    }
    if (may_install) {
      // The stops for this change saw the code as it was.
      to_note_.clear();
      install(job, held.threads);
    }
  }
  if (is_tracing_ != wants_tracing()) {
    set_tracing(may_install, held.threads);
  }
  // No earlier stop stands in for a thread any longer, since the code that it showed has a copy.
  sampler_.revise([](CodeSample& latest) { latest = {}; });
  tracer.limit_running(id_, most_running());
  const bool may_detach = !may_be_attached() && patched().sealed().empty();
  tracer.release(id_, may_detach ? Tracer::Following::none : following());
  // If no thread could help to give sealed pages back, one may at the next try.
  must_clear_ = must_clear_ || (!may_be_attached() && !may_detach);
  return true;
}

}  // namespace roofline::x86
