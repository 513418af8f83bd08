// Trace windows on scripted runs: when they open, what they find, and the time that they add.
#include <random>

#include "features/profile/code_tally.hpp"
#include "features/profile/traffic.hpp"
#include "features/windows/delay.hpp"
#include "features/windows/estimate.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

using windows::KernelId;
using windows::Reading;
using windows::View;

constexpr KernelId kFirst = 1 << 16;
constexpr KernelId kSecond = 2 << 16;
constexpr double kGap = 1e-3;

struct Played {
  double seconds_in_windows = 0;
  std::map<KernelId, int> warm_windows;
};

/// `kernel_at` takes the seconds of a run alone. Windows slow it four times, and are warm after
/// `warming` seconds.
Played play(double seconds, double warming, const std::function<KernelId(double)>& kernel_at) {
  windows::Schedule schedule;
  windows::Warmth warmth;
  Played played;
  std::optional<double> open_for;
  double progress = 0;
  while (progress < seconds) {
    const KernelId id = kernel_at(progress);
    schedule.add_sample(kGap, {&id, 1});
    if (!open_for && schedule.should_open()) {
      schedule.open();
      open_for = 0;
    } else if (open_for) {
      played.seconds_in_windows += kGap;
      warmth[id] = (*open_for += kGap) >= warming;
      if (schedule.should_close(warmth)) {
        schedule.close(warmth);
        for (const auto& [own, is_warm] : std::exchange(warmth, {})) {
          played.warm_windows[own] += is_warm ? 1 : 0;
        }
        open_for.reset();
      }
    }
    progress += open_for ? kGap / 4 : kGap;
  }
  return played;
}

TEST(WindowSchedule, ABriefRunHasNone) {
  EXPECT_EQ(play(0.02, 0, [](double /*time*/) { return kFirst; }).seconds_in_windows, 0);
}

TEST(WindowSchedule, EachPhaseGetsOne) {
  const Played played =
      play(3, 0.01, [](double time) { return kFirst * (1 + static_cast<int>(time / 0.25)); });
  EXPECT_THAT(played.warm_windows, ::testing::SizeIs(12));
  EXPECT_THAT(played.warm_windows,
              ::testing::Each(::testing::Pair(::testing::_, ::testing::Ge(1))));
}

TEST(WindowSchedule, OneThatWasTooShortIsFollowedByALongerOne) {
  Played played = play(3, 0.2, [](double /*time*/) { return kFirst; });
  EXPECT_THAT(played.warm_windows[kFirst], ::testing::AllOf(::testing::Ge(1), ::testing::Le(3)));
}

TEST(WindowSchedule, WindowsKeepToTheirBudgetWhateverTheKernelsDo) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::minstd_rand random(seed);
    const double turn = std::pow(10, std::uniform_real_distribution(-3.5, 0.0)(random));
    const double warming = std::pow(10, std::uniform_real_distribution(-3.0, 0.5)(random));
    const int kernels = 1 + static_cast<int>(random() % 30);
    const Played played = play(4, warming, [&](double time) {
      return kFirst * (1 + (static_cast<int>(time / turn) % kernels));
    });
    EXPECT_THAT(played.seconds_in_windows,
                ::testing::AllOf(::testing::Gt(0.02), ::testing::Lt(0.3 + (0.32 * 4))))
        << "seed " << seed;
  }
}

/// A kernel that asks for 10 MB between readings, and walks over `footprint` bytes again and again,
/// with an LRU cache of `capacity`. Its counters have `scale` times what the trace has.
std::vector<Reading> walk(int steps, double footprint, double capacity, double scale = 1) {
  std::vector<Reading> readings;
  for (int step = 1; step <= steps; ++step) {
    const double traced = step * 1e7;
    Reading& reading = readings.emplace_back(Reading{traced, scale * traced});
    reading.traffic.bytes[Level::dram].read =
        footprint > capacity ? traced : std::min(traced, footprint);
    reading.traffic.cold_bytes[Level::dram] = std::min({traced, footprint, capacity});
    reading.traffic.error[Level::dram] = 0;
    reading.traffic.footprint = std::min(traced, footprint);
  }
  return readings;
}

Kernel with_traffic(const std::vector<View>& views, double calls = 1) {
  Kernel kernel{.calls = calls};
  kernel.work.bytes[Level::l1].read = 1e10;
  windows::add_traffic(views, kernel);
  return kernel;
}

TEST(WindowEstimate, ColdMissesAreLeftOut) {
  const Kernel fits = with_traffic({windows::view_of(walk(10, 2e7, 3e7), 0)}, 500);
  EXPECT_EQ(fits.work.bytes.at(Level::dram).total(), 0);
  EXPECT_EQ(fits.work.footprint, 2e7);
  const Kernel streams = with_traffic({windows::view_of(walk(10, 1e9, 3e7), 0)}, 10);
  EXPECT_DOUBLE_EQ(streams.work.bytes.at(Level::dram).total(), 1e10);
  EXPECT_DOUBLE_EQ(streams.work.footprint.value(), 1e9);
  EXPECT_EQ(streams.work.traffic_origin, Origin::estimated);
}

TEST(WindowEstimate, AWindowThatEndsWithColdCachesSaysNothing) {
  const View view = windows::view_of(walk(3, 1e9, 3e7), 0);
  EXPECT_FALSE(view.is_warm);
  EXPECT_FALSE(with_traffic({view}).work.bytes.contains(Level::dram));
}

TEST(WindowEstimate, TrafficIsForEachCountedByte) {
  const View view = windows::view_of(walk(10, 1e9, 3e7, 0.5), 0);
  EXPECT_DOUBLE_EQ(view.requested, 5e7);
  EXPECT_DOUBLE_EQ(with_traffic({view}).work.bytes.at(Level::dram).total(), 2e10);
  EXPECT_FALSE(windows::view_of(walk(10, 1e9, 3e7, 5), 0).is_usable);
}

TEST(WindowEstimate, CountersThatWaitForTheEndOfALoopDoNotScaleIt) {
  std::vector<Reading> readings = walk(10, 1e9, 3e7);
  for (Reading& reading : readings) {
    // The loop is left after 40 MB, and entered again.
    reading.counted_bytes = (reading.traced_bytes >= 4e7 ? 4e7 : 0) + (reading.traced_bytes / 1e6);
  }
  EXPECT_NEAR(windows::view_of(readings, 0).requested, 1e8, 1e3);
}

TEST(WindowEstimate, WindowsThatDisagreeShowItInTheError) {
  const Workload work = with_traffic({windows::view_of(walk(10, 2e7, 3e7), 0),
                                      windows::view_of(walk(10, 1e9, 3e7), 9.9e9)})
                            .work;
  EXPECT_DOUBLE_EQ(work.bytes.at(Level::dram).total(), 5e9);
  EXPECT_NEAR(work.traffic_error.at(Level::dram), 5e9, 1e8);
  EXPECT_EQ(work.footprint, std::nullopt);
}

/// It saw `pages` pages from `first` on, of a footprint that did not grow.
View view_of_pages(std::uint64_t first, std::uint64_t pages, double footprint) {
  View view{.requested = 1e8, .is_warm = true, .footprint = footprint};
  view.pages.add(first * 4096, pages * 4096);
  return view;
}

TEST(WindowEstimate, AFootprintGrowsOverAllCallsOnlyIfItsWriteBacksConfirmIt) {
  const auto footprint = [](double written_share) {
    View view = view_of_pages(0, 200, 1e6);
    view.footprint_growth = 1e-3;
    view.bytes[Level::l2] = {1, written_share};
    view.error[Level::l2] = 0;
    return with_traffic({view}, 1000).work.footprint;
  };
  EXPECT_DOUBLE_EQ(footprint(0.5e-3).value(), 1e6 + (1e-3 * (1e10 - 1e8)));
  EXPECT_EQ(footprint(0), 1e6);
  EXPECT_EQ(footprint(0.1), 1e6);
}

TEST(WindowEstimate, NeighboursShareThePagesThatBothTouch) {
  const auto shared = [](const View& second) {
    profile::CountedRun run;
    for (const KernelId id : {kFirst, kSecond}) {
      run.kernels[id] = {.name = "f", .line = id == kFirst ? 3 : 4, .calls = 100};
      run.kernels[id].work.bytes[Level::l1].read = 1e10;
    }
    run.views = {{kFirst, {view_of_pages(0, 200, 200 * 4096)}}, {kSecond, {second}}};
    profile::carry_over_views(FakeTarget().device(), run);
    EXPECT_EQ(run.kernels[kSecond].shared_with_next, std::nullopt);
    return run.kernels[kFirst].shared_with_next;
  };
  EXPECT_EQ(shared(view_of_pages(200, 200, 200 * 4096)), 0);
  EXPECT_EQ(shared(view_of_pages(150, 200, 200 * 4096)), 50 * 4096);
  // The window saw half of the second one's footprint.
  EXPECT_EQ(shared(view_of_pages(150, 100, 200 * 4096)), 100 * 4096);
  EXPECT_EQ(shared(View{}), std::nullopt);
}

TEST(WindowDelay, WorkInWindowsTakesTheTimeThatItWouldOutside) {
  // Two threads do a tenth of the work in a window of 0.4 s, and the rest in 0.9 s.
  constexpr std::uint64_t kRegion = 7 << 16;
  windows::Delay delay;
  for (int sample = 0; sample < 400; ++sample) {
    delay.add_sample(kGap, std::array{kFirst, kFirst}, std::array{kRegion});
  }
  delay.add_sample(0.5, std::array{kSecond}, {});
  delay.add_hold(0.01, std::array{kRegion});
  delay.end_window({{kFirst, 1e9}});
  Kernel traced{.time = {.seconds = 1.3, .thread_seconds = 2.6, .samples = 1300}};
  traced.work.bytes[Level::l1].read = 1e10;
  Kernel untraced = traced;
  EXPECT_NEAR(delay.correct(kFirst, traced), 1 / 1.3, 1e-9);
  EXPECT_NEAR(traced.time.seconds, 1, 1e-9);
  EXPECT_NEAR(traced.time.thread_seconds, 2, 1e-9);
  EXPECT_EQ(traced.time.samples, 900);
  EXPECT_EQ(delay.correct(kSecond, untraced), 1);
  EXPECT_EQ(untraced.time.seconds, 1.3);
  EXPECT_NEAR(delay.of_program(), 0.31, 1e-9);
  EXPECT_NEAR(delay.of_region(kRegion), 0.31, 1e-9);
}

TEST(WindowDelay, AKernelThatRanOnlyInAWindowKeepsItsRowButHasNoRate) {
  for (const auto& [traced_bytes, samples] : {std::pair(1e9, 100), std::pair(0.85e9, 102)}) {
    windows::Delay delay;
    for (int sample = 0; sample < 100; ++sample) {
      delay.add_sample(kGap, std::array{kFirst}, {});
    }
    delay.end_window({{kFirst, traced_bytes}});
    const double seconds = samples * kGap;
    Kernel kernel{.time = {.seconds = seconds, .thread_seconds = seconds, .samples = samples}};
    kernel.work.bytes[Level::l1].read = 1e9;
    delay.correct(kFirst, kernel);
    EXPECT_TRUE(too_short(kernel.time));
    profile::CodeTally().extrapolate(kFirst, 1, 1, kernel);
    EXPECT_EQ(kernel.time.samples, kLeastTimeSamples - 1) << traced_bytes;
  }
}

}  // namespace
}  // namespace roofline::testing
