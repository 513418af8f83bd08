// Samples the threads of one process: where each is, and how much CPU time that stands for.
#pragma once

#include "features/profile/cpu_shares.hpp"
#include "targets/x86/patching/patched_process.hpp"
#include "targets/x86/patching/surroundings.hpp"

namespace roofline::x86 {

class ThreadSampler {
 public:
  ThreadSampler(pid_t process, Surroundings& around)
      : process_(process), around_(&around), shares_(*around.tally) {}

  /// Returns its children, or nothing once it has ended.
  std::optional<std::vector<pid_t>> find_threads();
  void add_thread(pid_t id) { threads_.try_emplace(id); }
  void end_thread(pid_t id);
  /// The CPU time so far was another program's.
  void begin_after_exec();

  enum class Looking : std::uint8_t {
    with_stops,
    without_stops,
    not_at_all,  ///< Roofline holds it, so that its time is no kernel's.
  };
  /// Adds a sample of each thread, and takes those threads out of `markers`.
  void look(std::map<pid_t, profile::MarkedThread>& markers, const PatchedProcess& patched,
            Looking looking);

  /// In the code from our compilers, at this moment.
  [[nodiscard]] std::uint64_t marker_of(pid_t id) const;
  /// What its stop showed. With nothing, it had entered counted code before it stopped.
  void resolve(pid_t id, std::optional<profile::CodeSample> sample);
  /// Shares out all the CPU time so far. It is exact while the threads are stopped.
  void settle();
  void forget_stop(pid_t id) { threads_[id].latest = {}; }
  void revise(const std::function<void(profile::CodeSample&)>& change);

  /// When it began the sleep from which it has just been woken, if that is known.
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> asleep_since(pid_t id) const;
  [[nodiscard]] std::size_t thread_count() const { return threads_.size(); }
  /// At the last look.
  [[nodiscard]] std::size_t running_threads() const { return running_; }
  /// As `MachineCode::running_ids`.
  [[nodiscard]] std::vector<pid_t> running_ids() const;
  /// Whether it was stopped to find the code of a kernel from our compilers. It says so once.
  bool take_search(pid_t id, bool is_in_callee);
  /// If the thread's stack is due: the time that the stack stands for.
  std::optional<double> take_stack_turn(const TracedThread& stopped);
  [[nodiscard]] bool saw_copy() const { return saw_copy_; }
  /// Why its threads cannot be stopped, once that is sure.
  std::optional<std::string> take_refusal() { return std::exchange(refusal_, std::nullopt); }

 private:
  /// For the code of a kernel from our compilers.
  struct Search {
    double samples = 0;
    double due_after = 0;  ///< So many samples.
    int retries_left = 100;
  };
  struct Thread {
    profile::CodeSample latest;                       ///< Stands for it until it is stopped again.
    std::vector<profile::CodeTally::Ticket> tickets;  ///< Of the samples that wait for its stop.
    double next_look = 0;
    double ran_at = 0;
    double missed_at = -1;  ///< When it last got into a copy before it stopped.
    double next_blind_stop = 0;
    double asleep_at = 0;             ///< When it was first seen in its present sleep.
    std::uint64_t asleep_slices = 0;  ///< How often it had been given a CPU by then, or 0.
    bool is_running = false;
    double stack_seconds = 0;  ///< For which it ran from its last stack until the next was due.
    double late_seconds = 0;   ///< Since then.
    bool wants_stack = false;
    KernelId searched = 0;
    int refusals = 0;
    std::vector<std::uint64_t> owed_markers;
    const std::atomic<std::uint64_t>* marker = nullptr;
  };

  profile::CodeTally::Ticket add(pid_t id, profile::CodeSample sample);
  void add_sample_in_copy(pid_t id, Thread& thread, std::uint64_t of_copy, std::uint64_t marker);
  void add_native_sample(pid_t id, Thread& thread, std::uint64_t marker, bool may_stop);
  void search_code(pid_t id, Thread& thread, KernelId kernel);
  void ask_for_stack(pid_t id, Thread& thread, bool is_stopped_anyway);
  void sample_faults(const PatchedProcess& patched);
  [[nodiscard]] double look_seconds() const;
  void read_state(pid_t id, Thread& thread);
  bool stop(pid_t id, Thread& thread);
  void settle_thread(pid_t id);

  pid_t process_;
  Surroundings* around_;
  profile::CpuShares shares_;
  std::map<pid_t, Thread> threads_;
  std::map<KernelId, Search> searches_;
  pid_t first_to_look_ = 0;
  double next_settling_ = 0;
  pid_t last_for_faults_ = 0;
  double faults_sampled_at_ = 0;
  std::size_t running_ = 0;
  bool saw_copy_ = false;
  bool has_run_ = false;
  std::optional<std::string> refusal_;
};

}  // namespace roofline::x86
