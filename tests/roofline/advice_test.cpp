// Each rule of advice on an invented kernel, against the closed form of its gain.
#include "roofline/advice/advice.hpp"

#include <random>

#include "roofline/reports/terminal/terminal_report.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

using enum DType;
using enum Level;

constexpr OpKind kScalarAdd{fp64, Op::add};

std::vector<AdviceStep> steps_of(const Kernel& kernel,
                                 const Machine& machine = FakeTarget().machine()) {
  return advise(result_of({kernel}, machine)).front();
}

void expect_first(const std::vector<AdviceStep>& steps, Change change, std::optional<double> gain,
                  const std::string& evidence) {
  ASSERT_THAT(steps, Not(IsEmpty()));
  EXPECT_EQ(name(steps[0].change), name(change));
  EXPECT_NEAR(steps[0].gain.value_or(0), gain.value_or(0), 1e-9);
  EXPECT_THAT(steps[0].evidence, HasSubstr(evidence));
}

Machine with_roof(const ComputeCeiling& roof) {
  Machine machine = FakeTarget().machine();
  machine.compute.push_back(roof);
  return machine;
}

Machine h100() {
  return load_machine(Sandbox().context, "h100-sxm");
}

Kernel skipping(bool interchange_helps) {
  Kernel kernel =
      kernel_of({{{fp32, Op::add}, 1e9}}, {{l1, {4e9}}, {l2, {64e9}}, {dram, {64e9}}}, 4);
  kernel.work.footprint = 4e9;
  kernel.interchange_helps = interchange_helps;
  return kernel;
}

TEST(Advice, ScalarCodeGainsItsLanesAndQuotesTheCompiler) {
  Kernel kernel = kernel_of({{kScalarAdd, 10e9}}, {}, 1.2);
  kernel.remarks = {"cannot identify array bounds"};
  expect_first(steps_of(kernel), Change::vectorise, 4,
               "scalar fp64: 256-bit vectors lift the ceiling 4.0x; the compiler says: cannot");
  EXPECT_DOUBLE_EQ(steps_of(kernel)[0].saved_seconds, 0.9);
}

TEST(Advice, WiderVectorsGainOnlyWhatTheirDividerDoes) {
  const auto widens = [](double wide_rate) {
    Machine machine = with_roof({.width_bits = 512, .ops_per_second = 80e9});
    machine.compute.push_back({.op = Sequence::div, .width_bits = 256, .ops_per_second = 1e9});
    machine.compute.push_back(
        {.op = Sequence::div, .width_bits = 512, .ops_per_second = wide_rate});
    std::vector<AdviceStep> steps =
        steps_of(kernel_of({{{fp64, Op::div, 256}, 1e9}}, {}, 1), machine);
    std::erase_if(steps, [](const AdviceStep& step) { return step.change != Change::widen; });
    return steps;
  };
  EXPECT_THAT(widens(1e9), IsEmpty());
  expect_first(widens(1.5e9), Change::widen, 1.5, "lift the ceiling 1.5x");
}

TEST(Advice, AGainEndsAtTheNextRoof) {
  expect_first(steps_of(kernel_of({{kScalarAdd, 10e9}}, {{l1, {8e9}}, {dram, {8e9}}}, 1.2)),
               Change::vectorise, 1.2 / 0.4, "scalar");
}

TEST(Advice, AChainIsBrokenBeforeItIsVectorisedAndGainsOnlyItsOwnInstructionsRate) {
  const Machine machine = with_roof(
      {.dtype = fp64, .unit = Unit::scalar, .op = Sequence::add_chain, .ops_per_second = 1e9});
  Kernel kernel = kernel_of({{kScalarAdd, 1e9}}, {{l1, {8e9}}}, 1);
  kernel.work.chained_steps[kScalarAdd] = 1e9;
  expect_first(steps_of(kernel, machine), Change::break_chain, 10, "it runs at the add latency");
  EXPECT_EQ(steps_of(kernel, machine).size(), 1);
  kernel.work.chained_steps[kScalarAdd] = 0.2e9;
  EXPECT_NE(steps_of(kernel, machine)[0].change, Change::break_chain);
}

TEST(Advice, BlockingCouldBringTheTrafficDownToTheFootprintOfEachCall) {
  Kernel kernel = kernel_of({{kFma32, 1e9}}, {{l1, {18e9}}, {dram, {18e9}}}, 1);
  kernel.work.footprint = 2e9;
  expect_first(steps_of(kernel), Change::block, 10, "it moves 9x its footprint from DRAM");
  kernel.calls = 9;
  expect_first(steps_of(kernel), Change::stop, {}, "at the roof: it is at 90% of the DRAM roof");
}

TEST(Advice, UnusedPartsOfLinesAreNoGainOfBlocking) {
  Kernel kernel = skipping(false);
  kernel.interchange_helps.reset();
  kernel.work.footprint = 1e9;
  const std::vector<AdviceStep> steps = steps_of(kernel);
  expect_first(steps, Change::coalesce, 16, "it uses 6% of the lines");
  expect_first({steps.at(1)}, Change::block, 4 / 0.8, "it moves 4x its footprint");
}

TEST(Advice, RoofsOfALargerTeamMakeNoReuseOfCalls) {
  Kernel kernel = kernel_of({{kFma32, 1e9}}, {{l1, {36e9}}, {dram, {36e9}}}, 1);
  kernel.work.footprint = 18e9;
  kernel.calls = 2;
  Result result = result_of({kernel});
  result.kernels[0].placement.threads = 24;
  EXPECT_NE(advise(result)[0].at(0).change, Change::block);
}

TEST(Advice, ALoopThatSkipsIsInterchangedOrElseTiled) {
  expect_first(steps_of(skipping(true)), Change::interchange, 20, "uses 6% of the lines");
  expect_first(steps_of(skipping(false)), Change::block, 20, "but tiles would not");
}

TEST(Advice, NarrowingHalvesTheBytesAndMayFitACache) {
  Kernel kernel = kernel_of({{kFma64, 1e9}}, {{l1, {18e9}}, {l3, {18e9}}, {dram, {18e9}}}, 1);
  expect_first(steps_of(kernel), Change::narrow, 2, "fp32 would halve the bytes,");
  kernel.work.footprint = 1.5 * (1 << 20);
  kernel.calls = 1e4;
  // It changes results, so it comes after a step that saves less.
  const std::vector<AdviceStep> steps = steps_of(kernel);
  ASSERT_EQ(steps.size(), 2);
  EXPECT_LT(steps[0].expected_gain, steps[1].expected_gain);
  expect_first({steps[1]}, Change::narrow, 1 / 0.18, "and may fit them in L3");
}

TEST(Advice, UnevenThreadsAreBalancedUnlessTheirCodeMayBeTheWaitItself) {
  Kernel kernel = kernel_of({{kFma32, 1e9}}, {}, 1);
  kernel.time.imbalance = 0.75;
  expect_first(steps_of(kernel), Change::balance, 4, "mean thread does 75% less");
  kernel.work = {};
  kernel.work.unknown_because = "it waits in a loop";
  for (const AdviceStep& step : steps_of(kernel)) {
    EXPECT_NE(name(step.change), name(Change::balance));
  }
}

TEST(Advice, NeighboursThatShareAnArrayAreFused) {
  Kernel first = kernel_of({{kFma32, 1e9}}, {{l1, {8e9, 4e9}}, {dram, {12e9, 4e9}}}, 1);
  Kernel second = kernel_of({{kFma32, 1e9}}, {{l1, {4e9, 4e9}}, {dram, {8e9, 4e9}}}, 0.75);
  first.source = {"for (i = 0; i < n; ++i) t[i] = x[i] * y[i];"};
  second.source = {"for (i = 0; i < n; ++i) z[i] = t[i] * t[i];"};
  first.shared_with_next = 4e9;
  first.line = 3;
  second.line = 4;
  expect_first(advise(result_of({first, second}))[0], Change::fuse, 28.0 / 12,
               "at line 4, each stream the same 4.00 GB through DRAM");
  // 20 of 28 GB are left of the 1.4 s in DRAM, and half of the other 0.35 s shrinks alike.
  EXPECT_NEAR(advise(result_of({first, second}))[0][0].expected_gain.value(),
              1.75 / (1 + (0.35 * (1 + (20.0 / 28)) / 2)), 1e-9);
  for (const std::optional<double> shared : {std::optional<double>(), {0}, {1e8}}) {
    first.shared_with_next = shared;
    EXPECT_EQ(advise(result_of({first, second}))[0][0].change, Change::stop);
  }
}

TEST(Advice, StopIsNeverSaidWhileAFasterUnitCouldDoTheWork) {
  Kernel kernel = kernel_of({{kFma32, 76e9}}, {{l1, {1e9}}}, 1);
  kernel.work.footprint = 1e6;
  expect_first(steps_of(kernel), Change::stop, {}, "95% of the compute roof");
  const Machine machine = with_roof(
      {.dtype = tf32, .unit = Unit::matrix, .op = Sequence::matrix, .ops_per_second = 560e9});
  expect_first(steps_of(kernel, machine), Change::use_matrix_unit, 7, "with less precision");

  Kernel declared{.time = {.seconds = 1, .is_clocked = true}};
  declared.work.origin = Origin::declared;
  declared.work.declared_ops[fp16] = 130e12;
  declared.work.declared_bytes[dram] = 1;
  declared.work.declared_unit = Unit::vector;
  EXPECT_THAT(describe(steps_of(declared, h100()).at(0)), HasSubstr("lift the roof 7.4x"));
  declared.work.declared_unit.reset();
  declared.work.declared_ops = {{fp32, 62e12}};
  EXPECT_THAT(describe(steps_of(declared, h100()).at(0)),
              HasSubstr("a product, tf32 tensor cores"));
  declared.work.declared_ops = {{fp64, 62e12}};
  expect_first(steps_of(declared, h100()), Change::stop, {}, "compute");
}

TEST(Advice, OnAGpuItNamesTensorCoresSectorsAndLaunches) {
  Kernel product = kernel_of({{{fp16, Op::fma, 32}, 120e12}}, {{l1, {1e9}}, {dram, {1e9}}}, 1);
  product.work.product_ops[fp16] = 120e12;
  EXPECT_THAT(describe(steps_of(product, h100()).at(0)),
              HasSubstr("a product on CUDA cores: fp16 tensor cores lift the roof 7.4x"));

  Kernel strided = kernel_of({}, {{l1, {4e9}}, {dram, {4e9}}}, 1);
  strided.work.interpreted = {.sectors = 1e9};
  expect_first(steps_of(strided, h100()), Change::coalesce, 8, "12% of each sector is used");
  strided.time = {};
  Result projection = result_of({strided}, h100());
  projection.program.was_timed = false;
  EXPECT_DOUBLE_EQ(advise(projection)[0].at(0).saved_seconds, 7 * 4e9 / 3.35e12);
  EXPECT_EQ(headline(advise(projection)[0].at(0)),
            "coalesce the accesses, to cut its estimated time by up to 8.0x");

  Kernel tiny = kernel_of({}, {{l1, {335e6}}, {dram, {335e6}}}, 4e-3);
  tiny.calls = 1000;
  tiny.fixed_seconds = 3e-3;
  expect_first(steps_of(tiny, h100()), Change::batch_calls, 40, "dominated by launches");
}

TEST(Advice, ItSaysWhenNoRoofExplainsAKernelAndGuessesNothingFromUnknowns) {
  Kernel kernel = kernel_of({{kFma32, 1e9}}, {{l1, {10e9}}}, 1);
  expect_first(steps_of(kernel), Change::investigate, {}, "no roof explains it");
  std::erase_if(kernel.work.bytes, [](const auto& entry) { return entry.first != l1; });
  expect_first(steps_of(kernel), Change::count_more, {}, "no traffic beyond L1");
  kernel.time.samples = 2;
  EXPECT_THAT(steps_of(kernel), IsEmpty());
}

TEST(Advice, IsRankedByTheTimeThatTheProgramCouldSave) {
  const Kernel longer = kernel_of({{kFma64, 1e9}}, {{l1, {1e9}}, {dram, {100e9}}}, 6);
  const std::string text = report_result(result_of({longer, skipping(true)}), {.columns = 400});
  const std::size_t first = text.find("B: interchange the loops, for about 16x (at most 20x)");
  EXPECT_LT(first, text.find("A: narrow the dtype, for about 1.7x (at most 2.0x)"));
  EXPECT_THAT(text, HasSubstr("A: narrow the dtype, for about 1.7x (at most 2.0x)"));
  EXPECT_THAT(text.substr(first), HasSubstr("Saves about 2.47 s, 25% of the run"));
}

TEST(Advice, NoStepSavesAllOfTheTimeNorLosesAny) {
  std::mt19937 random(8);
  const auto any = [&] { return std::pow(10, std::uniform_real_distribution(6.0, 11.0)(random)); };
  int steps = 0;
  for (int round = 0; round < 500; ++round) {
    const std::array kinds = {kScalarAdd, kFma64, kFma32, OpKind{fp32, Op::div}};
    Kernel kernel = kernel_of({{kinds.at(round % 4), any()}},
                              {{l1, {any(), any()}}, {l2, {any()}}, {dram, {any()}}}, any() / 1e10);
    kernel.work.footprint = any();
    kernel.interchange_helps = round % 3 == 0 ? std::optional(round % 2 == 0) : std::nullopt;
    if (round % 5 == 0) {
      for (const Cause cause : {Cause::issue, Cause::chain, Cause::divider, Cause::access,
                                Cause::faults, Cause::branches}) {
        kernel.causes.seconds[cause] = any() / 1e10;
      }
      kernel.causes.in_order_seconds = any() / 1e10;
      kernel.causes.huge_page_seconds = any() / 1e10;
      kernel.calls = any() / 1e6;
    }
    for (const AdviceStep& step : steps_of(kernel)) {
      if (step.gain) {
        ++steps;
        EXPECT_GT(step.expected_gain, 1);
        EXPECT_GE(step.gain, step.expected_gain);
        EXPECT_NEAR(kernel.time.seconds / (kernel.time.seconds - step.saved_seconds) / *step.gain,
                    1, 1e-6);
      }
    }
  }
  // It shows that the rounds reach the rules, which offer a kernel at most a few steps.
  EXPECT_THAT(steps, ::testing::AllOf(::testing::Gt(100), ::testing::Lt(1000)));
}

}  // namespace
}  // namespace roofline::testing
