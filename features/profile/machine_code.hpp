// The profiler's view of code that no compiler of ours built, and that is counted as it runs.
#pragma once

#include <span>

#include "features/limiters/excerpt.hpp"
#include "features/profile/call_tree.hpp"
#include "features/profile/team_tally.hpp"
#include "features/profile/time_tally.hpp"
#include "roofline/model/code_timeline.hpp"

namespace roofline::profile {

/// Stands for a marker: in no kernel, and neither waiting nor outside counted code.
inline constexpr std::uint64_t kWarmingUp = 4;

/// A thread that has run code from our compilers.
struct MarkedThread {
  std::int32_t id = 0;
  std::uint64_t marker = abi::kOutside;  ///< At the moment of the sample.
  const std::atomic<std::uint64_t>* live_marker = nullptr;
  std::uint64_t marker_address = 0;  ///< In the program, if its counters are to be believed.
  abi::Offset marker_offset = 0;     ///< In the mapping.
};

struct CopyRing {
  std::size_t number = 0;  ///< It stays the same for this ring.
  std::int32_t process = 0;
  std::int32_t thread = 0;
  abi::Ring* ring = nullptr;
};

class MachineCode {
 public:
  virtual ~MachineCode() = default;

  /// Looks at every thread. The sample reaches `times` later, when it is known which code is hot.
  virtual void add_sample(double gap_seconds, std::span<const MarkedThread> marked,
                          TimeTally& times) = 0;

  /// Attends to the program for about that long. Returns for how long it kept it from running.
  virtual double serve(double seconds) = 0;

  /// How many threads ran at the last sample. Nothing until some code is found to be hot.
  [[nodiscard]] virtual std::optional<std::size_t> threads_at_work() const = 0;

  /// The threads that ran when each was last looked at.
  [[nodiscard]] virtual std::vector<std::int32_t> running_ids() const = 0;

  /// Whether job control has stopped the program. A traced one's parent is not told of that.
  [[nodiscard]] virtual bool is_suspended() const = 0;

  /// As `CodeTally::kernels_at_work`.
  [[nodiscard]] virtual std::vector<KernelId> kernels_at_work() const = 0;
  /// The bytes that each kernel's copies have asked for.
  [[nodiscard]] virtual std::map<KernelId, double> requested_so_far() const = 0;

  /// Opens a trace window with empty rings, or closes it. Returns for how long it held the program.
  virtual double set_tracing(bool traces) = 0;

  /// Of the traffic run or the window. One whose process has ended is listed until it has been
  /// read.
  virtual std::vector<CopyRing> rings() = 0;

  /// Leaves the program alone from here on. The kernels have the work that was counted, no times.
  virtual Kernels finish(TimeTally& times, TeamTally& teams,
                         std::vector<std::string>& warnings) = 0;

  /// Forgets the work and the samples so far.
  virtual void restart() = 0;

  // The rest is for after `finish`.

  /// How often the kernel's copies were entered.
  [[nodiscard]] virtual double entries_of(KernelId id) const = 0;
  /// The function of the math library that a marker names, or nothing.
  [[nodiscard]] virtual std::string callee_of(std::uint64_t marker) const = 0;
  [[nodiscard]] virtual PathsByKernel call_paths() const = 0;
  virtual limiters::Clues take_clues() = 0;
  /// As `AddressSamples::describe`, for the kernels of our compilers too.
  virtual void describe_code(Kernels& kernels, const std::set<KernelId>& small_functions) const = 0;

  /// Of the steps in which a program that records its own work has asked to be counted again.
  [[nodiscard]] virtual std::vector<CodeTimeline::Moment> moments() const = 0;

  /// As `CodeTally::extrapolate`.
  virtual void extrapolate(KernelId id, double untraced_share, Kernel& kernel) const = 0;
};

}  // namespace roofline::profile
