// Compares two results: what became slower or faster, and whether the machine or the kernel did.
#pragma once

#include "roofline/placement/result.hpp"

namespace roofline {

/// In the order in which people should hear of them.
enum class Verdict : std::uint8_t {
  slower,
  missing,
  inconclusive,
  slower_machine,
  added,
  faster,
  faster_machine,
  unchanged,
  too_short
};

inline constexpr auto kVerdicts = std::to_array<Named<Verdict>>({
    {Verdict::slower, "slower"},
    {Verdict::missing, "missing"},
    {Verdict::inconclusive, "inconclusive"},
    {Verdict::slower_machine, "slower machine"},
    {Verdict::added, "new"},
    {Verdict::faster, "faster"},
    {Verdict::faster_machine, "faster machine"},
    {Verdict::unchanged, "unchanged"},
    {Verdict::too_short, "too short"},
});

constexpr const auto& table_of(Verdict /*tag*/) {
  return kVerdicts;
}

/// New over old.
struct Ratio {
  double value = 1;
  double low = 1;  ///< What the noise of both leaves open.
  double high = 1;
};

struct Difference {
  std::string label;
  /// "time", "least time", "expected time", "dispatch", "fixed cost", "run", or a "total" over
  /// kernels.
  std::string quantity;
  const Kernel* before = nullptr;  ///< Both are null for a figure of the whole result.
  const Kernel* after = nullptr;
  std::optional<double> old_seconds;
  std::optional<double> new_seconds;
  std::optional<Ratio> ratio;
  /// Of the new kernel's least times on the two machines, or its expected times if none was timed.
  std::optional<double> machine_ratio;
  std::optional<double> work_ratio;
  Verdict verdict = Verdict::too_short;
  bool looks_slower = false;  ///< It is inconclusive, and its times differ by over the tolerance.
  std::string device;         ///< Empty if both results have only one.
};

/// It points into both results.
struct Comparison {
  const Result& before;
  const Result& after;
  double tolerance;
  std::vector<Difference> differences;  ///< By verdict, and then by the time gained or lost.
};

/// A change by at most `tolerance`, such as 0.1, is none.
Comparison compare(const Result& before, const Result& after, double tolerance);

}  // namespace roofline
