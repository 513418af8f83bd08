// One process of the program: has its hot code counted, and gets out of its way when it must.
#pragma once

#include <list>

#include "targets/x86/patching/stack_walker.hpp"
#include "targets/x86/patching/thread_sampler.hpp"

namespace roofline::x86 {

class WatchedProcess {
 public:
  WatchedProcess(pid_t id, Surroundings& around);

  /// Returns its children, or nothing once it has ended.
  std::optional<std::vector<pid_t>> find_threads();

  /// Adds a sample of each thread, and takes those threads out of `markers`.
  void look(std::map<pid_t, profile::MarkedThread>& markers);
  [[nodiscard]] std::size_t running_threads() const { return sampler_.running_threads(); }
  [[nodiscard]] std::vector<pid_t> running_ids() const { return sampler_.running_ids(); }

  /// Hands code that has become hot to the planner, and takes the verdicts that are ready.
  void plan();
  /// Makes the changes for which all threads must stand still. Returns whether there were any.
  bool change();
  /// Gives it back as it was, and detaches it.
  void let_go();
  /// Completes its samples. It has ended, or has been let go for good.
  void finish();

  void on_interrupt(TracedThread& thread);
  void on_signal(TracedThread& thread);
  /// For the one that is replaced, and for the one that takes its place.
  void on_exec() { is_replaced_ = true; }
  void begin_after_exec();
  void on_system_call(TracedThread& thread);
  void on_new_thread(TracedThread& thread);
  void on_exit(TracedThread& thread);
  void on_fork(TracedThread& child);

  /// The path of its executable.
  [[nodiscard]] const std::string& program() const { return program_; }
  [[nodiscard]] const ThreadSampler& sampler() const { return sampler_; }
  /// A new one begins each time that all of roofline's memory is taken out of the process.
  [[nodiscard]] const std::list<PatchedProcess>& patchings() const { return patchings_; }

 private:
  struct Sighting {
    pid_t thread;
    Address address;
  };
  struct Stack {
    pid_t thread;
    profile::CodeSample sample;
    StackCopy copy;
    bool has_faulted;
    bool is_at_own_pace;  ///< It neither warms up, nor runs a copy that traces its accesses.
  };
  struct Job {
    std::shared_ptr<Spot> spot;  ///< Null for a neighbour of hot code.
    Verdict verdict;
  };
  struct Trial {
    std::shared_ptr<Spot> spot;
    std::shared_ptr<std::atomic<bool>> is_promising;
    std::future<std::vector<Verdict>> verdicts;
  };

  PatchedProcess& patched() { return patchings_.back(); }
  [[nodiscard]] bool is_crowded() const;
  [[nodiscard]] bool may_be_attached() const;
  [[nodiscard]] Tracer::Following following();
  void take_native_sample(TracedThread& thread, profile::CodeSample& sample);
  /// Whether it is one that needs `ptrace` for itself.
  void check_program();
  void warn(const std::string& cause);
  void give_up(const std::string& cause);
  void become_debugger();
  void request_withdrawal(Range range);
  void request_clearing();
  void note(const Sighting& sighting);
  [[nodiscard]] Evidence evidence_of(pid_t thread, std::vector<Address> samples);
  void note_marked();
  void note_marked_caller(std::span<const Address> places);
  void copy_stack_of(const TracedThread& thread, double seconds);
  void start_excerpt(const TracedThread& thread, const Registers& registers, std::uint64_t marker);
  Address place_of(const TracedThread& thread);
  [[nodiscard]] pid_t reader_for(pid_t thread) const;
  void walk_stacks();
  void note_addresses(pid_t thread, const profile::CodeSample& sample,
                      std::span<const Address> places, bool has_faulted);
  void note_files();
  void lead_to_markers();
  [[nodiscard]] bool wants_tracing() const;
  void set_tracing(bool may_write, const std::vector<TracedThread*>& threads);
  void accept(const std::shared_ptr<Spot>& spot, Verdict verdict);
  void leave_alone(Spot& spot, const Verdict& verdict, const std::string& cause);
  [[nodiscard]] bool may_wait() const;
  /// 0 is no limit.
  std::size_t most_running();
  void hold_back();
  void install(Job& job, const std::vector<TracedThread*>& threads);
  void clear(const Tracer::Held& held);
  void give_pages_back();
  void revise_samples();

  pid_t id_;
  Surroundings* around_;
  HotSpots spots_;
  ThreadSampler sampler_;
  double found_at_;
  std::list<PatchedProcess> patchings_;
  std::vector<Sighting> to_note_;     ///< That waits until their threads run again.
  std::vector<Address> marked_code_;  ///< Where threads were in code from our compilers.
  std::set<Address> likely_callers_;  ///< Those of them that only a stack has suggested.
  /// Such code, until the next trace window gives it a copy.
  std::vector<std::shared_ptr<const machine_code::HotCode>> for_windows_;
  std::vector<Stack> stacks_;  ///< They are walked once their threads run again.
  std::list<Trial> trials_;
  std::vector<Job> jobs_;
  std::vector<Range> to_withdraw_;
  std::string program_;
  std::optional<std::string> ban_;  ///< Why its code is only timed from now on.
  std::optional<double> held_back_at_;
  bool awaits_verdict_ = false;  ///< It is held until then.
  double next_check_ = 0;
  bool is_tracing_ = false;
  bool must_clear_ = false;
  bool is_left_alone_ = false;
  bool is_replaced_ = false;  ///< It has become another program.
  int idle_system_calls_ = 0;
};

}  // namespace roofline::x86
