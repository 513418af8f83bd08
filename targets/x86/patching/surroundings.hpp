// What the processes of a run share.
#pragma once

#include <chrono>
#include <set>

#include "features/limiters/fault_tally.hpp"
#include "features/machine_code/address_samples.hpp"
#include "host/tracing/tracer.hpp"
#include "targets/x86/limiters/excerpt_taker.hpp"
#include "targets/x86/patching/call_paths.hpp"
#include "targets/x86/patching/hot_spots.hpp"
#include "targets/x86/patching/obstacles.hpp"
#include "targets/x86/patching/patch_guard.hpp"
#include "targets/x86/patching/patch_planner.hpp"
#include "targets/x86/patching/session.hpp"

namespace roofline::x86 {

struct Surroundings {
  PatchSettings settings;
  Tracer* tracer;
  profile::ModuleMeanings* meanings;
  profile::CodeTally* tally;
  std::size_t cpus = 1;
  CodeFiles files;
  PtraceUsers ptrace_users;
  PatchPlanner planner;
  PatchGuard guard;
  CallPaths call_paths;
  machine_code::AddressSamples addresses;
  ExcerptTaker excerpts;
  limiters::FaultTally faults;
  profile::Kernels kernels;
  std::map<std::uint64_t, std::string> callees;  ///< Math functions, by the marker of their calls.
  NamedBlocks blocks_of_files;
  std::set<KernelId> in_c_library;
  std::set<std::string> warnings;
  /// Processes that may use `ptrace` themselves. While one lives, nothing is attached.
  std::set<pid_t> debuggers;
  std::map<pid_t, profile::MarkedThread> markers;  ///< At the latest moment.
  std::uint64_t mapping_inode = 0;                 ///< Of the memory that holds the markers.
  bool is_in_window = false;
  double gap_seconds = 0;  ///< Before the latest moment.
  /// The share of recent moments at which several threads took all CPUs. Roofline's own work, and
  /// each stop of a thread, then holds up a whole team.
  double saturation = 0;
  double copied_at = 0;       ///< When code last got a copy.
  double waited_seconds = 0;  ///< For which processes were held back until they had copies.
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  [[nodiscard]] bool is_saturated() const { return saturation > 0.25; }
  [[nodiscard]] bool is_warming_up(pid_t thread) const {
    return markers.contains(thread) && markers.at(thread).marker == profile::kWarmingUp;
  }

  /// In seconds.
  [[nodiscard]] double now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

}  // namespace roofline::x86
