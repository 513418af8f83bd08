// One process of the program: samples its threads, and has its hot code counted.
#pragma once

#include <set>

#include "features/profile/machine_code.hpp"
#include "targets/x86/patching/hot_spots.hpp"
#include "targets/x86/patching/judge.hpp"
#include "targets/x86/patching/patched_process.hpp"
#include "targets/x86/patching/session.hpp"

namespace roofline::x86 {

/// What the processes of a run share.
struct Surroundings {
  PatchSettings settings;
  Tracer* tracer;
  profile::ModuleMeanings* meanings;
  profile::CodeTally* tally;
  CodeFiles files;
  Judge judge;
  profile::Kernels kernels;
  std::set<KernelId> in_c_library;
  std::set<std::string> warnings;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  /// In seconds.
  [[nodiscard]] double now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

class WatchedProcess {
 public:
  WatchedProcess(pid_t id, Surroundings& around);

  /// Returns its children, or nothing once it has ended.
  std::optional<std::vector<pid_t>> find_threads();

  /// Adds a sample of each thread, and takes those threads out of `markers`.
  void look(std::map<pid_t, profile::MarkedThread>& markers);

  /// Hands code that has become hot to the judge, and takes the verdicts that are ready.
  void judge();
  /// Makes the changes for which all threads must stand still. Returns whether there were any.
  bool change();
  /// Gives it back as it was.
  void withdraw_all();

  void on_interrupt(TracedThread& thread);
  void on_signal(TracedThread& thread) { patched.move_out(thread); }
  void on_exec() { is_left_alone_ = true; }
  void on_system_call(TracedThread& thread);
  void on_new_thread(TracedThread& thread);
  void on_fork(TracedThread& child);

  PatchedProcess patched;

 private:
  struct Thread {
    profile::CodeSample latest;                       ///< Stands for it until it is stopped again.
    std::vector<profile::CodeTally::Ticket> tickets;  ///< Of the samples that wait for its stop.
    double asked_at = 0;                              ///< Of the first of those.
    double next_look = 0;
    double asleep_since = 0;
    bool is_running = false;
    int refusals = 0;
    std::vector<std::uint64_t> owed_markers;
    const std::atomic<std::uint64_t>* marker = nullptr;
  };
  struct Sighting {
    pid_t thread;
    Address address;
  };
  struct Job {
    std::shared_ptr<Spot> spot;
    Verdict verdict;
  };
  struct Trial {
    std::shared_ptr<Spot> spot;
    std::future<Verdict> verdict;
  };

  /// Returns whether it was asked to stop.
  bool look_closer(pid_t id, Thread& thread);
  void take_native_sample(TracedThread& thread, profile::CodeSample& sample);
  void refresh_after_exec(pid_t thread);
  void check_for_obstacles(pid_t thread);
  void give_up(const std::string& cause);
  void request_withdrawal(Range range);
  void add_sample_in_copy(Thread& thread, KernelId kernel, std::uint64_t marker);
  void note(const Sighting& sighting);
  void accept(const std::shared_ptr<Spot>& spot, Verdict verdict);
  void leave_alone(Spot& spot, const Verdict& verdict, const std::string& cause);
  void install(Job& job, const std::vector<TracedThread*>& threads);
  void revise_samples();

  pid_t id_;
  Surroundings* around_;
  HotSpots spots_;
  std::map<pid_t, Thread> threads_;
  std::vector<Sighting> to_note_;  ///< That waits until their threads run again.
  std::list<Trial> trials_;
  std::vector<Job> jobs_;
  std::vector<Range> to_withdraw_;
  std::string program_;
  bool has_run_ = false;
  bool is_left_alone_ = false;
  bool must_detach_ = false;  ///< Even if it had copies.
  int idle_system_calls_ = 0;
};

}  // namespace roofline::x86
