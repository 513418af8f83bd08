// Times and their errors, from scripted samples.
#include "features/profile/time_tally.hpp"

#include <random>

#include "features/profile/sampling.hpp"
#include "features/runtime/abi.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

constexpr std::uint64_t kA = 1 << 16;
constexpr std::uint64_t kB = 2 << 16;

void repeat(profile::TimeTally& tally, int count, const std::vector<std::uint64_t>& markers) {
  for (int i = 0; i < count; ++i) {
    tally.add_sample(1, markers);
  }
}

TEST(TimeTally, ALongStayIsInDoubtOnlyAtItsEnds) {
  profile::TimeTally tally;
  repeat(tally, 75, {kA});
  repeat(tally, 25, {kA | abi::kInUncountedCall});
  repeat(tally, 3, {kB});
  repeat(tally, 1, {});
  const Timing a = tally.timings().at(kA);
  EXPECT_DOUBLE_EQ(a.seconds, 100);
  EXPECT_DOUBLE_EQ(a.seconds_error, 1);
  EXPECT_DOUBLE_EQ(uncounted_share(a), 0.25);
  EXPECT_FALSE(too_short(a));
  EXPECT_TRUE(too_short(tally.timings().at(kB)));
}

TEST(TimeTally, ThreadsOverlapAndWaitingIsApart) {
  profile::TimeTally tally;
  repeat(tally, 30, {kA, kA, abi::kOutside});
  repeat(tally, 10, {kA, abi::kWaiting});
  repeat(tally, 1, {});
  const Timing a = tally.timings().at(kA);
  EXPECT_DOUBLE_EQ(a.seconds, 40);
  EXPECT_DOUBLE_EQ(a.thread_seconds, 70);
  EXPECT_EQ(a.threads, 2);
  EXPECT_DOUBLE_EQ(tally.waiting_seconds(), 10);
}

TEST(TimeTally, WaitingForATracedKernelShrinksWithThatKernel) {
  profile::TimeTally tally;
  repeat(tally, 40, {kA, abi::kWaiting, abi::kWaiting});
  repeat(tally, 20, {kA, kB, abi::kWaiting});
  repeat(tally, 10, {kB, abi::kWaiting});
  repeat(tally, 5, {abi::kOutside, abi::kWaiting});
  EXPECT_DOUBLE_EQ(tally.waiting_seconds({{kA, 1}, {kB, 1}}), 115);
  EXPECT_DOUBLE_EQ(tally.waiting_seconds({{kA, 0.5}, {kB, 1}}), 115 - (0.5 * (80 + 10)));
}

TEST(TimeTally, KernelsThatThreadsRunAtOnceAddUpToTheRun) {
  std::mt19937 random(3);
  profile::TimeTally tally;
  for (int i = 0; i < 1000; ++i) {
    std::vector<std::uint64_t> markers(4);
    std::ranges::generate(markers, [&] { return random() % 4 == 0 ? kA : kB; });
    repeat(tally, 1, markers);
  }
  repeat(tally, 1, {});
  Timing both = tally.timings().at(kA);
  EXPECT_NEAR(both.seconds, 1000 * (1 - std::pow(0.75, 4)), 45);
  EXPECT_NEAR(exclusive_seconds(both), both.thread_seconds / 4, 1e-6);
  add_time(both, tally.timings().at(kB));
  EXPECT_NEAR(both.seconds, 1000, 1e-6);
}

TEST(TimeTally, KernelsThatFollowEachOtherAddUpWhateverRunsBesideThem) {
  constexpr std::uint64_t kBeside = 3 << 16;
  profile::TimeTally tally;
  repeat(tally, 30, {kA, kBeside});
  repeat(tally, 20, {kB, kBeside});
  repeat(tally, 1, {});
  Timing both = tally.timings().at(kA);
  add_time(both, tally.timings().at(kB));
  EXPECT_DOUBLE_EQ(both.seconds, 50);
  EXPECT_DOUBLE_EQ(exclusive_seconds(both), 25);
}

TEST(TimeTally, ABriefParallelCallDoesNotSetTheTeam) {
  profile::TimeTally tally;
  repeat(tally, 100, {kA});
  repeat(tally, 2, {kA, kA, kA});
  EXPECT_EQ(tally.timings().at(kA).threads, 1);
  repeat(tally, 10, {kA, kA, kA});
  EXPECT_EQ(tally.timings().at(kA).threads, 3);
}

TEST(TimeTally, TheErrorOfAScatteredKernelIsBinomial) {
  std::mt19937 random(7);
  profile::TimeTally tally;
  for (int i = 0; i < 20000; ++i) {
    repeat(tally, 1, {random() % 5 == 0 ? kA : kB});
  }
  const double binomial = std::sqrt(20000 * 0.2 * 0.8);
  EXPECT_NEAR(tally.timings().at(kA).seconds_error, binomial, 0.03 * binomial);
  EXPECT_NEAR(tally.timings().at(kA).seconds, 4000, 3 * binomial);
}

TEST(CountedRun, LeavesOutTheTimeInWhichItWasSuspended) {
  const auto hours_of = [](RunState first) {
    int looks = 0;
    profile::Part part({}, {});
    const profile::CountedRun run =
        profile::watch_counted_run(profile::Mapping(0),
                                   {std::chrono::steady_clock::now() - std::chrono::hours(5),
                                    [&] { return looks++ == 0 ? first : RunState::ended; }},
                                   nullptr, std::nullopt, part);
    return std::round(run.seconds / 3600);
  };
  EXPECT_EQ(hours_of(RunState::running), 5);
  EXPECT_EQ(hours_of(RunState::suspended), 0);
}

}  // namespace
}  // namespace roofline::testing
