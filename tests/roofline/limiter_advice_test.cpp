// The advice on invented kernels with causes: what each step is expected to gain, and when the
// limiter withholds it.
#include "roofline/advice/advice.hpp"

#include "roofline/model/lists.hpp"
#include "roofline/placement/selection.hpp"
#include "roofline/placement/view.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

using ::testing::StartsWith;
using CauseSeconds = std::map<Cause, double>;

/// It takes 1 s. Its arithmetic alone would take 0.1 s, and its loads 0.04 s.
Kernel scalar_loop(CauseSeconds causes, double dram_bytes = 0) {
  Kernel kernel = kernel_of({{{DType::fp64, Op::add}, 1e9}},
                            {{Level::l1, {8e9}}, {Level::dram, {dram_bytes}}}, 1);
  kernel.causes.seconds = std::move(causes);
  if (dram_bytes > 0) {
    kernel.causes.pattern = MissPattern::sequential;
  }
  return kernel;
}

std::vector<AdviceStep> advice_on(const Kernel& kernel,
                                  const Machine& machine = FakeTarget().machine()) {
  return advise(result_of({kernel}, machine)).front();
}

std::vector<std::string_view> changes_in(const std::vector<AdviceStep>& steps) {
  return mapped(steps, [](const AdviceStep& step) { return name(step.change); });
}

std::vector<std::string_view> changes_for(const Kernel& kernel) {
  return changes_in(advice_on(kernel));
}

void expect_step(const std::vector<AdviceStep>& steps, Change change, double expected, double most,
                 const std::string& evidence) {
  const auto step = std::ranges::find(steps, change, &AdviceStep::change);
  ASSERT_NE(step, steps.end()) << name(change);
  EXPECT_NEAR(step->expected_gain.value_or(0), expected, 1e-9) << name(change);
  EXPECT_NEAR(step->gain.value_or(0), most, 1e-9) << name(change);
  EXPECT_THAT(step->evidence, HasSubstr(evidence));
}

TEST(LimiterAdvice, ABrokenChainGainsUpToTheNextLimiter) {
  Kernel kernel = scalar_loop({{Cause::chain, 1}, {Cause::issue, 0.25}});
  kernel.causes.chain_step = Op::compare;
  EXPECT_THAT(changes_for(kernel), ElementsAre("break_chain"));
  expect_step(advice_on(kernel), Change::break_chain, 4, 10, "keep 8 partial results");
  EXPECT_THAT(describe(advice_on(kernel)[0]), HasSubstr(", for about 4.0x (at most 10x): one"));
  kernel.causes.chain_is_through_memory = true;
  expect_step(advice_on(kernel), Change::break_chain, 2, 10, "goes through memory");
}

TEST(LimiterAdvice, HalfOfTheUnexplainedTimeStays) {
  Kernel kernel = scalar_loop({{Cause::chain, 0.8}, {Cause::issue, 0.2}});
  kernel.causes.chain_step = Op::add;
  expect_step(advice_on(kernel), Change::break_chain, 1 / (0.2 + 0.1 + (0.1 / 4)), 10, "add");
}

TEST(LimiterAdvice, NoStepInTheCoreHelpsAKernelThatWaitsForMemory) {
  for (const Cause cause : {Cause::chain, Cause::divider, Cause::issue, Cause::math}) {
    Kernel kernel = scalar_loop({{cause, 0.8}, {Cause::dram, 0.95}}, 11e9);
    kernel.causes.seconds.try_emplace(Cause::issue, 0.2);
    kernel.causes.chain_step = Op::add;
    kernel.work.operations[{DType::fp64, Op::div}] = 1e8;
    kernel.work.math_calls["pow"] = 1e7;
    EXPECT_THAT(changes_for(kernel), Each(::testing::AnyOf("narrow", "stop"))) << name(cause);
  }
}

TEST(LimiterAdvice, WithoutItsOwnProbeAChainCountsOnlyIfItIsLongAndMemoryIsNear) {
  Machine machine = FakeTarget().machine();
  machine.compute.push_back(
      {.unit = Unit::scalar, .op = Sequence::add_chain, .ops_per_second = 1e9});
  const auto breaks = [&](double dram_bytes, double trips, bool is_machine_code = true) {
    Kernel kernel = scalar_loop({}, dram_bytes);
    kernel.causes = {};
    kernel.trips = trips;
    kernel.work.counted_share = is_machine_code ? std::optional(1.0) : std::nullopt;
    kernel.work.chained_steps[{DType::fp64, Op::add}] = 1e9;
    return advice_on(kernel, machine).at(0).change == Change::break_chain;
  };
  EXPECT_TRUE(breaks(0, 1000));
  EXPECT_FALSE(breaks(0, 16));
  EXPECT_TRUE(breaks(0, 16, /*is_machine_code=*/false));
  EXPECT_FALSE(breaks(12e9, 1000));
}

TEST(LimiterAdvice, ADivisionOnAChainIsAvoidedFirst) {
  Kernel kernel = scalar_loop({{Cause::chain, 1}, {Cause::divider, 0.25}, {Cause::issue, 0.1}});
  kernel.work.operations[{DType::fp64, Op::div}] = 0.25e9;
  kernel.causes.chain_step = Op::div;
  kernel.calls = 1;
  EXPECT_THAT(changes_for(kernel), ElementsAre("avoid_division", "break_chain"));
  expect_step(advice_on(kernel), Change::avoid_division, 1 / 0.45, 8, "waits for a division");
}

TEST(LimiterAdvice, VectorsShortenTheInstructionsButTheDividerLess) {
  Kernel kernel = scalar_loop({{Cause::issue, 1}});
  kernel.work.operations.begin()->second = 3e9;
  expect_step(advice_on(kernel), Change::vectorise, 3, 4, "scalar fp64");
  kernel.causes.seconds = {{Cause::divider, 1}, {Cause::issue, 0.6}};
  expect_step(advice_on(kernel), Change::vectorise, 2, 4, "scalar fp64");

  Machine machine = FakeTarget().machine();
  machine.compute.push_back({.width_bits = 512, .ops_per_second = 80e9});
  kernel.work.operations = {{kFma64, 10e9}};
  EXPECT_THAT(changes_in(advice_on(kernel, machine)), Not(Contains("widen")));
  kernel.causes.seconds = {{Cause::issue, 1}};
  expect_step(advice_on(kernel, machine), Change::widen, 1.4, 2, "-mprefer-vector-width=512");
}

TEST(LimiterAdvice, VectorMathShortensTheCallsAndTheLoopAroundThem) {
  Kernel kernel = scalar_loop({{Cause::math, 1}, {Cause::issue, 0.1}});
  kernel.work.math_calls["pow"] = 1e8;
  EXPECT_THAT(changes_for(kernel), ElementsAre("vector_math"));
  const double expected = 1 / ((0.9 / 8) + 0.04);
  expect_step(advice_on(kernel), Change::vector_math, expected, 16, "(pow) take 90% of it; -O3");

  Kernel sampled = kernel;
  sampled.causes = {};
  sampled.time.uncounted_seconds = sampled.time.seconds_by_callee["pow"] = 0.9;
  expect_step(advice_on(sampled), Change::vector_math, expected, 16, "-fveclib=libmvec");

  kernel.work.math_calls = {{"sin", 1e8}};
  expect_step(advice_on(kernel), Change::vector_math, 1 / ((0.9 / 4) + 0.04), 16, "(sin)");
  kernel.work.math_calls = {{"lgamma", 1e8}};
  EXPECT_THAT(changes_for(kernel), ElementsAre("investigate"));
  // So little time for each shows that they are vector calls already.
  kernel.work.math_calls = {{"powf", 1e9}};
  EXPECT_THAT(changes_for(kernel), ElementsAre("investigate"));
}

TEST(LimiterAdvice, MissedBranchesAreSubtracted) {
  Kernel kernel = scalar_loop({{Cause::issue, 0.4}, {Cause::branches, 0.6}});
  kernel.causes.missed_branches = 123456789;
  expect_step(advice_on(kernel), Change::remove_branch, 1 / 0.55, 2.5,
              "about 120 000 000 missed branches take 60% of it");
  kernel.causes.seconds = {{Cause::issue, 0.9}, {Cause::branches, 0.1}};
  EXPECT_THAT(changes_for(kernel), Not(Contains("remove_branch")));
}

TEST(LimiterAdvice, MemoryIsKeptOnlyIfItIsFaultedInAgain) {
  Kernel kernel = scalar_loop({{Cause::issue, 0.1}, {Cause::dram, 0.2}, {Cause::faults, 0.8}}, 2e9);
  kernel.causes.page_faults = 512000;
  kernel.work.footprint = 4096.0 * 512000 / 50;
  EXPECT_THAT(changes_for(kernel), ElementsAre("keep_memory", "huge_pages"));
  expect_step(advice_on(kernel), Change::keep_memory, 1 / (0.2 + (0.8 / 50)), 5,
              "about 510 000 page faults take 80% of it as system time");
  kernel.work.footprint = 4096.0 * 512000;
  EXPECT_THAT(changes_for(kernel), ElementsAre("huge_pages"));
  expect_step(advice_on(kernel), Change::huge_pages, 1 / (1 - (0.85 * 0.6 * 0.8)), 1 / 0.36,
              "faults of small pages take 80%");
}

TEST(LimiterAdvice, ScatteredAccessesGainWhatTheirProbesDo) {
  Kernel kernel = scalar_loop({{Cause::issue, 0.1}, {Cause::access, 1}}, 5e9);
  kernel.work.footprint = 1e9;
  kernel.causes.pattern = MissPattern::scattered;
  kernel.causes.in_order_seconds = 0.25;
  kernel.causes.huge_page_seconds = 0.4;
  EXPECT_THAT(changes_for(kernel), ElementsAre("huge_pages", "prefetch"));
  expect_step(advice_on(kernel), Change::huge_pages, 1 / (1 - (0.85 * 0.6)), 2.5,
              "2.5x as fast on them; run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
  expect_step(advice_on(kernel), Change::prefetch, 2, 4, "sort or renumber");
  kernel.causes.pattern = MissPattern::dependent;
  expect_step(advice_on(kernel), Change::prefetch, 2, 4, "each miss waits for the one before");

  kernel.causes.seconds = {{Cause::divider, 1}, {Cause::issue, 0.1}, {Cause::access, 0.9}};
  EXPECT_THAT(changes_for(kernel), ElementsAre("stop"));
}

TEST(LimiterAdvice, AColumnWalkIsInterchangedEvenIfL1KeepsItsLines) {
  Kernel kernel = scalar_loop({{Cause::chain, 1}, {Cause::issue, 0.6}});
  kernel.causes.chain_step = Op::add;
  kernel.work.bytes[Level::l2].read = 8e9;
  kernel.work.footprint = 8e9;
  kernel.interchange_helps = true;
  EXPECT_THAT(changes_for(kernel), ElementsAre("interchange", "break_chain"));
  expect_step(advice_on(kernel), Change::interchange, 5, 1 / 0.08, "one element at a time");
  kernel.work.bytes[Level::l2].read = 1e6;
  EXPECT_THAT(changes_for(kernel), ElementsAre("break_chain"));
}

/// Of two matrices of 1000 by 1000, with one call for each row.
Kernel product_by_rows() {
  Kernel kernel =
      kernel_of({{kFma64, 2e9}},
                {{Level::l1, {16e9, 8e9}}, {Level::l2, {8e9, 8e6}}, {Level::dram, {8e9}}}, 0.5);
  kernel.work.footprint = 24e6;
  kernel.calls = 1000;
  return kernel;
}

TEST(LimiterAdvice, CallsThatArePartsOfAProductAreBlockedButRepeatsAreNot) {
  Kernel kernel = product_by_rows();
  EXPECT_THAT(changes_for(kernel), ElementsAre("call_blas", "block", "use_threads", "narrow"));
  // A quarter of DRAM's time at 80% of its roof is left, and 5/8 of what no cause explains.
  expect_step(advice_on(kernel), Change::block, 0.5 / (0.125 + (0.1 * (1 + (0.125 / 0.4)) / 2)),
              0.5 / 0.12, "333x its footprint from DRAM; its calls read the same data");
  kernel.work.footprint = 8e6;
  EXPECT_THAT(changes_for(kernel), ElementsAre("use_threads", "narrow"));
}

TEST(LimiterAdvice, BlasIsForPlainProductsFarFromTheRoof) {
  expect_step(advice_on(product_by_rows()), Change::call_blas, 6, 10,
              "at 10.0% of the compute roof; call cblas_dgemm");
  const auto offers = [](const std::function<void(Kernel&)>& change) {
    Kernel kernel = product_by_rows();
    change(kernel);
    return std::ranges::count(changes_for(kernel), "call_blas") > 0;
  };
  EXPECT_TRUE(offers([](Kernel& k) { k.file = "linear-algebra/blas/gemm/gemm.c"; }));
  EXPECT_TRUE(offers([](Kernel& k) {
    k.work.operations = {{{DType::fp64, Op::mul}, 1e9}, {{DType::fp64, Op::add}, 1e9}};
  }));
  EXPECT_FALSE(offers([](Kernel& k) { k.file = "/usr/lib/libopenblas.so.0"; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.name = "dgemm_kernel_HASWELL"; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.time.seconds = 0.09; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.causes.pattern = MissPattern::scattered; }));
  // A stencil, and a sweep that is repeated in one call.
  EXPECT_FALSE(offers([](Kernel& k) { k.work.operations[kAdd64] = 3e9; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.calls = 1, k.work.footprint = 1e6; }));
}

/// At 90% of the DRAM roof of one thread.
Kernel stream_of_fp32() {
  Kernel kernel = kernel_of({{kFma32, 1e9}}, {{Level::l1, {18e9}}, {Level::dram, {18e9}}}, 1);
  kernel.calls = 1000;
  return kernel;
}

TEST(LimiterAdvice, IdleCoresGainWhatTheSharedRoofsAllow) {
  Kernel kernel = stream_of_fp32();
  Machine machine = FakeTarget().machine();
  for (MemoryCeiling& roof : machine.memory) {
    roof.bytes_per_second *= roof.threads == 2 ? 0.75 : 1;
  }
  EXPECT_THAT(changes_for(kernel), ElementsAre("stop", "use_threads"));
  expect_step(advice_on(kernel, machine), Change::use_threads, 1 / ((0.6 / 0.8) + 0.002), 1 / 0.6,
              "1 of 2 cores, and the DRAM roof of all allows 1.7x");
  std::erase_if(machine.memory, [](const MemoryCeiling& roof) { return roof.threads == 2; });
  EXPECT_THAT(changes_in(advice_on(kernel, machine)), ElementsAre("stop"));
  kernel.work.bytes[Level::dram] = {};
  expect_step(advice_on(kernel, machine), Change::use_threads, 1 / ((1 / 1.85) + 0.002), 2,
              "#pragma omp parallel for");
}

TEST(LimiterAdvice, ThreadsAreNotForBriefCallsRecurrencesOrBusyCores) {
  const auto offers = [](const std::function<void(Kernel&)>& change) {
    Kernel kernel = stream_of_fp32();
    change(kernel);
    return std::ranges::count(changes_for(kernel), "use_threads") > 0;
  };
  EXPECT_FALSE(offers([](Kernel& k) { k.calls = 1e6; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.causes.chain_is_through_memory = true; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.time.threads = 2; }));
  EXPECT_FALSE(offers([](Kernel& k) { k.time.overlap = 0.5; }));
}

TEST(LimiterAdvice, SelectionAddsOneRoofOfAllThreadsForEachSharedLevel) {
  const auto of_team = [](const std::vector<Kernel>& kernels) {
    std::vector<std::string> ids = mapped(select_probes(FakeTarget(), kernels),
                                          [](const Probe& probe) { return identify(probe.shape); });
    std::erase_if(ids, [](const std::string& id) { return !id.ends_with("-t2"); });
    return ids;
  };
  Kernel reads = stream_of_fp32();
  reads.work.bytes[Level::l2] = reads.work.bytes[Level::l3] = {18e9};
  Kernel copies = stream_of_fp32();
  copies.work.bytes[Level::dram] = {8e9, 4e9};
  EXPECT_THAT(of_team({copies, reads}), ElementsAre("l3-read-t2", "dram-read-t2"));
  reads.time.seconds = 100;
  EXPECT_THAT(of_team({reads}), IsEmpty());
}

TEST(LimiterAdvice, TheReportSaysOnceToUseThreads) {
  const std::string text =
      report_result(result_of({stream_of_fp32(), stream_of_fp32()}), {.columns = 400});
  const std::size_t first = text.find("use the idle cores");
  EXPECT_EQ(text.find("use the idle cores", first + 1), std::string::npos);
  EXPECT_THAT(text, HasSubstr("A, B: use the idle cores, for about 1.8x (at most 2.0x)"));
  EXPECT_THAT(text, HasSubstr("Saves about 871 ms, 44% of the run"));
}

TEST(LimiterAdvice, VerdictsNameTheLimiter) {
  const auto verdict = [](CauseSeconds causes, double dram_bytes) {
    Kernel kernel = scalar_loop(std::move(causes), dram_bytes);
    kernel.work.operations = {{kFma32, 1e9}};
    return describe(advice_on(kernel).at(0));
  };
  EXPECT_EQ(verdict({{Cause::issue, 0.1}, {Cause::dram, 0.95}}, 11e9),
            "stop: at the limit of this access pattern, 55% of the best DRAM bandwidth");
  EXPECT_EQ(verdict({{Cause::issue, 0.1}, {Cause::divider, 0.97}}, 0),
            "stop: limited by the divider (97% of its time)");
  EXPECT_THAT(verdict({{Cause::issue, 0.9}, {Cause::chain, 0.96}}, 0),
              StartsWith("look closer: limited by a dependency chain (96% of its time)"));
  EXPECT_THAT(verdict({{Cause::issue, 0.4}, {Cause::dram, 0.3}}, 4e9),
              HasSubstr("no one cause explains it: most goes to instruction issue (40% of its "
                        "time) and DRAM bandwidth (30% of its time)"));
}

TEST(LimiterAdvice, AFunctionOrAFileGetsTheSumsOfItsLoopsSteps) {
  Kernel chained = scalar_loop({{Cause::chain, 1}, {Cause::issue, 0.25}});
  chained.causes.chain_step = Op::add;
  chained.file = "a.c";
  chained.line = 3;
  Kernel later = chained;
  later.line = 90;
  Kernel other = stream_of_fp32();
  other.calls.reset();
  other.name = "other";
  other.file = "a.c";
  const Result result = result_of({chained, later, other});
  const Advice functions = advise(viewed(result, {.grouping = Grouping::function}));
  expect_step(functions.at(0), Change::break_chain, 4, 10, "in k:3, one dependent chain");
  EXPECT_THAT(changes_in(functions.at(1)), ElementsAre("stop"));
  expect_step(advise(viewed(result, {.grouping = Grouping::file})).at(0), Change::break_chain,
              3 / 1.5, 3 / 1.2, "(the largest of 2 cases)");
}

}  // namespace
}  // namespace roofline::testing
