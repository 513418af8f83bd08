// Selection and placement on invented kernels, against the fake target's known peaks.
#include "roofline/placement/placement.hpp"

#include <random>

#include "roofline/placement/demand.hpp"
#include "roofline/placement/selection.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

using enum DType;
using enum Level;

Placement placed(const Kernel& kernel) {
  return place(kernel, FakeTarget().machine());
}

std::vector<std::string> selected(const std::vector<Kernel>& kernels) {
  std::vector<std::string> ids;
  for (const Probe& probe : select_probes(FakeTarget(), kernels)) {
    ids.push_back(identify(probe.shape));
  }
  return ids;
}

TEST(Placement, SimulatedBytesMeetTheTrafficRoof) {
  const Placement placement =
      placed(kernel_of({{kFma64, 2e9}}, {{l1, {16e9, 8e9}}, {dram, {24e9, 8e9}}}, 2));
  EXPECT_EQ(bound(placement).value().level, dram);
  EXPECT_DOUBLE_EQ(placement.largest->seconds, 32.0 / 20);
  EXPECT_DOUBLE_EQ(placement.efficiency.value(), 0.8);
  EXPECT_DOUBLE_EQ(placement.intensity.value(), 1.0 / 16);
  EXPECT_EQ(explained(placement), true);
}

TEST(Placement, DtypesOnOnePipeAddUpAndOnTwoDoNot) {
  const Kernel kernel = kernel_of({{kFma64, 40e9}, {kFma32, 40e9}}, {}, 10);
  EXPECT_DOUBLE_EQ(placed(kernel).largest->seconds, 1.5);
  EXPECT_EQ(explained(placed(kernel)), false);
  Machine machine = FakeTarget().machine();
  for (ComputeCeiling& roof : machine.compute) {
    roof.pipe = name(roof.dtype);
  }
  EXPECT_DOUBLE_EQ(place(kernel, machine).largest->seconds, 1);
}

TEST(Placement, TheOwnMixReplacesARoofOnlyIfItIsFaster) {
  const Kernel kernel = kernel_of({{kFma64, 40e9}, {kAdd64, 20e9}}, {}, 4);
  Machine machine = FakeTarget().machine();
  machine.compute.push_back(
      {.op = Sequence::mix, .mix = {{kFma64, 1}, {kAdd64, 1}}, .ops_per_second = 60e9});
  EXPECT_DOUBLE_EQ(place(kernel, machine).largest->seconds, 1);
  EXPECT_TRUE(place(kernel, machine).own_roof);
  // It is no roof for other kernels.
  EXPECT_DOUBLE_EQ(place(kernel_of({{kFma64, 40e9}}, {}, 4), machine).largest->seconds, 1);

  machine.compute.back().ops_per_second = 20e9;
  EXPECT_DOUBLE_EQ(place(kernel, machine).largest->seconds, 1.5);
  EXPECT_EQ(place(kernel, machine).lower_ceiling.value().op, Sequence::mix);
}

TEST(Placement, UnknownWorkMakesTheEfficiencyALowerBound) {
  Kernel kernel = kernel_of({{kFma64, 4e9}}, {}, 1);
  EXPECT_FALSE(placed(kernel).at_least);
  const auto unknown_after = [&](const std::function<void(Kernel&)>& change) {
    Kernel changed = kernel;
    change(changed);
    EXPECT_FALSE(bound(placed(changed)));
    return placed(changed).unknown;
  };
  EXPECT_THAT(unknown_after([](Kernel& k) { k.time.uncounted_seconds = 0.5; }),
              ElementsAre("uncounted calls"));
  EXPECT_THAT(unknown_after([](Kernel& k) { k.work.uncounted_instructions["x"] = 1e9; }),
              ElementsAre("uncounted instructions"));
  EXPECT_THAT(unknown_after([](Kernel& k) { k.work.operations[{int8, Op::matrix}] = 1e9; }),
              ElementsAre("no int8 matrix roof"));
  EXPECT_THAT(unknown_after([](Kernel& k) { k.work.bytes = {{l1, {1e9, 0}}}; }),
              ElementsAre("no traffic beyond L1"));
  kernel.work.bytes = {{l1, {64, 0}}};  // Too few to matter, wherever they come from.
  EXPECT_TRUE(bound(placed(kernel)));
}

TEST(Placement, AnUnknownInstructionMayBeSlowButAFewAreHarmless) {
  // The least time is 0.1 s, and each may take 100 ns.
  for (const auto& [count, is_firm] : {std::pair(1.0, true), {2e5, true}, {3e5, false}}) {
    Kernel kernel = kernel_of({{kFma64, 4e9}}, {}, 1);
    kernel.work.uncounted_instructions = {{"x", count / 2}, {"y", count / 2}};
    EXPECT_EQ(bound(placed(kernel)).has_value(), is_firm) << count;
  }
  // One copy of a tile can outweigh thousands of operations.
  Kernel small = kernel_of({{kFma64, 4096}}, {}, 0);
  small.work.uncounted_instructions["copy"] = 1;
  EXPECT_THAT(placed(small).unknown, ElementsAre("uncounted instructions"));
}

TEST(Placement, TimeInTheMathLibraryLeavesTheBoundThatOfTheKernelsOwnWork) {
  Kernel kernel = kernel_of({{kFma64, 4e9}}, {}, 1);
  kernel.time.uncounted_seconds = kernel.time.seconds_by_callee["pow"] = 0.9;
  EXPECT_THAT(placed(kernel).unknown, ElementsAre("uncounted calls"));
  kernel.work.math_calls["pow"] = 1e6;
  EXPECT_EQ(name(bound(placed(kernel)).value()), "compute");
  EXPECT_TRUE(placed(kernel).at_least);
}

TEST(Placement, CallsWhoseTimeWasNotSampledWeighAsUnknownInstructions) {
  for (const auto calls : {&Workload::uncounted_calls, &Workload::math_calls}) {
    Kernel kernel = kernel_of({{kFma64, 4e9}}, {}, 0);
    (kernel.work.*calls)["f"] = 10;
    EXPECT_TRUE(bound(placed(kernel)));
    (kernel.work.*calls)["f"] = 1e6;
    EXPECT_THAT(placed(kernel).unknown, ElementsAre("uncounted calls"));
  }
}

TEST(Placement, SpecialFunctionsHaveATermBesideTheArithmetic) {
  const auto with_special = [](double count) {
    return kernel_of({{kFma32, 80e9}, {kSpecialFunction, count}}, {}, 10);
  };
  Machine machine = FakeTarget().machine();
  machine.compute.push_back(
      {.dtype = fp32, .unit = Unit::scalar, .op = Sequence::special, .ops_per_second = 5e9});
  const Placement placement = place(with_special(20e9), machine);
  EXPECT_EQ(name(bound(placement).value()), "special");
  EXPECT_DOUBLE_EQ(placement.largest->seconds, 4);
  EXPECT_DOUBLE_EQ(placement.terms.at(0).seconds, 1);
  EXPECT_DOUBLE_EQ(placement.ops_per_second.value(), 8e9);

  // Without its roof, only a few are sure to be harmless.
  EXPECT_THAT(placed(with_special(20e9)).unknown, ElementsAre("no special-function roof"));
  EXPECT_EQ(name(bound(placed(with_special(1e9))).value()), "compute");
}

TEST(Placement, AnExcessIsFlaggedAndNotClamped) {
  const Placement placement = placed(kernel_of({{kFma64, 40e9}}, {}, 0.5));
  EXPECT_DOUBLE_EQ(placement.efficiency.value(), 2);
  EXPECT_THAT(placement.above_roof.value(), HasSubstr("clock"));
}

TEST(Placement, TrafficNearACapacityThatItsTimeDisprovesIsUnknown) {
  // The DRAM term is 1.6 s, and the last cache has 1 MiB.
  const auto with = [](double footprint, double seconds) {
    Kernel kernel = kernel_of({{kFma64, 2e9}}, {{l1, {16e9, 8e9}}, {dram, {24e9, 8e9}}}, seconds);
    kernel.work.footprint = footprint;
    return placed(kernel);
  };
  const Placement disproved = with(2 << 20, 1);
  EXPECT_FALSE(bound(disproved));
  EXPECT_TRUE(disproved.at_least);
  EXPECT_DOUBLE_EQ(disproved.efficiency.value(), 0.8);
  EXPECT_THAT(disproved.unknown, ElementsAre(HasSubstr("L3 keeps more")));
  EXPECT_DOUBLE_EQ(with(2 << 20, 2).largest->seconds, 1.6);
  EXPECT_DOUBLE_EQ(with(64 << 20, 1).efficiency.value(), 1.6);
}

TEST(Placement, AKernelTooShortToTimeHasABoundAndNoRate) {
  Kernel kernel = kernel_of({{kFma64, 4e6}}, {}, 3e-4);
  kernel.time.samples = 3;
  EXPECT_TRUE(bound(placed(kernel)));
  EXPECT_FALSE(placed(kernel).efficiency);
  EXPECT_FALSE(placed(kernel).ops_per_second);
}

TEST(Placement, ThreadsPickTheRoofsUpToWhatTheDeviceHas) {
  Kernel kernel = kernel_of({{kFma64, 80e9}}, {}, 2);
  for (const int threads : {2, 16}) {
    kernel.time.threads = threads;
    EXPECT_DOUBLE_EQ(placed(kernel).largest->seconds, 1);
  }
}

TEST(Placement, ASavedMachineLendsItsNearestRoofs) {
  Machine machine = FakeTarget().machine();
  std::erase_if(machine.compute, [](const auto& roof) { return roof.threads == 1; });
  std::erase_if(machine.memory, [](const auto& roof) {
    return roof.threads == 1 || roof.pattern != Pattern::triad;
  });
  const Kernel kernel = kernel_of({}, {{l1, {40e9, 0}}, {dram, {40e9, 0}}}, 2);
  EXPECT_FALSE(place(kernel, machine).largest);
  EXPECT_DOUBLE_EQ(place(kernel, machine, Roofs::saved).efficiency.value(), 0.5);
  EXPECT_FALSE(place(kernel, machine, Roofs::foreign).efficiency);
}

TEST(Selection, BandwidthProbesFollowTheShareOfWrites) {
  const auto patterns = [](Level level, Bytes gigabytes) {
    const Bytes bytes{1e9 * gigabytes.read, 1e9 * gigabytes.written};
    return demand_of(kernel_of({}, {{level, bytes}}, 1), FakeTarget().device())
        .memory.at(0)
        .patterns;
  };
  using enum Pattern;
  EXPECT_THAT(patterns(l1, {1, 0}), ElementsAre(read));
  EXPECT_THAT(patterns(l1, {2, 1}), ElementsAre(triad));
  EXPECT_THAT(patterns(l1, {5, 1}), ElementsAre(read, triad));
  EXPECT_THAT(patterns(dram, {3, 1}), ElementsAre(triad));
  EXPECT_THAT(patterns(l2, {1, 1}), ElementsAre(write, update));
  EXPECT_THAT(patterns(l2, {0, 1}), ElementsAre(write, update));
  EXPECT_THAT(patterns(dram, {0, 1}), ElementsAre(write_nt));
}

TEST(Selection, NegligibleWorkAsksForNoProbe) {
  Kernel brief = kernel_of({{kFma64, 100}}, {{l1, {0, 800}}}, 0);
  brief.time.samples = 0;
  const Kernel waiting = kernel_of({{kFma64, 100}}, {{l1, {80, 80}}}, 1);
  const Kernel main =
      kernel_of({{kFma32, 1e9}, {kFma64, 1e6}}, {{l1, {1e9, 0}}, {dram, {1e5, 0}}}, 1);
  EXPECT_THAT(selected({main, brief, waiting}),
              ElementsAre("fp32-256-bit-fma-t1", "l1-read-t1", "l1-write-t1", "l1-copy-t1",
                          "l1-triad-t1", "l1-update-t1"));
  EXPECT_THAT(selected({kernel_of({{{fp64, Op::add, 0}, 1e9}}, {}, 1)}),
              ElementsAre("fp64-256-bit-fma-t1", "fp64-scalar-add-t1"));
}

TEST(Selection, WhatIsSelectedIsEnoughToPlace) {
  std::mt19937 random(2);
  const auto amount = [&] { return random() % 3 == 0 ? 0 : std::exp2(random() % 34); };
  for (int trial = 0; trial < 300; ++trial) {
    const Kernel kernel = kernel_of(
        {{kFma64, amount()}, {kAdd64, amount()}, {kFma32, amount()}},
        {{l1, {amount(), amount()}}, {l3, {amount(), amount()}}, {dram, {amount(), amount()}}}, 1);
    const FakeTarget target;
    Machine machine{.device = target.device()};
    target.measure(select_probes(target, std::span(&kernel, 1)), {},
                   {[&](const Outcome& outcome) { add(machine, *outcome.figure); }});
    EXPECT_THAT(place(kernel, machine).unknown, IsEmpty());
    EXPECT_EQ(place(kernel, machine).terms.size(), placed(kernel).terms.size());
  }
}

TEST(Mix, SmallRatiosAreExactAndNearOnesShareAProbe) {
  const auto mix_of = [](double fmas, double adds) {
    return rounded_mix({.operations = {{kFma64, 8 * fmas}, {kAdd64, 4 * adds}}});
  };
  EXPECT_EQ(mix_of(2000, 1000), (Mix{{kFma64, 2}, {kAdd64, 1}}));
  EXPECT_EQ(mix_of(2030, 1000), mix_of(2000, 1000));
  EXPECT_EQ(mix_of(1000, 4000), (Mix{{kFma64, 1}, {kAdd64, 4}}));
  EXPECT_THAT(mix_of(1000, 3), IsEmpty());
  EXPECT_THAT(mix_of(0, 0), IsEmpty());
}

TEST(Mix, ItsRoundsNeverHoldMoreThanTheKernel) {
  std::mt19937 random(3);
  std::set<Mix> distinct;
  for (int trial = 0; trial < 2000; ++trial) {
    const Workload work{
        .operations = {{kFma64, 1 + (random() % 9999)}, {kAdd64, 1 + (random() % 9999)}}};
    if (const Mix mix = rounded_mix(work); !mix.empty()) {
      distinct.insert(mix);
      const double share = rounds_within(work, mix) * ops_per_round(mix) / total_ops(work);
      EXPECT_LE(share, 1 + 1e-12);
      EXPECT_GE(share, 0.5);
    }
  }
  EXPECT_LT(distinct.size(), 40);
}

}  // namespace
}  // namespace roofline::testing
