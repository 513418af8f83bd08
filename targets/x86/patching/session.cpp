// Counts the hot machine code of a running program and of all that it starts.
#include "targets/x86/patching/session.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "host/tracing/orphans.hpp"
#include "roofline/model/lists.hpp"
#include "system/proc_files.hpp"
#include "targets/x86/patching/copy_totals.hpp"
#include "targets/x86/patching/watched_process.hpp"

namespace roofline::x86 {
namespace {

using Seconds = std::chrono::duration<double>;

/// Of the processes that this one has waited for, and of those that they have.
double cpu_seconds_of_children() {
  rusage use{};
  getrusage(RUSAGE_CHILDREN, &use);
  return static_cast<double>(use.ru_utime.tv_sec + use.ru_stime.tv_sec) +
         (1e-6 * static_cast<double>(use.ru_utime.tv_usec + use.ru_stime.tv_usec));
}

class Session : public profile::MachineCode, TraceListener {
 public:
  Session(pid_t child, const profile::Mapping& mapping, PatchSettings settings)
      : child_(child),
        orphans_(child),
        meanings_(mapping),
        around_{std::move(settings), nullptr, &meanings_, &tally_} {
    if (cpu_set_t cpus; sched_getaffinity(0, sizeof cpus, &cpus) == 0) {
      around_.cpus = CPU_COUNT(&cpus);
    }
    around_.mapping_inode = mapping.inode();
    attach();
    if (tracer_->interrupt(child, child) == 0) {
      tracer_->release(child, Tracer::Following::at_first);
    }
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override { leave(); }

  void add_sample(double gap_seconds, std::span<const profile::MarkedThread> marked,
                  profile::TimeTally& times) override {
    std::map<pid_t, profile::MarkedThread> markers;
    for (const profile::MarkedThread& thread : marked) {
      markers[thread.id] = thread;
    }
    around_.markers = markers;
    has_marked_threads_ = has_marked_threads_ || !marked.empty();
    around_.gap_seconds = gap_seconds;
    const double now = Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    tally_.begin_moment(gap_seconds, times,
                        is_settled_in_ && !is_leaving_ ? std::optional(now) : std::nullopt);
    for (auto& [id, watched] : processes_) {
      watched.process->look(markers);
    }
    for (const auto& [id, thread] : markers) {
      tally_.add({.marker = thread.marker});
    }
    constexpr double kFading = 0.02;
    const bool is_full = running_threads() >= std::max<std::size_t>(2, around_.cpus);
    around_.saturation += kFading * ((is_full ? 1 : 0) - around_.saturation);
  }

  double serve(double seconds) override {
    double held = 0;
    const double end = around_.now() + seconds;
    follow_sign();
    if (is_leaving_) {
      // With nothing to sample, waking up would only take a CPU from the program.
      constexpr double kIdleSeconds = 0.03;
      std::this_thread::sleep_for(Seconds(has_marked_threads_ ? seconds : kIdleSeconds));
      return 0;
    }
    if (around_.now() >= next_search_) {
      find_processes();
    }
    do {
      tracer_->serve(Seconds(end - around_.now()));
      for (auto& [id, watched] : processes_) {
        watched.process->plan();
      }
      held += change();
    } while (around_.now() < end);
    return held;
  }

  [[nodiscard]] std::optional<std::size_t> threads_at_work() const override {
    return around_.kernels.empty() ? std::nullopt : std::optional(running_threads());
  }

  [[nodiscard]] std::vector<std::int32_t> running_ids() const override {
    std::vector<std::int32_t> ids;
    for (const auto& [id, watched] : processes_) {
      std::ranges::copy(watched.process->running_ids(), std::back_inserter(ids));
    }
    return ids;
  }

  [[nodiscard]] bool is_suspended() const override {
    return tracer_ && tracer_->is_suspended(child_);
  }

  [[nodiscard]] std::vector<KernelId> kernels_at_work() const override {
    // Trace windows are for kernels that become rows.
    return returned_at_ ? std::vector<KernelId>() : tally_.kernels_at_work();
  }

  [[nodiscard]] std::map<KernelId, double> requested_so_far() const override {
    std::map<KernelId, double> bytes;
    for (const auto& [id, counts] : counts_so_far()) {
      bytes[id] = requested_bytes(counts.work);
    }
    return bytes;
  }

  void restart() override {
    tally_.restart();
    around_.excerpts.take_all();
    around_.faults = {};
    around_.addresses = {};
    totals_.leave_out(counts_so_far());
  }

  double set_tracing(bool traces) override {
    around_.is_in_window = traces;
    ended_.clear();
    return is_leaving_ ? 0 : change();
  }

  std::vector<profile::CopyRing> rings() override {
    const auto rings_of = [](const Watched& watched) {
      // Far more than a process can have seats.
      constexpr unsigned kSeatBits = 16;
      std::vector<profile::CopyRing> rings;
      for (const PatchedProcess& patched : watched.process->patchings()) {
        for (const auto& [area, address, thread] : patched.seats()) {
          rings.push_back(
              {(watched.number << kSeatBits) + rings.size(), watched.id, thread, &area->ring});
        }
      }
      return rings;
    };
    std::erase_if(ended_, [&](const Watched& watched) {
      return std::ranges::all_of(rings_of(watched), [](const profile::CopyRing& own) {
        return own.ring->read == own.ring->written;
      });
    });
    std::vector<profile::CopyRing> all;
    for (const Watched& watched : ended_) {
      std::ranges::copy(rings_of(watched), std::back_inserter(all));
    }
    for (const auto& [id, watched] : processes_) {
      std::ranges::copy(rings_of(watched), std::back_inserter(all));
    }
    return all;
  }

  profile::Kernels finish(profile::TimeTally& times, profile::TeamTally& teams,
                          std::vector<std::string>& warnings) override {
    for (const auto& [id, watched] : processes_) {
      if (id != child_ && watched.process->patchings().back().has_memory() &&
          state_of_thread(id, id) != 0) {
        warnings.push_back(fmt::format(
            "'{}' was still running when the program ended; what it does later is not counted",
            name_of(id)));
      }
    }
    leave();
    tally_.flush(times);
    if (std::ranges::any_of(brief_programs_,
                            [&](const auto& own) { return patched_programs_.contains(own); })) {
      tally_.note_unsampled_processes(cpu_seconds_of_children() - cpu_seconds_before_);
    }
    warnings.insert(warnings.end(), around_.warnings.begin(), around_.warnings.end());
    profile::Kernels kernels = around_.kernels;
    totals_.complete(kernels, teams);
    return kernels;
  }

  [[nodiscard]] double entries_of(KernelId id) const override {
    return totals_.counts().contains(id) ? totals_.counts().at(id).entries : 0;
  }

  [[nodiscard]] std::string callee_of(std::uint64_t marker) const override {
    return around_.callees.contains(marker) ? around_.callees.at(marker) : "";
  }

  [[nodiscard]] profile::PathsByKernel call_paths() const override {
    profile::PathsByKernel paths;
    for (const auto& [key, seconds] : tally_.stacks()) {
      if (const auto [marker, number] = key;
          marker == abi::kOutside || (marker & abi::kIdMask) != 0) {
        profile::CallPath& path =
            paths[marker & abi::kIdMask].emplace_back(around_.call_paths.named(number));
        path.weight = seconds;
        path.is_in_call = (marker & abi::kInUncountedCall) != 0;
      }
    }
    return paths;
  }

  limiters::Clues take_clues() override {
    return {around_.excerpts.take_all(), around_.faults.by_kernel()};
  }

  void describe_code(profile::Kernels& kernels,
                     const std::set<KernelId>& small_functions) const override {
    around_.addresses.describe(kernels, small_functions);
  }

  [[nodiscard]] std::vector<CodeTimeline::Moment> moments() const override {
    return tally_.timeline();
  }

  void extrapolate(KernelId id, double untraced_share, Kernel& kernel) const override {
    tally_.extrapolate(id, around_.cpus, untraced_share, kernel);
  }

 private:
  struct Watched {
    pid_t id;
    std::size_t number;
    std::unique_ptr<WatchedProcess> process;
  };

  void attach() {
    around_.tracer = &tracer_.emplace(static_cast<TraceListener&>(*this), child_);
    watch(child_);
  }

  /// It comes back only once, and never where the restart would cost compiled kernels their times.
  void follow_sign() {
    // Until then, most code is still getting its copy.
    constexpr double kSettlingSeconds = 0.6;
    const std::filesystem::path& sign = around_.settings.stops_watching_at;
    if (sign.empty() || (is_leaving_ && (returned_at_ || has_marked_threads_))) {
      return;
    }
    const bool is_there = access(sign.c_str(), F_OK) == 0;
    if (is_there && !is_leaving_) {
      leave();
    } else if (!is_there && is_leaving_) {
      is_leaving_ = false;
      returned_at_ = around_.copied_at = around_.now();
      around_.waited_seconds = 0;
      attach();
    } else if (returned_at_ && !is_settled_in_ &&
               around_.now() > *returned_at_ + kSettlingSeconds) {
      restart();
      is_settled_in_ = true;
    }
  }

  Watched watched_anew(pid_t id) {
    return {id, ++processes_seen_, std::make_unique<WatchedProcess>(id, around_)};
  }

  void watch(pid_t id) {
    if (!processes_.contains(id)) {
      processes_[id] = watched_anew(id);
    }
  }

  [[nodiscard]] std::size_t running_threads() const {
    std::size_t threads = 0;
    for (const auto& [id, watched] : processes_) {
      threads += watched.process->running_threads();
    }
    return threads;
  }

  [[nodiscard]] CopyTotals::ByKernel counts_so_far() const {
    CopyTotals::ByKernel all = totals_.counts();
    for (const auto& [id, watched] : processes_) {
      add_counts_of(watched.process->patchings(), all);
    }
    return all;
  }

  /// Takes its counts.
  void retire(Watched watched) {
    if (totals_.add_ended(watched.process->patchings())) {
      patched_programs_.insert(watched.process->program());
    }
    if (around_.settings.only || around_.is_in_window) {
      ended_.push_back(std::move(watched));
    }
  }

  void retire(pid_t id) {
    WatchedProcess& process = *processes_.at(id).process;
    process.finish();
    if (!process.patchings().front().has_memory()) {
      brief_programs_.insert(process.program());
    }
    retire(std::move(processes_.extract(id).mapped()));
  }

  void find_processes() {
    // It may take a twentieth of the time, or a hundredth where that is the program's.
    constexpr double kLeastGap = 2e-3;
    const double start = around_.now();
    std::vector<pid_t> ids = mapped(processes_, [](const auto& own) -> pid_t { return own.first; });
    std::ranges::copy_if(orphans_.find(), std::back_inserter(ids),
                         [&](pid_t orphan) { return !processes_.contains(orphan); });
    for (std::size_t i = 0; i < ids.size(); ++i) {
      watch(ids[i]);
      if (const auto children = processes_.at(ids[i]).process->find_threads()) {
        std::ranges::copy_if(*children, std::back_inserter(ids),
                             [&](pid_t child) { return !processes_.contains(child); });
      } else {
        retire(ids[i]);
        tracer_->forget(ids[i]);
      }
    }
    next_search_ =
        start + std::max(kLeastGap, (around_.is_saturated() ? 100 : 20) * (around_.now() - start));
  }

  /// Returns for how long the whole program was held.
  double change() {
    // A debugger that has been noticed is held until all others are detached.
    for (auto& [id, watched] : processes_) {
      if (!around_.debuggers.empty() && !around_.debuggers.contains(id)) {
        watched.process->let_go();
      }
    }
    if (std::ranges::any_of(around_.debuggers, [&](pid_t id) { return tracer_->is_held(id); })) {
      tracer_->await_detaching();
    }
    double held = 0;
    const std::size_t debuggers = around_.debuggers.size();
    for (auto& [id, watched] : processes_) {
      WatchedProcess& process = *watched.process;
      const double start = around_.now();
      if (around_.debuggers.size() <= debuggers && process.change() &&
          process.running_threads() == running_threads()) {
        held += around_.now() - start;
      }
    }
    // Only now, since those calls may have been at work on them.
    for (Watched& watched : std::exchange(replaced_, {})) {
      retire(std::move(watched));
    }
    return held;
  }

  void leave() {
    while (!processes_.empty()) {
      const pid_t id = processes_.begin()->first;
      processes_.at(id).process->let_go();
      retire(id);
    }
    is_leaving_ = true;
    tracer_.reset();
    for (Watched& watched : std::exchange(replaced_, {})) {
      retire(std::move(watched));
    }
  }

  WatchedProcess* find(pid_t id) {
    const auto found = processes_.find(id);
    return found != processes_.end() ? found->second.process.get() : nullptr;
  }

  void on_interrupt(TracedThread& thread) override {
    if (WatchedProcess* process = find(thread.process)) {
      process->on_interrupt(thread);
    }
  }
  void on_signal(TracedThread& thread) override {
    if (WatchedProcess* process = find(thread.process)) {
      process->on_signal(thread);
    }
  }
  void on_system_call(TracedThread& thread) override {
    if (WatchedProcess* process = find(thread.process)) {
      process->on_system_call(thread);
    }
  }
  void on_new_thread(TracedThread& thread) override {
    if (WatchedProcess* process = find(thread.process)) {
      process->on_new_thread(thread);
    }
  }
  void on_exit(TracedThread& thread) override {
    if (WatchedProcess* process = find(thread.process)) {
      process->on_exit(thread);
    }
  }
  void on_fork(pid_t parent, TracedThread& child) override {
    if (WatchedProcess* process = find(parent)) {
      process->on_fork(child);
    }
  }
  void on_new_process(pid_t id) override {
    if (!is_leaving_) {
      watch(id);
    }
  }
  void on_exec(pid_t id) override {
    if (WatchedProcess* process = find(id)) {
      process->on_exec();
      process->finish();
      replaced_.push_back(std::exchange(processes_.at(id), watched_anew(id)));
      find(id)->begin_after_exec();
    }
  }
  std::optional<std::chrono::steady_clock::time_point> asleep_since(
      const TracedThread& thread) override {
    const WatchedProcess* process = find(thread.process);
    return process != nullptr ? process->sampler().asleep_since(thread.id) : std::nullopt;
  }

  pid_t child_;
  Orphans orphans_;
  profile::ModuleMeanings meanings_;
  profile::CodeTally tally_;
  Surroundings around_;
  std::map<pid_t, Watched> processes_;
  CopyTotals totals_;
  std::vector<Watched> replaced_;  ///< They have become other programs.
  std::vector<Watched> ended_;     ///< Their rings are still being read.
  std::set<std::string> patched_programs_;
  std::set<std::string> brief_programs_;  ///< A process of each has ended without a copy.
  double cpu_seconds_before_ = cpu_seconds_of_children();
  std::size_t processes_seen_ = 0;
  double next_search_ = 0;
  bool is_leaving_ = false;
  std::optional<double> returned_at_;  ///< To a program that records its own work.
  bool is_settled_in_ = false;         ///< Since then, so that its moments are kept.
  bool has_marked_threads_ = false;    ///< Of code that our compilers built.
  std::optional<Tracer> tracer_;
};

}  // namespace

std::unique_ptr<profile::MachineCode> watch_machine_code(pid_t child,
                                                         const profile::Mapping& mapping,
                                                         PatchSettings settings) {
  return std::make_unique<Session>(child, mapping, std::move(settings));
}

}  // namespace roofline::x86
