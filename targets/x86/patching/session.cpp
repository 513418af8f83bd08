// Counts the hot machine code of a running program and of all that it starts.
#include "targets/x86/patching/session.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "targets/x86/patching/watched_process.hpp"

namespace roofline::x86 {
namespace {

using Seconds = std::chrono::duration<double>;

class Session : public profile::MachineCode, TraceListener {
 public:
  Session(pid_t child, const profile::Mapping& mapping, PatchSettings settings)
      : meanings_(mapping), around_{std::move(settings), nullptr, &meanings_, &tally_} {
    around_.tracer = &tracer_.emplace(static_cast<TraceListener&>(*this), child);
    watch(child);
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
    tally_.begin_moment(gap_seconds, times);
    for (auto& [id, watched] : processes_) {
      watched.process->look(markers);
    }
    for (const auto& [id, thread] : markers) {
      tally_.add({.marker = thread.marker});
    }
  }

  double serve(double seconds) override {
    double held = 0;
    const double end = around_.now() + seconds;
    if (around_.now() >= next_search_) {
      find_processes();
    }
    do {
      tracer_->serve(Seconds(end - around_.now()));
      for (auto& [id, watched] : processes_) {
        watched.process->judge();
      }
      held += change();
    } while (around_.now() < end);
    return held;
  }

  [[nodiscard]] bool has_hot_code() const override { return !around_.kernels.empty(); }

  std::vector<profile::CopyRing> rings() override {
    const auto rings_of = [](const Watched& watched) {
      // Far more than a process can have seats.
      constexpr unsigned kSeatBits = 16;
      std::vector<profile::CopyRing> rings;
      for (const auto& [area, address, thread] : watched.process->patched.seats()) {
        rings.push_back(
            {(watched.number << kSeatBits) + rings.size(), watched.id, thread, &area->ring});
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
    leave();
    tally_.flush(times);
    for (const auto& by_thread : sizes_) {
      teams.add_process(by_thread);
    }
    warnings.insert(warnings.end(), around_.warnings.begin(), around_.warnings.end());
    return around_.kernels;
  }

  void extrapolate(KernelId id, Kernel& kernel) const override { tally_.extrapolate(id, kernel); }

 private:
  struct Watched {
    pid_t id;
    std::size_t number;
    std::unique_ptr<WatchedProcess> process;
  };

  void watch(pid_t id) {
    if (!processes_.contains(id)) {
      processes_[id] = {id, ++processes_seen_, std::make_unique<WatchedProcess>(id, around_)};
    }
  }

  /// Takes its counts.
  void retire(pid_t id) {
    auto entry = processes_.extract(id);
    std::map<KernelId, std::vector<double>> by_thread;
    for (const auto& seat : entry.mapped().process->patched.work()) {
      for (const auto& [kernel, counts] : seat) {
        const auto& [work, entries] = counts;
        around_.kernels.at(kernel).calls = around_.kernels.at(kernel).calls.value_or(0) + entries;
        add_counts(around_.kernels.at(kernel).work, work);
        if (size_of(work) > 0) {
          by_thread[kernel].push_back(size_of(work));
        }
      }
    }
    if (!by_thread.empty()) {
      sizes_.push_back(std::move(by_thread));
    }
    if (around_.settings.traced_lines != 0) {
      ended_.push_back(std::move(entry.mapped()));
    }
  }

  void find_processes() {
    // It may take a twentieth of the time.
    constexpr double kLeastGap = 2e-3;
    const double start = around_.now();
    std::vector<pid_t> ids;
    ids.reserve(processes_.size());
    for (const auto& [id, watched] : processes_) {
      ids.push_back(id);
    }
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
    next_search_ = start + std::max(kLeastGap, 20 * (around_.now() - start));
  }

  double change() {
    double held = 0;
    for (auto& [id, watched] : processes_) {
      const double start = around_.now();
      held += watched.process->change() ? around_.now() - start : 0;
    }
    // Only now, since those calls may have been at work on them.
    for (const pid_t id : std::exchange(replaced_, {})) {
      if (processes_.contains(id)) {
        retire(id);
        watch(id);
      }
    }
    return held;
  }

  void leave() {
    while (!processes_.empty()) {
      const pid_t id = processes_.begin()->first;
      if (WatchedProcess* process = find(id)) {
        process->withdraw_all();
      }
      retire(id);
    }
    tracer_.reset();
  }

  WatchedProcess* find(pid_t id) {
    const auto found = processes_.find(id);
    return found != processes_.end() && !replaced_.contains(id) ? found->second.process.get()
                                                                : nullptr;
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
      process->patched.remove_thread(thread);
    }
  }
  void on_fork(pid_t parent, TracedThread& child) override {
    if (WatchedProcess* process = find(parent)) {
      process->on_fork(child);
    }
  }
  void on_exec(pid_t id) override {
    if (WatchedProcess* process = find(id)) {
      process->on_exec();
    }
    replaced_.insert(id);
  }

  profile::ModuleMeanings meanings_;
  profile::CodeTally tally_;
  Surroundings around_;
  std::map<pid_t, Watched> processes_;
  std::set<pid_t> replaced_;    ///< They have become other programs.
  std::vector<Watched> ended_;  ///< Their rings are still being read.
  std::vector<std::map<KernelId, std::vector<double>>> sizes_;
  std::size_t processes_seen_ = 0;
  double next_search_ = 0;
  std::optional<Tracer> tracer_;
};

}  // namespace

std::unique_ptr<profile::MachineCode> watch_machine_code(pid_t child,
                                                         const profile::Mapping& mapping,
                                                         PatchSettings settings) {
  return std::make_unique<Session>(child, mapping, std::move(settings));
}

}  // namespace roofline::x86
