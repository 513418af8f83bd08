// Threads that share their CPUs, from scripted checks.
#include "features/profile/cpu_contention.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace roofline::testing {
namespace {

using profile::CpuContention;
using Threads = std::vector<CpuContention::RunningThread>;

CpuContention::RunningThread having(pid_t id, double ran, double waited) {
  return {.id = id, .use = {.seconds = ran, .slices = 1, .waited_seconds = waited}};
}

void check(CpuContention& contention, bool is_shared, int times) {
  for (int i = 0; i < times; ++i) {
    contention.add_check(Threads{{.id = 1}, {.id = 2, .is_on_samplers_cpu = is_shared}});
  }
}

TEST(CpuContention, TheSamplerIsInTheWayFromTheFourthCheckOnAThreadsCpuUntilItHasLeft) {
  CpuContention contention;
  check(contention, true, 3);
  EXPECT_FALSE(contention.is_sampler_in_the_way());
  check(contention, true, 1);
  EXPECT_TRUE(contention.is_sampler_in_the_way());
  check(contention, true, 100);
  check(contention, false, 3);
  EXPECT_TRUE(contention.is_sampler_in_the_way());
  check(contention, false, 1);
  EXPECT_FALSE(contention.is_sampler_in_the_way());
}

TEST(CpuContention, MeetingAThreadNowAndThenIsNotBeingInItsWay) {
  CpuContention contention;
  for (int round = 0; round < 100; ++round) {
    check(contention, true, 1);
    ASSERT_FALSE(contention.is_sampler_in_the_way());
    check(contention, false, 2);
  }
}

TEST(CpuContention, TheShareOfWaitsIsOverAllThreadsSinceTheirFirstCheck) {
  CpuContention contention;
  contention.add_check(Threads{having(1, 10, 50), having(2, 0, 0)});
  contention.add_check(Threads{having(1, 12, 50), having(2, 1, 1), having(3, 5, 70)});
  EXPECT_DOUBLE_EQ(contention.wait_share(), 0.25);
}

TEST(CpuContention, WaitsInAPauseAndTotalsThatStartAgainAreLeftOut) {
  CpuContention contention;
  contention.add_check(Threads{having(1, 0, 0)});
  contention.add_check(Threads{having(1, 2, 1)});
  contention.pause();
  contention.add_check(Threads{having(1, 3, 90)});
  contention.add_check(Threads{having(1, 4, 0)});
  contention.add_check(Threads{having(1, 5, 0)});
  EXPECT_DOUBLE_EQ(contention.wait_share(), 0.25);
}

TEST(CpuContention, OneWaitInABriefRunSaysNothing) {
  CpuContention contention;
  contention.add_check(Threads{having(1, 0, 0)});
  contention.add_check(Threads{having(1, 0.01, 0.01)});
  EXPECT_EQ(contention.wait_share(), 0);
}

}  // namespace
}  // namespace roofline::testing
