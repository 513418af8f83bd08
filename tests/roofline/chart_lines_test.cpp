// The lines of a chart depend on the machine alone, and a point above one has a reason.
#include <random>

#include "roofline/model/lists.hpp"
#include "roofline/placement/selection.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

/// What a run measures for the kernels, where each pattern has a rate of its own.
Machine uneven_machine_for(std::span<const Probe> probes) {
  const FakeTarget target;
  Machine machine{.device = target.device()};
  target.measure(probes, {}, {[&](const Outcome& outcome) { add(machine, *outcome.figure); }});
  for (MemoryCeiling& roof : machine.memory) {
    const double factor = 1 + (static_cast<int>(roof.pattern) % 4 / 4.0);
    roof.bytes_per_second *= factor;
    roof.traffic_bytes_per_second *= factor;
  }
  return machine;
}

TEST(ChartLines, AnyProgramHasThoseOfTheWholeMachine) {
  const Machine whole = uneven_machine_for(select_probes(FakeTarget(), PeakQuery{}));
  const auto lines_in = [](const Plot& plot) {
    return mapped(plot.roofs, [](const auto& own) { return std::pair(own.threads, own.label); });
  };
  const auto all = lines_in(plot_of(whole));
  ASSERT_THAT(all, Contains(std::pair(1, std::string("DRAM 35.0 GB/s"))));
  std::mt19937 random(4);
  const auto amount = [&] { return std::exp2(26 + (random() % 8)); };
  const auto bytes = [&] { return Bytes{amount(), random() % 2 == 0 ? 0 : amount()}; };
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Kernel> kernels(1 + (random() % 3));
    for (Kernel& kernel : kernels) {
      kernel = kernel_of({{random() % 2 == 0 ? kFma64 : kFma32, amount()}},
                         {{Level::l1, bytes()}, {Level::l3, bytes()}, {Level::dram, bytes()}}, 2);
      kernel.calls = 1;
      kernel.time.threads = 1 + static_cast<int>(random() % 2);
      if (random() % 3 == 0) {
        kernel.work = {.declared_ops = {{DType::fp64, amount()}},
                       .declared_bytes = {{Level::dram, amount()}}};
        kernel.work.declared_unit = random() % 2 == 0 ? Unit::scalar : Unit::vector;
      }
    }
    const Result result =
        result_of(kernels, uneven_machine_for(select_probes(FakeTarget(), kernels)));
    const Plot plot = plot_of(result);
    EXPECT_THAT(lines_in(plot), AllOf(::testing::IsSubsetOf(all), Not(IsEmpty()))) << trial;
    const std::string text = report_result(result, {.columns = 200});
    for (const PlotRoof& roof : plot.roofs) {
      EXPECT_THAT(text, HasSubstr(roof.level ? roof.label : "")) << trial;
    }
    for (const auto& [kernel, placement] : result.kernels) {
      EXPECT_EQ(placement.efficiency, place(kernel, whole).efficiency) << trial;
    }
  }
}

TEST(ChartLines, AMultiplyAndAddThatTiesWithTheFmaMovesNoLine) {
  Machine machine = FakeTarget().machine();
  machine.compute.push_back({.op = Sequence::mul_add, .ops_per_second = 40.2e9});
  EXPECT_EQ(roofs_of(machine).front().label, "fp64 40.0 GFLOP/s");
  std::erase_if(machine.compute, [](const auto& own) { return own.op == Sequence::fma; });
  EXPECT_EQ(roofs_of(machine).front().label, "fp64 40.2 GFLOP/s");
}

TEST(ChartLines, EveryChartSaysWhyAPointIsAboveItsLine) {
  Machine machine = FakeTarget().machine();
  machine.compute.push_back(
      {.op = Sequence::mix, .mix = {{kFma64, 1}, {kAdd64, 1}}, .ops_per_second = 60e9});
  const std::map<Level, Bytes> few = {{Level::l1, {1e9, 0}}};
  Kernel cached = kernel_of({{kFma64, 2e9}}, {{Level::l1, {32e9, 0}}, {Level::dram, {32e9, 0}}}, 1);
  cached.work.footprint = 2 << 20;
  for (const auto& [kernel, reason] :
       {std::pair(kernel_of({{kFma64, 40e9}, {kAdd64, 20e9}}, few, 1.1), "the mix of instructions"),
        {kernel_of({{kFma64, 40e9}, {kFma32, 30e9}}, few, 1.5), "some operations run on the unit"},
        {kernel_of({{kFma64, 40e9}}, few, 0.9), "the clock rose"},
        {cached, "a cache kept"}}) {
    const Result result = result_of({kernel}, machine);
    const auto says_so = HasSubstr(std::string(" is above the line: ") + reason);
    EXPECT_THAT(report_result(result, {.columns = 200}), says_so);
    EXPECT_THAT(to_svg(plot_of(result)), says_so);
  }
  const Result at_its_line = result_of({kernel_of({{kFma64, 40e9}}, few, 1)});
  EXPECT_THAT(to_svg(plot_of(at_its_line)), Not(HasSubstr("above the line")));
}

}  // namespace
}  // namespace roofline::testing
