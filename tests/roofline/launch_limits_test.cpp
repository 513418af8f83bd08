// The limiters of a GPU's launch on invented kernels, with their advice and their reports.
#include "roofline/placement/launch_limits.hpp"

#include "backend/configs.hpp"
#include "roofline/advice/advice.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/reports/limiter_text.hpp"
#include "roofline/reports/sections.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

/// Its declared work takes 1 ms at the H100's fp32 roof.
Kernel launch_of(std::int64_t blocks, std::int64_t threads = 256, std::int64_t shared_bytes = 0) {
  Kernel kernel{.name = "k",
                .launch = LaunchFacts{{{blocks, 1, 1}, {threads, 1, 1}, shared_bytes}}};
  kernel.work.declared_ops[DType::fp32] = 66.9e9;
  kernel.work.declared_bytes[Level::dram] = 1;
  return kernel;
}

Result on_h100(Kernel kernel, double seconds = 0) {
  kernel.time = {.seconds = seconds, .is_clocked = seconds > 0};
  Result result{.roofs = Roofs::saved, .machine = load_machine(Sandbox().context, "h100-sxm")};
  result.program.was_timed = seconds > 0;
  result.kernels.push_back({kernel, place(kernel, result.machine, result.roofs)});
  return result;
}

void expect_held_by(const Result& result, Cause cause, double seconds) {
  const CauseTime first = result.kernels[0].placement.expected.at(0);
  EXPECT_EQ(name(first.cause), name(cause));
  EXPECT_NEAR(first.seconds / seconds, 1, 1e-9);
}

void expect_advice(const Result& result, Change change, double gain, const char* evidence) {
  const std::vector<AdviceStep> steps = advise(result).at(0);
  const auto step = std::ranges::find(steps, change, &AdviceStep::change);
  ASSERT_NE(step, steps.end());
  EXPECT_NEAR(step->expected_gain.value_or(0), gain, 1e-6);
  EXPECT_THAT(step->evidence, HasSubstr(evidence));
}

TEST(LaunchLimits, OccupancyIsThatOfTheScarcestResource) {
  const auto blocks_of = [](const char* architecture, int threads, int registers, int shared) {
    const Occupancy found = occupancy_of({{{1, 1, 1}, {threads, 1, 1}, shared}, 0, registers},
                                         {.architecture = architecture});
    return std::pair(found.blocks, found.scarcity);
  };
  EXPECT_THAT(blocks_of("sm_90", 256, 32, 0), Pair(8, Scarcity::warps));
  EXPECT_THAT(blocks_of("sm_90", 256, 33, 0), Pair(6, Scarcity::registers));
  EXPECT_THAT(blocks_of("sm_90", 32, 16, 0), Pair(32, Scarcity::blocks));
  EXPECT_THAT(blocks_of("sm_90", 128, 32, 113 << 10), Pair(2, Scarcity::shared));
  EXPECT_THAT(blocks_of("sm_90", 128, 32, (113 << 10) + 1), Pair(1, Scarcity::shared));
  EXPECT_THAT(blocks_of("sm_89", 1024, 32, 0), Pair(1, Scarcity::warps));
  EXPECT_THAT(blocks_of("sm_80", 128, 32, 54 << 10), Pair(2, Scarcity::shared));
}

TEST(LaunchLimits, TheHostsRowsAndStepsLeaveRoomForThoseOfAShortGpuRun) {
  std::vector<Kernel> on_host(8, kernel_of({{{DType::fp64, Op::add, 0}, 9e9}}, {}, 1));
  std::ranges::for_each(on_host, [](Kernel& own) { own.file = "main.c"; });
  on_host.push_back(kernel_of({}, {{Level::l1, {1e9, 0}}}, 0.3));
  on_host.back().file.clear();
  Result result = on_h100(launch_of(33), 4e-3);
  result.other_devices.push_back(result_of(on_host));
  const Listing listing = listing_of(result);
  EXPECT_EQ(listing.at(1).rows.size(), 5);
  const std::vector<RankedStep> steps = ranked_steps(listing);
  EXPECT_EQ(std::ranges::count_if(steps, [](const auto& own) { return own.marks != "A"; }), 2);
  EXPECT_EQ(steps.at(2).marks, "A");

  on_host.erase(on_host.begin(), on_host.begin() + 7);
  on_host.front().time.seconds = 7;
  result.other_devices = {result_of(on_host)};
  EXPECT_EQ(listing_of(result).at(1).rows.size(), 1);
  EXPECT_EQ(listing_of(result.other_devices[0]).at(0).rows.size(), 2);
}

TEST(LaunchLimits, TheBusiestMultiprocessorSetsTheTime) {
  expect_held_by(on_h100(launch_of(132)), Cause::compute, 1e-3);
  expect_held_by(on_h100(launch_of(33)), Cause::waves, 4e-3);
  expect_held_by(on_h100(launch_of(165)), Cause::waves, 1.6e-3);
  expect_held_by(on_h100(launch_of(1321)), Cause::compute, 1e-3);
  expect_advice(on_h100(launch_of(33)), Change::fill_waves, 4, "33 blocks for 132");
  expect_advice(on_h100(launch_of(165), 1.6e-3), Change::fill_waves, 1.6, "at most 132 blocks");
}

TEST(LaunchLimits, TheKernelsOwnTimeChangesOnlyTheShare) {
  for (const double seconds : {4e-3, 5e-3}) {
    const CauseTime found = limiter(on_h100(launch_of(33), seconds).kernels[0].placement).value();
    EXPECT_EQ(found.cause, Cause::waves);
    EXPECT_NEAR(found.share, 4e-3 / seconds, 1e-9);
  }
  EXPECT_EQ(limiter(on_h100(launch_of(33), 1e-3).kernels[0].placement)->cause, Cause::compute);
}

TEST(LaunchLimits, OneWarpUsesOneOfFourSchedulers) {
  const Result result = on_h100(launch_of(1320, 32, 200'000));
  expect_held_by(result, Cause::occupancy, 4e-3);
  expect_advice(result, Change::raise_occupancy, 4,
                "1 of its 64 warps, and they wait; 200 kB of shared");
}

TEST(LaunchLimits, EachWaveOfEachCallWaitsForItsLoads) {
  Kernel kernel = launch_of(1320);
  kernel.launch->registers = 200;
  kernel.calls = 3;
  kernel.work = {.bytes = {{Level::l1, {1e6}}, {Level::dram, {1e6}}},
                 .interpreted = Interpreted{.load_rounds = 5}};
  expect_held_by(on_h100(kernel), Cause::occupancy, 3 * 10 * (250e-9 + (5 * 350e-9)));
  expect_advice(on_h100(kernel), Change::raise_occupancy, 8, "200 registers");
}

TEST(LaunchLimits, BankConflictsAreReportedAndSavedWithoutATime) {
  Kernel kernel = launch_of(1320);
  kernel.work = {.bytes = {{Level::shared, {33.45e9}}, {Level::dram, {}}},
                 .interpreted = Interpreted{.bank_ways = 8, .bank_load = 8}};
  const Result result = on_h100(kernel);
  expect_held_by(result, Cause::banks, 8e-3);
  expect_advice(result, Change::avoid_conflicts, 8, "8.0x the wavefronts");
  EXPECT_EQ(limiter_sentence(kernel, result.kernels[0].placement),
            "expected to take 8.00 ms or more, limited by bank conflicts in shared memory");
  const Json saved = Json::parse(write_result(result));
  EXPECT_EQ(saved["kernels"][0]["expected"]["cause"], "banks");
  EXPECT_TRUE(saved["kernels"][0]["limiter"].is_null());
  EXPECT_EQ(result_from_json(saved).kernels[0].kernel.work.interpreted->bank_load, 8);
}

}  // namespace
}  // namespace roofline::testing
