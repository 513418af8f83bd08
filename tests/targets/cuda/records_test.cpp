// Properties of the reader of the hook's records and of the rows, on seeded and recorded input.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "roofline/files/files.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/placement/breakdown.hpp"
#include "roofline/text/parse.hpp"
#include "targets/cuda/programs/cublas_log.hpp"
#include "targets/cuda/programs/device_rows.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

using ::testing::UnorderedElementsAre;

// Each thread multiplies as often as the second parameter says. The third steers nothing.
constexpr const char* kPtx = R"(.version 8.0
.target sm_80
.address_size 64
.entry k(.param .u64 out, .param .u32 rounds, .param .f32 factor) {
  .reg .b32 %k; .reg .f32 %x, %f; .reg .pred %p; .reg .b64 %out;
  ld.param.u32 %k, [rounds]; ld.param.f32 %f, [factor]; ld.param.u64 %out, [out]; mov.f32 %x, %f;
  again: mul.f32 %x, %x, %f; sub.u32 %k, %k, 1; setp.gt.u32 %p, %k, 0; @%p bra again;
  st.global.f32 [%out], %x;
})";

std::string hex(std::uint32_t value) {
  return fmt::format("{:08x}", __builtin_bswap32(value));
}

class Records : public ::testing::Test {
 protected:
  struct Call {
    int rounds = 1;
    int blocks = 1;
    std::uint32_t factor = 0;
    int device = 0;
    bool has_ptx = true;
    int nanoseconds = 1000;
  };

  Records() { sandbox.write("ptx-1", kPtx); }

  void launch(const Call& call) {
    const std::string shape = fmt::format("{} 1 1 32 1 1", call.blocks);
    ++calls;
    text += fmt::format(
        "image {0} {1} {2} 0 1 1 1 3 0000000001000000 {3} {4} 4294967296 4\n"
        "launch {0} 1 500 {0}\n",
        calls, call.has_ptx ? 1 : 2, shape, hex(call.rounds), hex(call.factor));
    text += fmt::format("kernel {} {} {} {} {} 0 0 8 {}\n", calls, now, now + call.nanoseconds,
                        call.device, shape, call.has_ptx ? "k" : "other");
    now += call.nanoseconds + 7;
  }

  std::map<int, cuda::DeviceRows> rows_of(const std::string& lines, double limit = 600) {
    sandbox.write("activity-0", lines);
    processes = cuda::read_records(sandbox.path());
    problems = processes.at(0).problems;
    return cuda::rows_of(
        processes, 0,
        {[](int) { return Device{.kind = DeviceKind::gpu}; }, std::chrono::duration<double>(limit)},
        problems);
  }

  Kernel only_row() {
    const auto rows = rows_of(text + "end\n").at(0).rows;
    EXPECT_EQ(rows.size(), 1);
    return rows.at(0).kernel;
  }

  std::vector<double> ops_of_rows() {
    return mapped(rows_of(text + "end\n").at(0).rows,
                  [](const auto& row) { return total_ops(row.kernel.work); });
  }

  Sandbox sandbox;
  std::string text = "process 1\nptx 2 0 0 ptx-1\nfunction 1 2 k\nfunction 2 0 other\n";
  int calls = 0;
  std::int64_t now = 1;
  std::vector<cuda::ProcessRecords> processes;
  std::set<std::string> problems;
};

TEST_F(Records, AnArgumentThatSteersNothingMakesNoVariants) {
  for (std::uint32_t step = 0; step < 100; ++step) {
    launch({.rounds = 5, .factor = step, .nanoseconds = 1000 + static_cast<int>(step)});
  }
  const Kernel row = only_row();
  EXPECT_EQ(total_ops(row.work), 100 * 5 * 32);
  EXPECT_EQ(row.work.origin, Origin::counted);
}

TEST_F(Records, OfManyVariantsASampleIsScaledByTimeAndCalledAnEstimate) {
  for (int rounds = 1; rounds <= 100; ++rounds) {
    launch({.rounds = rounds, .nanoseconds = 1000 * rounds});
  }
  const Kernel row = only_row();
  EXPECT_EQ(row.calls, 100);
  EXPECT_NEAR(total_ops(row.work), 5050 * 32, 1e-6);
  EXPECT_EQ(row.work.origin, Origin::estimated);
}

TEST_F(Records, BriefLaunchesDoNotTakeTheWorkOfTheLongOnesThatAreSampled) {
  // Only the lowest bits of `rounds` count, so that each launch can have arguments of its own.
  std::string masked = kPtx;
  sandbox.write("ptx-1", masked.insert(masked.find("again:"), "and.b32 %k, %k, 0xFFFF; "));
  for (int i = 0; i < 60; ++i) {
    const int rounds = i < 20 ? 5000 : 1;
    launch({.rounds = rounds + (i << 16), .nanoseconds = 1000 * rounds});
  }
  EXPECT_EQ(total_ops(only_row().work), ((20 * 5000) + 40) * 32);
}

TEST_F(Records, TheDistanceOfTwoPointersThatEndALoopMakesAVariant) {
  sandbox.write("ptx-1", R"(.version 8.0
.target sm_80
.address_size 64
.entry k(.param .u64 first, .param .u64 last) {
  .reg .f32 %x; .reg .pred %p; .reg .b64 %at, %end;
  ld.param.u64 %at, [first]; ld.param.u64 %end, [last];
  again: ld.global.f32 %x, [%at]; mul.f32 %x, %x, %x; st.global.f32 [%at], %x;
  add.u64 %at, %at, 4; setp.lt.u64 %p, %at, %end; @%p bra again;
})");
  for (const std::uint32_t bytes : {128, 1024}) {
    text += fmt::format(
        "image {0} 1 1 1 1 1 1 1 0 1 1 1 2 0000000001000000 {1}01000000 4294967296 4096\n"
        "launch {0} 1 500 {0}\nkernel {0} {0}000 {0}500 0 1 1 1 1 1 1 0 0 8 k\n",
        bytes, hex(bytes));
  }
  EXPECT_THAT(ops_of_rows(), UnorderedElementsAre(32, 256));
}

TEST_F(Records, LaunchesWithoutArgumentsTakeTheWorkOfThoseWithThem) {
  launch({.rounds = 5});
  text +=
      "image 9 1 1 1 1 32 1 1 0 1 1 1 0\nlaunch 9 1 500 9\nkernel 9 9000 10000 0 1 1 1 32 1 1 0 0 "
      "8 k\n";
  const Kernel row = only_row();
  EXPECT_EQ(total_ops(row.work), 2 * 5 * 32);
  EXPECT_EQ(row.work.origin, Origin::estimated);
}

TEST_F(Records, AKernelNeverGetsTheWorkOfAnotherSymbol) {
  launch({.rounds = 5});
  text += "launch 9 1 500 1\nkernel 9 9000 10000 0 1 1 1 32 1 1 0 0 8 another\n";
  EXPECT_THAT(ops_of_rows(), UnorderedElementsAre(5 * 32, 0));
}

TEST_F(Records, NodesOfOneShapeShareARowOnlyIfTheyMayRunSideBySide) {
  launch({.rounds = 3});
  launch({.rounds = 7});
  const std::string graph = text + "graph 5\nnode 5 1 0 1\nnode 5 2 0 0\nnode 5 3 0 2\n";
  const std::string replay =
      "replay 9 1 500 5\nkernel 9 9000 9100 0 1 1 1 32 1 1 0 0 8 k\nkernel 9 9200 9300 0 1 1 1 32 "
      "1 1 0 0 8 k\n";
  for (const char* in_order : {"", "edges 5 1\nedges 5 2 1\nedges 5 3 2\n"}) {
    text = fmt::format("{}{}{}", graph, in_order, replay);
    EXPECT_THAT(ops_of_rows(), UnorderedElementsAre(2 * 3 * 32, 2 * 7 * 32));
  }
  text = graph + "edges 5 1\nedges 5 2\nedges 5 3 2\n" + replay;
  EXPECT_THAT(ops_of_rows(), ElementsAre(2 * 10 * 32));

  text = graph + "update 5 3 0 1\n" + replay;
  EXPECT_THAT(ops_of_rows(), UnorderedElementsAre(3 * 3 * 32, 7 * 32));
  text = graph + "update 5 4 0 1\n" + replay;
  EXPECT_THAT(ops_of_rows(), UnorderedElementsAre(3 * 32, 7 * 32, 0));
}

TEST_F(Records, RangesThatAreNeverPoppedNestOnlySoDeep) {
  for (int step = 0; step < 100; ++step) {
    text += "push 1 step\n";
    launch({});
  }
  const auto regions = rows_of(text + "end\n").at(0).regions;
  ASSERT_EQ(regions.size(), cuda::kDeepestScope);
  EXPECT_EQ(total_ops(regions.front().whole.work), 100 * 32);
}

TEST_F(Records, TooManyShapesAreOneRowWithNoShape) {
  for (int blocks = 1; std::cmp_less_equal(blocks, cuda::kMostShapes + 1); ++blocks) {
    launch({.blocks = blocks, .nanoseconds = 1000 * blocks});
  }
  const Kernel row = only_row();
  EXPECT_FALSE(row.launch.has_value());
  EXPECT_NEAR(total_ops(row.work), 33 * 17 * 32, 1e-6);
  EXPECT_EQ(row.work.origin, Origin::estimated);
}

TEST_F(Records, RowsAddUpToTheRecordsOnEachGpu) {
  const std::string start = text;
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const int most_rounds = up_to(2) == 1 ? 3 : 60;
    const int most_blocks = up_to(2) == 1 ? 2 : 50;
    text = start + "push 1 all\n";
    std::map<int, std::array<double, 3>> expected;  // Launches, nanoseconds and operations.
    for (int left = up_to(150); left > 0; --left) {
      Call call{up_to(most_rounds), up_to(most_blocks), 0, up_to(2) - 1, up_to(4) > 1};
      call.nanoseconds = 100 * call.rounds * call.blocks;
      launch(call);
      auto& [launches, nanoseconds, ops] = expected[call.device];
      launches += 1;
      nanoseconds += call.nanoseconds;
      ops += call.has_ptx ? 32 * call.rounds * call.blocks : 0;
    }
    const auto devices = rows_of(text + "end\n");
    EXPECT_THAT(problems, IsEmpty());
    ASSERT_EQ(devices.size(), expected.size());
    for (const auto& [gpu, device] : devices) {
      auto [launches, nanoseconds, ops] = expected.at(gpu);
      const Kernel& region = device.regions.at(0).whole;
      EXPECT_NEAR(1e9 * region.time.seconds, nanoseconds, 1e-3);
      EXPECT_NEAR(total_ops(region.work), ops, 1e-3);
      std::set<std::string> labels;
      for (const auto& row : device.rows) {
        launches -= row.kernel.calls.value();
        nanoseconds -= 1e9 * row.kernel.time.seconds;
        ops -= total_ops(row.kernel.work);
        EXPECT_TRUE(labels.insert(label_of(row.kernel)).second) << label_of(row.kernel);
      }
      EXPECT_EQ(launches, 0);
      EXPECT_NEAR(nanoseconds, 0, 1e-3);
      EXPECT_NEAR(ops, 0, 1e-3);
    }
  }
}

TEST_F(Records, LaunchesThatOverlapCountOnceInTheTime) {
  launch({});
  now -= 407;
  launch({});
  const Kernel row = only_row();
  EXPECT_DOUBLE_EQ(row.time.seconds, 1600e-9);
  EXPECT_DOUBLE_EQ(row.time.thread_seconds, 2000e-9);
}

/// The source, number, launches and idle nanoseconds of a timeline's step.
auto step_of(const cuda::DeviceRows& device) {
  const Timeline& timeline = device.activity.value().timeline;
  int launches = 0;
  for (const Burst& burst : timeline.bursts) {
    launches += burst.launches;
  }
  return std::tuple(timeline.source, timeline.steps, launches,
                    std::lround(1e9 * timeline_totals(timeline.bursts).idle_seconds));
}

TEST_F(Records, AStepIsTheRangeThatRecursWithWhatFollowsIt) {
  for (const auto& [name, steps, launches] : {std::tuple("Step", 12, 3), {"forward", 3, 12}}) {
    text += "push 1 all\n";
    for (int step = 0; step < 12; ++step) {
      text += step % 4 == 0 ? "push 1 epoch\n" : "";
      text += fmt::format("push 1 {} {}\n", name, step);
      launch({});
      text += "pop 1\n";
      launch({.has_ptx = false});
      now += 500;
      launch({});
      text += step % 4 == 3 ? "pop 1\n" : "";
    }
    const cuda::DeviceRows device = rows_of(std::exchange(text, "") + "end\n").at(0);
    EXPECT_EQ(step_of(device),
              std::tuple(StepSource::range, steps, launches, launches / 3 * (500 + (3 * 7))));
    EXPECT_NEAR(device.activity.value().idle_seconds, ((12 * 500) + (35 * 7)) * 1e-9, 1e-15);
  }
}

TEST_F(Records, WithoutRangesAStepIsAReplayOrWhatRepeatsOnEachGpu) {
  text += "graph 5\n";
  for (int step = 0; step < 6; ++step) {
    text += fmt::format("replay {} 1 500 5\n", ++calls);
    for (int node = 0; node < 4; ++node) {
      text += fmt::format("kernel {} {} {} 0 1 1 1 32 1 1 0 0 8 k\n", calls, now, now + 90);
      now += 100;
    }
    launch({.device = 1});
    launch({.device = 1, .has_ptx = false});
    launch({.device = 2});
  }
  const auto devices = rows_of(text + "end\n");
  EXPECT_EQ(step_of(devices.at(0)), std::tuple(StepSource::graph, 6, 4, 40 + (3 * 1007)));
  EXPECT_EQ(step_of(devices.at(1)), std::tuple(StepSource::launches, 6, 2, 14 + 1007 + 400));
  EXPECT_EQ(step_of(devices.at(2)), std::tuple(StepSource::none, 0, 6, 5 * (7 + 2014 + 400)));
}

TEST_F(Records, ACutFileHasItsWholeLinesAndAWarning) {
  const std::string whole =
      read_file(source_path("tests/targets/cuda/h100/records/libraries/activity-0"));
  for (std::size_t size = 0; size < whole.size(); size += 331) {
    const std::string cut = whole.substr(0, size);
    double expected = 0;
    for (const std::string& line : split(cut.substr(0, cut.rfind('\n') + 1), "\n")) {
      if (line.starts_with("kernel ") || line.starts_with("copy ")) {
        const std::vector<std::string> words = split(line, " ");
        expected += static_cast<double>(std::stoll(words.at(3)) - std::stoll(words.at(2)));
      }
    }
    for (const auto& [gpu, device] : rows_of(cut)) {
      for (const auto& row : device.rows) {
        expected -= 1e9 * row.kernel.time.thread_seconds;
      }
    }
    EXPECT_NEAR(expected, 0, 1e-3) << size;
    EXPECT_THAT(problems, ElementsAre(HasSubstr("did not end normally")));
  }
}

TEST_F(Records, MangledLinesNeverCostTheTimesOfTheOthers) {
  const std::vector<std::string> lines =
      split(read_file(source_path("tests/fuzz/corpus/records/whole")), "\n");
  const std::vector<std::string> strange = {
      "", "0", "1", "-1", "x", "4294967295", "18446744073709551615", "ffffffff", "[", "65536"};
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> mangled = lines;
    for (int faults = 0; faults < 4; ++faults) {
      std::string& line = mangled[random() % mangled.size()];
      std::vector<std::string> words = split(line + " 0", " ");
      words[random() % words.size()] = strange[random() % strange.size()];
      words.pop_back();
      line = random() % 4 == 0 ? lines[random() % lines.size()]
                               : fmt::format("{}", fmt::join(words, " "));
    }
    const auto devices = rows_of(
        fmt::format("{}\nkernel 999 100 350 5 1 1 1 1 1 1 0 0 8 sound\n", fmt::join(mangled, "\n")),
        0.05);
    ASSERT_EQ(devices.at(5).rows.size(), 1);
    EXPECT_DOUBLE_EQ(devices.at(5).rows[0].kernel.time.seconds, 250e-9);
  }
}

TEST(CublasLog, ProductsOfAnyShapeHaveTheirClosedForms) {
  struct Type {
    const char* name;
    const char* result;
    double bytes;
    double result_bytes;
    DType dtype;
    double ops;  ///< Of a multiply-add.
  };
  constexpr auto kTypes = std::to_array<Type>({{"R_64F", "R_64F", 8, 8, DType::fp64, 2},
                                               {"C_64F", "C_64F", 16, 16, DType::fp64, 8},
                                               {"R_16F", "R_32F", 2, 4, DType::fp16, 2},
                                               {"R_8F_E4M3", "R_16BF", 1, 2, DType::fp8, 2},
                                               {"R_4F_E2M1", "R_16BF", 0.5, 2, DType::fp4, 2},
                                               {"R_8I", "R_32I", 1, 4, DType::int8, 2}});
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](int most) { return static_cast<double>(1 + (random() % most)); };
    const Type& type = kTypes.at(seed % kTypes.size());
    const auto [m, n, k, batch] =
        std::array{2 * up_to(4000), 2 * up_to(4000), up_to(4000), up_to(3)};
    const auto [transposes, shares_a, updates] =
        std::array{up_to(2) == 1, up_to(2) == 1, up_to(2) == 1};
    const auto matrix = [&](const char* own, double rows, double columns, bool is_shared = false) {
      return fmt::format("[type={} rows={} cols={} ld=8192 batchCount={}{}]", own, rows, columns,
                         batch, is_shared ? "" : " stridedBatchOffset=99999999");
    };
    const std::string line = fmt::format(
        "A=0X10 Adesc={0} B=0X20 Bdesc={1} C=0X30 Cdesc={2} D=0X30 Ddesc={2} "
        "computeDesc=[scaleType=R_32F{3} transb=OP_T] beta={4} outOfPlace=0",
        matrix(type.name, transposes ? k : m, transposes ? m : k, shares_a),
        matrix(type.name, n, k), matrix(type.result, m, n), transposes ? " transa=OP_T" : "",
        updates ? "0.5" : "0");
    SCOPED_TRACE(line);
    const Workload work = cuda::product_of(cuda::without_addresses(line), "gemm", {}).value().work;
    EXPECT_THAT(ops_by_dtype(work), ElementsAre(Pair(type.dtype, type.ops * m * n * k * batch)));
    const double result = batch * m * n * type.result_bytes;
    EXPECT_EQ(work.bytes.at(Level::l1).written, result);
    EXPECT_EQ(
        work.bytes.at(Level::l1).read,
        (type.bytes * k * ((shares_a ? m : batch * m) + (batch * n))) + (updates ? result : 0));
  }
  EXPECT_FALSE(cuda::product_of("Adesc=[type=R_6F_E2M3 rows=1 cols=1]", "gemm", {}).has_value());
}

}  // namespace
}  // namespace roofline::testing
