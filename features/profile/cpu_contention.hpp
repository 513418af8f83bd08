// Finds out whether the program's threads have to share their CPUs. Reads no clock.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <span>
#include <string>

#include "system/proc_files.hpp"

namespace roofline::profile {

/// Of the time for which threads wanted a CPU, the share for which they had none. It is 0 for a
/// time too brief to tell.
double cpu_wait_share(double ran_seconds, double waited_seconds);

/// Nothing if that share is too small to matter.
std::optional<std::string> warning_of_cpu_waits(double share);

class CpuContention {
 public:
  struct RunningThread {
    pid_t id = 0;
    CpuUse use;
    bool is_on_samplers_cpu = false;
  };

  /// With the threads that run or want to. A thread's waits count between two checks in a row that
  /// both have it.
  void add_check(std::span<const RunningThread> threads);
  /// Leaves out the waits until the next check.
  void pause() { latest_.clear(); }

  /// Whether the sampler keeps waking on the CPU of a running thread, as it does when another
  /// program has the spare one. Each sample then holds that thread up.
  [[nodiscard]] bool is_sampler_in_the_way() const { return in_the_way_ > 0.5; }

  [[nodiscard]] double wait_share() const { return cpu_wait_share(ran_seconds_, waited_seconds_); }

 private:
  std::map<pid_t, CpuUse> latest_;
  double in_the_way_ = 0;  ///< The share of recent checks.
  double ran_seconds_ = 0;
  double waited_seconds_ = 0;
};

}  // namespace roofline::profile
