// Teams and repeated runs, from invented figures.
#include "features/profile/repeats.hpp"
#include "features/profile/team_tally.hpp"
#include "roofline/placement/view.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

Timing completed(const std::vector<std::vector<double>>& processes, int sampled_threads) {
  profile::TeamTally tally;
  for (const std::vector<double>& threads : processes) {
    tally.add_process({{1, threads}});
  }
  Timing time{.threads = sampled_threads};
  tally.complete(1, time);
  return time;
}

Kernel timed_kernel(double ops, double seconds) {
  return {.work = {.operations = {{{}, ops}}}, .time = {.seconds = seconds, .samples = 100}};
}

TEST(TeamTally, CountsThreadsThatSamplesMissed) {
  EXPECT_EQ(completed({{100, 50, 1}}, 1).threads, 2);
  EXPECT_EQ(completed({{100, 50}}, 1).imbalance, 0.25);
  EXPECT_EQ(completed({{100, 1}}, 1).imbalance, std::nullopt);
}

TEST(TeamTally, ProcessesAreATeamOnlyIfTheyWereSeenTogether) {
  EXPECT_EQ(completed({{100}, {50}}, 1).threads, 1);
  EXPECT_EQ(completed({{100}, {50}}, 2).imbalance, 0.25);
  EXPECT_EQ(completed({{100, 50}, {100, 50}}, 2).imbalance, std::nullopt);
}

TEST(Repeats, TheMedianIsOfTheTimeForEachUnitOfWork) {
  const profile::CountedRun median = profile::median_of(
      {{.kernels = {{1, timed_kernel(100, 1)}}, .seconds = 5},
       {.kernels = {{1, timed_kernel(200, 1)}, {2, timed_kernel(1, 1)}}, .seconds = 9},
       {.kernels = {{1, timed_kernel(500, 4)}}, .seconds = 4}});
  EXPECT_EQ(median.seconds, 5);
  EXPECT_EQ(median.kernels.at(1).time.seconds, 4);
  EXPECT_EQ(total_ops(median.kernels.at(1).work), 500);
  EXPECT_DOUBLE_EQ(median.kernels.at(1).time.spread.value(), 0.005 / 0.008);
  EXPECT_EQ(median.kernels.at(2).time.spread, std::nullopt);
}

TEST(Repeats, RunsInWhichAKernelWasNotCountedStillGiveTheirTimes) {
  std::vector<profile::CountedRun> runs = {{.kernels = {{1, timed_kernel(100, 4)}}}};
  for (const double seconds : {1, 5, 2}) {
    Kernel missed = timed_kernel(0, seconds);
    missed.work.unknown_because = "too brief";
    runs.push_back({.kernels = {{1, missed}}});
  }
  const Kernel kernel = profile::median_of(runs).kernels.at(1);
  EXPECT_EQ(total_ops(kernel.work), 100);
  EXPECT_EQ(kernel.time.seconds, 4);
  EXPECT_EQ(kernel.time.runs, (std::vector<double>{1, 2, 4, 5}));
  EXPECT_EQ(kernel.time.spread, 1);
}

TEST(Groups, HaveTrafficOnlyIfNearlyAllTheirMembersDo) {
  std::vector<Kernel> kernels = {timed_kernel(10, 1), timed_kernel(20, 2)};
  kernels[0].work.bytes = {{Level::l1, {1000, 0}}, {Level::dram, {500, 0}}};
  kernels[1].work.bytes = {{Level::l1, {5, 0}}};
  kernels[1].time.threads = 2;
  const Kernel group = grouped(kernels, Grouping::function).at(0);
  EXPECT_EQ(total_ops(group.work), 30);
  EXPECT_EQ(group.time.seconds, 3);
  EXPECT_EQ(group.time.threads, 2);
  EXPECT_EQ(group.work.bytes.at(Level::dram).read, 500);
  kernels[1].work.bytes[Level::l1].read = 500;
  EXPECT_FALSE(grouped(kernels, Grouping::function).at(0).work.bytes.contains(Level::dram));
}

}  // namespace
}  // namespace roofline::testing
