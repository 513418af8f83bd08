// Steps and timelines of invented GPU work. A letter stands for a kernel.
#include "roofline/placement/gpu_steps.hpp"

#include <numeric>
#include <random>

#include "roofline/model/lists.hpp"
#include "roofline/placement/breakdown.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

/// Each takes a second, and a second passes between them.
std::vector<WorkSpan> work_of_letters(std::string_view letters) {
  std::vector<WorkSpan> work;
  for (std::size_t i = 0; i < letters.size(); ++i) {
    const double start = 2 * static_cast<double>(i);
    work.push_back({start, start + 1, letters.substr(i, 1)});
  }
  return work;
}

std::string repeated_letters(const std::string& step, int count) {
  return count == 0 ? "" : step + repeated_letters(step, count - 1);
}

std::vector<std::string> repeats_in(const std::string& letters) {
  return mapped(repeating_steps(work_of_letters(letters)),
                [&](const WorkRange& own) { return letters.substr(own.first, own.size()); });
}

TEST(GpuSteps, TheOutermostSequenceThatRepeatsIsAStep) {
  for (const std::string step : {"ab", "hkd", "aabb", "abac", "emnmnmnmnl", "kkkkkkkkkkkkd"}) {
    for (const auto& [before, after] : {std::pair("", ""), {"hhs", "dx"}}) {
      EXPECT_EQ(repeats_in(before + repeated_letters(step, 7) + after), std::vector(7, step));
    }
  }
}

TEST(GpuSteps, StreamsMayChangeTheOrderWithinAStep) {
  EXPECT_THAT(repeats_in("sabesbaesabesbae"), ElementsAre("sabe", "sbae", "sabe", "sbae"));
}

TEST(GpuSteps, PhasesAndSingleLaunchesAreNoSteps) {
  const std::string phases = "ababababcdcdcdcdefefefef";
  for (const std::string letters : {"a", "abcdef", "abab", "haaaaaaaaaaaad", phases.c_str()}) {
    EXPECT_THAT(repeats_in(letters), IsEmpty()) << letters;
  }
  const std::vector<WorkRange> first_phase = {{0, 2}, {2, 4}, {4, 6}, {6, 8}};
  EXPECT_THAT(steps_started_by(first_phase, phases.size()), IsEmpty());
  const std::vector<WorkRange> rare = {{0, 1}, {20, 21}};
  EXPECT_THAT(steps_started_by(rare, phases.size()), IsEmpty());
}

TEST(GpuSteps, TheGapsOfATimelineAreTheTicksInWhichNothingRuns) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<WorkSpan> work;
    std::vector<bool> is_busy;
    for (std::size_t start = 0, left = 1 + (random() % 900); left > 0; --left) {
      const std::size_t end = start + 1 + (random() % 6);
      work.push_back({static_cast<double>(start), static_cast<double>(end), "k"});
      is_busy.resize(std::max(is_busy.size(), end));
      for (std::size_t tick = start; tick < end; ++tick) {
        is_busy[tick] = true;
      }
      start += random() % 9;
    }
    const Timeline timeline =
        timeline_of(work, {}, StepSource::launches, [](std::size_t, double) { return "host"; });
    const TimelineTotals totals = timeline_totals(timeline.bursts);
    const std::vector<double> gaps = gaps_before(work);
    EXPECT_EQ(totals.seconds, is_busy.size());
    EXPECT_EQ(totals.idle_seconds, std::count(is_busy.begin(), is_busy.end(), false));
    EXPECT_EQ(totals.idle_seconds, std::reduce(gaps.begin(), gaps.end()));
    const auto real_gaps = std::ranges::count_if(gaps, [](double own) { return own > 0; });
    EXPECT_EQ(timeline.bursts.size(), std::min<std::size_t>(200, 1 + real_gaps));
    EXPECT_EQ(timeline.source, StepSource::none);
  }
}

}  // namespace
}  // namespace roofline::testing
