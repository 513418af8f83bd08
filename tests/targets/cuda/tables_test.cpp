// The CUDA target's tables and number formats, the datasheets, and selection by features.
#include <cmath>

#include "roofline/placement/demand.hpp"
#include "roofline/placement/placement.hpp"
#include "targets/cuda/code/elements.hpp"
#include "targets/cuda/code/probe_code.hpp"
#include "targets/cuda/probes/target.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

using enum DType;

/// Lists the probes of a card that is not there.
class AbsentGpu final : public cuda::CudaTarget {
 public:
  explicit AbsentGpu(int capability, const std::string& name = "card")
      : CudaTarget(0), gpu_{.name = name, .capability = capability, .multiprocessors = 1} {}

  [[nodiscard]] Device device() const override { return cuda::device_of(gpu_); }
  [[nodiscard]] std::vector<Probe> probes(int /*threads*/) const override {
    return cuda::probes_of(cuda::architecture_of(gpu_.capability),
                           cuda::has_tensor_cores(gpu_.capability, gpu_.name));
  }

 private:
  cuda::Gpu gpu_;
};

Kernel kernel_of(const OpKind& kind, std::map<Level, Bytes> bytes = {}) {
  return {.work = {.operations = {{kind, 1e12}}, .bytes = std::move(bytes)},
          .time = {.seconds = 1, .thread_seconds = 1, .samples = 1000}};
}

std::vector<std::string> selected(const Target& target, const Kernel& kernel) {
  std::vector<std::string> ids;
  for (const Probe& probe : select_probes(target, {&kernel, 1})) {
    ids.push_back(identify(probe.shape));
  }
  return ids;
}

TEST(CudaSelection, OnlyAKernelThatUsesTensorCoresGetsTheirRoof) {
  EXPECT_THAT(selected(AbsentGpu(90), kernel_of({fp16, Op::fma, 32})),
              ElementsAre("fp16-32-bit-fma-fma-rn-f16x2-t1"));
  EXPECT_THAT(selected(AbsentGpu(90), kernel_of({fp64, Op::add})),
              ElementsAre("fp64-scalar-fma-fma-rn-f64-t1"));
  // The chart has one line for both accumulators.
  const auto both_sums = ::testing::UnorderedElementsAre("fp16-matrix-to-fp32-mma-m16n8k16-t1",
                                                         "fp16-matrix-to-fp16-mma-m16n8k16-t1");
  EXPECT_THAT(selected(AbsentGpu(89), kernel_of({fp16, Op::matrix, 0, fp32})), both_sums);
  EXPECT_THAT(selected(AbsentGpu(89), kernel_of({fp16, Op::matrix})), both_sums);
  EXPECT_THAT(selected(AbsentGpu(90), kernel_of({bf16, Op::matrix, 0, fp32})),
              Contains("bf16-matrix-wgmma-m64n256k16-t1"));
}

TEST(CudaSelection, BlackwellsProductsGetTheRoofOfItsFastestInstruction) {
  EXPECT_THAT(selected(AbsentGpu(100), kernel_of({bf16, Op::matrix, 0, fp32})),
              Contains("bf16-matrix-tcgen05-m128n256k16-t1"));
  EXPECT_THAT(selected(AbsentGpu(100), kernel_of({fp4, Op::matrix, 0, fp32})),
              ElementsAre("fp4-matrix-tcgen05-m128n256k64-t1"));
  EXPECT_THAT(selected(AbsentGpu(120), kernel_of({fp4, Op::matrix, 0, fp32})),
              ElementsAre("fp4-matrix-mma-m16n8k64-t1"));
}

TEST(CudaSelection, OnlySpecialFunctionsAskForTheirProbe) {
  EXPECT_THAT(selected(AbsentGpu(90), kernel_of(kSpecialFunction)),
              ElementsAre("fp32-scalar-special-sin-approx-ftz-f32-t1"));
  EXPECT_THAT(selected(AbsentGpu(90), kernel_of({fp32, Op::fma})),
              ElementsAre("fp32-scalar-fma-fma-rn-f32-t1"));
}

TEST(CudaSelection, MissingTensorCoresLeaveTheRoofUnknown) {
  const Kernel kernel = kernel_of({fp16, Op::matrix, 0, fp32});
  EXPECT_THAT(selected(AbsentGpu(75, "NVIDIA GeForce GTX 1660 Ti"), kernel), IsEmpty());
  EXPECT_THAT(selected(AbsentGpu(75, "Tesla T4"), kernel), Not(IsEmpty()));
  const Machine t4 = load_machine(Sandbox().context, "t4");
  EXPECT_THAT(place(kernel_of({bf16, Op::matrix, 0, fp32}), t4, Roofs::foreign).unknown,
              Contains("no bf16 matrix roof"));
}

TEST(CudaSelection, AStoreFetchesNoLine) {
  const Kernel copy = kernel_of(
      {fp32, Op::fma},
      {{Level::shared, {1e12, 1e12}}, {Level::l1, {4e12, 4e12}}, {Level::dram, {4e12, 4e12}}});
  EXPECT_THAT(demand_of(copy, AbsentGpu(80).device()).memory,
              Contains(::testing::FieldsAre(Level::dram, 8e12, ElementsAre(Pattern::copy), false)));
  EXPECT_THAT(selected(AbsentGpu(80), copy),
              ElementsAre("fp32-scalar-fma-fma-rn-f32-t1", "shared-read-t1", "l1-read-t1",
                          "dram-read-t1", "dram-write-t1", "dram-copy-t1", "dram-triad-t1"));
}

TEST(CudaPlacement, EachAccumulatorHasItsRoofAndPipesRunSideBySide) {
  const Machine card = load_machine(Sandbox().context, "rtx-4090");
  Kernel kernel = kernel_of({fp16, Op::matrix, 0, fp32});
  kernel.work.operations[{fp32, Op::fma}] = 1e11;
  EXPECT_DOUBLE_EQ(place(kernel, card, Roofs::foreign).largest->seconds, 1 / 165.2);
  EXPECT_DOUBLE_EQ(place(kernel_of({fp16, Op::matrix}), card, Roofs::foreign).largest->seconds,
                   1 / 330.3);
}

TEST(CudaPlacement, PassingALowerBoundIsExplained) {
  Machine card{.compute = {{.dtype = fp16, .unit = Unit::matrix, .op = Sequence::matrix}}};
  card.compute[0].lower_bound = true;
  card.compute[0].ops_per_second = 5e11;
  EXPECT_THAT(place(kernel_of({fp16, Op::matrix}), card).above_roof.value(),
              HasSubstr("lower bound"));
}

// Two sources meet here: NVIDIA's rates for products, and our table of rates per cycle.
TEST(CudaDatasheets, EachRateIsALimitOrHalfOfOneAtTheCardsClock) {
  const Installation installation = Sandbox().context.installation;
  for (const auto& [name, low_ghz, high_ghz] : {std::tuple("t4", 1.58, 1.60),
                                                {"a100", 1.40, 1.42},
                                                {"a100-40gb", 1.40, 1.42},
                                                {"l4", 2.02, 2.05},
                                                {"rtx-4090", 2.50, 2.54},
                                                {"h100-sxm", 1.82, 1.99},
                                                {"h200", 1.82, 2.02},
                                                // Its tf32 rate is given to two digits.
                                                {"b200", 1.81, 1.99}}) {
    const Machine sheet = load_machine(Sandbox().context, name);
    EXPECT_EQ(datasheet_for(Sandbox().context, sheet.device), sheet);
    for (const Figure& figure : figures_of(sheet)) {
      EXPECT_EQ(evidence_of(figure).origin, Origin::datasheet);
      EXPECT_THAT(evidence_of(figure).source, Not(IsEmpty()));
    }
    int compared = 0;
    for (const Probe& probe :
         AbsentGpu(cuda::parse_capability(sheet.device.architecture)).probes(1)) {
      const auto* roof = std::get_if<ComputeCeiling>(&probe.shape);
      if (const auto rated = roof != nullptr ? rate_of_counterpart(*roof, sheet) : std::nullopt;
          rated && roof->limit_ops_per_cycle) {
        double ghz = *rated / *roof->limit_ops_per_cycle / *sheet.device.multiprocessors / 1e9;
        ghz *= std::string_view(name) == "rtx-4090" && ghz < low_ghz ? 2 : 1;
        EXPECT_TRUE(ghz >= low_ghz && ghz <= high_ghz)
            << name << " " << identify(*roof) << " " << ghz;
        ++compared;
      }
    }
    EXPECT_THAT(compared, ::testing::AllOf(::testing::Ge(9), ::testing::Le(20))) << name;
    EXPECT_EQ(std::ranges::count(sheet.compute, Sequence::special, &ComputeCeiling::op), 1) << name;
  }
}

TEST(CudaDatasheets, GeForceCardsRunFp4AtTheFullLimit) {
  const Machine sheet = load_machine(Sandbox().context, "rtx-5090");
  const std::vector<Probe> probes = select_probes(AbsentGpu(120), PeakQuery{.dtypes = {fp4}});
  const auto& roof = std::get<ComputeCeiling>(probes.at(0).shape);
  EXPECT_NEAR(
      rate_of_counterpart(roof, sheet).value() / (roof.limit_ops_per_cycle.value() * 170 * 2.407e9),
      1, 1e-3);
}

TEST(CudaDatasheets, ASliceOfACardHasNone) {
  EXPECT_EQ(
      datasheet_for(Sandbox().context, {.name = "NVIDIA H100 80GB HBM3", .multiprocessors = 16}),
      std::nullopt);
}

TEST(CudaTables, PtxVersionsNeedTheDriversOfTheReleaseNotes) {
  for (const auto& [ptx, driver] : {std::pair(70, 11000),
                                    {71, 11010},
                                    {78, 11080},
                                    {80, 12000},
                                    {84, 12040},
                                    {86, 12070},
                                    {87, 12080},
                                    {90, 13000}}) {
    EXPECT_EQ(cuda::driver_needed_for(ptx), driver);
  }
}

TEST(CudaElements, HaveTheBitsOfTheirStandards) {
  for (const auto& [dtype, value, bits] :
       std::vector<std::tuple<DType, double, std::uint64_t>>{{fp64, -2.5, 0xC004000000000000},
                                                             {fp32, 0.1, 0x3DCCCCCD},
                                                             {tf32, 0.1, 0x3DCCC000},
                                                             {fp16, 65504, 0x7BFF},
                                                             {fp16, 0x1p-24, 1},
                                                             {fp16, 2049, 0x6800},
                                                             {fp16, 2051, 0x6802},
                                                             {fp16, 1.9999, 0x4000},
                                                             {bf16, -1, 0xBF80},
                                                             {fp8, 0.4375, 0x2E},
                                                             {fp8, 0, 0},
                                                             {fp4, 0.5, 1},
                                                             {fp4, -3, 0xD},
                                                             {fp4, 5, 6},
                                                             {fp4, 100, 7},
                                                             {int8, -3, 0xFD},
                                                             {int4, -8, 0x8}}) {
    cuda::Elements elements(dtype, 2);
    elements.set(0, value);
    EXPECT_EQ(elements.word_at(0), bits) << name(dtype) << " " << value;
  }
}

TEST(CudaElements, RandomOnesAreFiniteAndLeaveTheirNeighboursAlone) {
  for (const DType dtype : {fp64, fp32, tf32, fp16, bf16, fp8, int32, int8, int4}) {
    const cuda::Elements random = cuda::random_elements(dtype, 1000, 7);
    cuda::Elements copy(dtype, random.size());
    for (std::size_t i = random.size(); i-- > 0;) {
      const double size = std::abs(random.get(i));
      EXPECT_TRUE(!row(dtype).floating || (size >= 0.125 && size <= 0.5));
      copy.set(i, random.get(i));
    }
    EXPECT_TRUE(std::ranges::equal(copy.bytes(), random.bytes())) << name(dtype);
  }
}

}  // namespace
}  // namespace roofline::testing
