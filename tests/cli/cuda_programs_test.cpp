// Whole CUDA programs that nvcc built, from the command line and against the stand-in toolkit.
#include "tests/support/cuda_programs.hpp"

namespace roofline::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ContainsRegex;

// The closed forms of configs/gpu-check/subject.cu, whose threads make 65.5 steps in the mean.
constexpr double kSteps = 1954 * 256 * 65.5;
constexpr double kFmas = kSteps + 500000;
constexpr double kSharedBytes = (4 * kSteps) + (4 * 1954 * 256);

constexpr const char* kOnlyACubin = " -gencode arch=compute_90,code=sm_90";

Json kernel_in(const Output& output) {
  EXPECT_EQ(output.status, 0) << output.err;
  return Json::parse(output.out).at("kernels").at(0);
}

class CudaProgramsWithNsight : public CudaPrograms {
 protected:
  void ncu_says(const std::string& text) const {
    sandbox.write("log", text);
    script("ncu", fmt::format("while [ \"$1\" != --log-file ]; do shift; done; cp {} \"$2\"",
                              sandbox.path("log").string()));
  }

  void ncu_measures(const std::map<std::string, std::string>& metrics) const {
    std::string text =
        "==PROF== Connected\n\"ID\",\"Process ID\",\"Kernel Name\",\"Block Size\",\"Metric "
        "Name\",\"Metric Unit\",\"Metric Value\"\n";
    for (const int launch : {0, 1, 2}) {
      for (const auto& [metric, value] : metrics) {
        text += fmt::format("\"{}\",\"77\",\"subject\",\"(256, 1, 1)\",\"{}\",\"{}\",\"{}\"\n",
                            launch, metric, metric.starts_with("gpu__time") ? "ns" : "", value);
      }
    }
    ncu_says(text);
  }
};

TEST_F(CudaPrograms, WithoutPtxCuptisOwnReaderStillGivesTheTimes) {
  build(std::string("kit/bin/nvcc") + kOnlyACubin);
  const Json kernel = result_of("")["kernels"].at(0);
  EXPECT_EQ(kernel["name"], "subject");
  EXPECT_EQ(kernel["calls"], 3);
  EXPECT_DOUBLE_EQ(kernel["seconds"], 60e-6);
  EXPECT_TRUE(kernel["dispatch_seconds"].is_number());
  EXPECT_TRUE(kernel["ops"].is_null() && kernel["bound"].is_null());
  EXPECT_EQ(result_of("--warmup 1")["kernels"].at(0)["calls"], 2);
  const Json grouped = result_of("--by function")["kernels"].at(0);
  EXPECT_DOUBLE_EQ(grouped["seconds"], 60e-6);
  EXPECT_TRUE(grouped["ops"].is_null());
  const Output uncounted = run("roofline run --gpu-work -- ./app");
  EXPECT_THAT(uncounted.out, ContainsRegex("subject +100% +60.0 us +3 +20.0 us "));
  EXPECT_THAT(uncounted.out, HasSubstr("its module holds no PTX for this GPU"));
  EXPECT_THAT(uncounted.err, Not(HasSubstr("running the program again")));
}

TEST_F(CudaProgramsWithNsight, RooflineNvccKeepsThePtxAndNsightAddsTraffic) {
  build(
      "roofline-nvcc -ccbin g++ -lineinfo -Xcompiler -Wall,-Wextra,-Werror -gencode "
      "arch=compute_80,code=sm_80 "
      "-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100,code=sm_100");
  EXPECT_EQ(run("./app").status, 0);
  const Json later = result_of("--warmup 1")["kernels"].at(0);
  EXPECT_EQ(later["ops"], Json({{"fp32", 2 * 2 * kFmas}}));
  EXPECT_EQ(later["origins"]["ops"], "counted");
  EXPECT_EQ(later["work_source"], "ptx");
  ncu_measures({{"dram__bytes.sum", "4,000,000"}, {"lts__t_sectors_srcunit_tex.sum", "156,250"}});
  const Json kernel = result_of("--counters")["kernels"].at(0);
  EXPECT_EQ(kernel["ops"], Json({{"fp32", 3 * 2 * kFmas}}));
  EXPECT_EQ(kernel["bytes"], Json({{"l1", 12e6},
                                   {"l2", 15e6},
                                   {"dram", 12e6},
                                   {"shared", 3 * kSharedBytes},
                                   {"footprint", 4e6}}));
  EXPECT_EQ(kernel["origins"]["dram"], "measured");
  EXPECT_DOUBLE_EQ(kernel["efficiency"], 3 * kSharedBytes / 33.45e12 / 60e-6);
}

// The PTX in a cubin has no lines.
TEST_F(CudaPrograms, ThePtxOfAFatBinaryGivesTheKernelsLine) {
  build("roofline nvcc -arch=sm_90");
  EXPECT_EQ(result_of("")["kernels"].at(0)["line"], 7);
}

TEST_F(CudaPrograms, HostLoopsAndTheKernelsOfEachGpuAreOneResult) {
  const std::string source = source_path("tests/targets/cuda/two_gpus");
  const Output built = run(fmt::format(
      "sh -c 'roofline-cc -O2 -g -c {0}.c -o host.o && roofline-nvcc -arch=sm_90 -c {0}.cu && "
      "roofline-c++ host.o two_gpus.o -Wl,@{1}/linked -o app'",
      source, kit.string()));
  ASSERT_EQ(built.status, 0) << built.err;
  const Output output =
      run("STAND_IN_GPUS=hopper,hopper roofline run --gpu-work -o r.json -o r.html -- ./app");
  ASSERT_EQ(output.status, 0) << output.err;
  const Json result = Json::parse(read_file(sandbox.path("r.json")));
  const Json& others = result.at("other_devices");
  ASSERT_EQ(others.size(), 2);
  const auto first_kernel = [](const Json& device) {
    const Json& kernel = device.at("kernels").at(0);
    return std::tuple(device["machine"]["device"].value("index", -1), kernel.value("name", ""),
                      kernel["ops"].value("fp32", 0.0));
  };
  EXPECT_EQ(first_kernel(result), std::tuple(0, "scale", 2 * 4096.0));
  EXPECT_EQ(first_kernel(others[0]), std::tuple(1, "scale", 3 * 2 * 4096.0));
  EXPECT_EQ(first_kernel(others[1]), std::tuple(-1, "prepare", 2 * 4096.0 * 20000));
  EXPECT_EQ(others[1]["regions"].at(0)["name"], "set-up");
  for (const char* row : {"A +scale +GPU 0", "B +scale +GPU 1", "C +prepare:[0-9]+ +CPU"}) {
    EXPECT_THAT(output.out, ContainsRegex(row));
  }
  EXPECT_EQ(run("roofline report r.json --format json").out, read_file(sandbox.path("r.json")));

  const auto gpus_of = [&](const std::string& command) {
    const Json whole = Json::parse(run("STAND_IN_GPUS=hopper,hopper roofline " + command).out);
    std::vector<int> numbers = {whole["machine"]["device"].value("index", -1)};
    for (const Json& other : whole.value("other_devices", Json::array())) {
      numbers.push_back(other["machine"]["device"].value("index", -1));
    }
    return numbers;
  };
  sandbox.write("cpu.json", others[1]["machine"].dump());
  EXPECT_THAT(gpus_of("report r.json --format json --machine t4"), ElementsAre(0, 1, -1));
  EXPECT_THAT(gpus_of("report r.json r.json --format json --machine t4"), ElementsAre(0, 1, -1));
  EXPECT_THAT(gpus_of("run --format json --device 1 --machine h100-sxm -- ./app"),
              ElementsAre(1, 0, -1));
  EXPECT_THAT(gpus_of("run --format json --machine cpu.json -- ./app"), ElementsAre(-1, 0, 1));
  EXPECT_THAT(run("roofline run --device 7 -- ./app").err, HasSubstr("there is no GPU 7"));
  const Json twice =
      Json::parse(run("roofline report r.json r.json --format json --machine t4").out);
  EXPECT_EQ(twice["program"]["seconds"], 2 * result["program"]["seconds"].get<double>());
}

TEST_F(CudaPrograms, HostLoopsOfAnotherCompilerAreFoundBetweenTheLaunches) {
  sandbox.write("a.cu", R"(__global__ void nothing() {}
    float values[4096];
    __attribute__((noinline)) void relax() {
      for (int pass = 0; pass < 1000000; ++pass) {
        for (float& value : values) value = value * 0.5F + 1;
        asm volatile("" ::: "memory");
      }
    }
    const char* as_in_the_static_runtime = "/proc/self/maps";
    int main() { nothing<<<1, 1>>>(); relax(); nothing<<<1, 1>>>(); })");
  ASSERT_EQ(run("kit/bin/nvcc -O2 a.cu -o app").status, 0);
  const Json result = Json::parse(run("roofline run --format json -- ./app").out);
  EXPECT_EQ(result["kernels"].at(0)["calls"], 2);
  EXPECT_EQ(result.at("other_devices").at(0)["kernels"].at(0)["name"], "relax");
  EXPECT_NEAR(result["other_devices"][0]["kernels"][0]["ops"].value("fp32", 0.0) / (2 * 4096 * 1e6),
              1, 0.2);
  EXPECT_FALSE(Json::parse(run("roofline run --target cuda --format json -- ./app").out)
                   .contains("other_devices"));
}

TEST_F(CudaPrograms, ThePtxThatIsCountedIsOfTheCodeThatTheDriverPicks) {
  sandbox.write("k.cu", std::string(kOwnFeatures) +
                            "int main() { float* y; cudaMalloc(&y, 4); own<<<1, 1>>>(y); }");
  const std::string plain = " -gencode arch=compute_90,code=compute_90";
  const std::string own = " -gencode arch=compute_90a,code=sm_90a";
  for (const std::string& codes : {plain + own, own + plain}) {
    ASSERT_EQ(run("roofline nvcc k.cu -o app" + codes).status, 0);
    EXPECT_EQ(result_of("")["kernels"].at(0)["ops"], Json({{"fp32", 1}}));
  }
}

TEST_F(CudaPrograms, FilesOfOneNameAndAChosenHostCompilerBuild) {
  sandbox.write("a/k.cu",
                "__global__ void a(float* x) { *x += 1; } void other(float*);\n"
                "int main() { float* x; cudaMalloc(&x, 4); a<<<1, 1>>>(x); other(x); }");
  sandbox.write("b/k.cu",
                "__global__ void b(float* x) { *x *= 3; }\n"
                "void other(float* x) { b<<<1, 2>>>(x); b<<<1, 2>>>(x); }");
  script("mine", "touch used; exec g++ \"$@\"");
  const Output output =
      run("'NVCC_APPEND_FLAGS=-O1 -ccbin kit/bin/mine' roofline nvcc a/k.cu b/k.cu -o app");
  EXPECT_EQ(output.status, 0);
  EXPECT_EQ(output.err, "");
  EXPECT_TRUE(fs::exists(sandbox.path("used")));
  const Json kernels = result_of("")["kernels"];
  EXPECT_EQ(kernels.at(0)["ops"], Json({{"fp32", 4}}));
  EXPECT_EQ(kernels.at(1)["ops"], Json({{"fp32", 1}}));
}

TEST_F(CudaProgramsWithNsight, TheSelfCheckHoldsTheRewriterAndCuptiAgainstTheInterpreterAndNsight) {
  ncu_measures({{"gpu__time_duration.sum", "21,000"},
                {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", fmt::format("{}", kFmas)},
                {"smsp__sass_data_bytes_mem_global.sum", "4000000"},
                {"smsp__sass_data_bytes_mem_shared.sum", "1"}});
  const std::string table = run("roofline-gpu-check out").out;
  EXPECT_THAT(
      table,
      HasSubstr(
          "the rewriter against the interpreter, fp32 operations: 66529344 and 66529344, ok"));
  EXPECT_THAT(
      table,
      HasSubstr("roofline nvcc against the interpreter, global bytes: 4000000 and 4000000, ok"));
  EXPECT_THAT(table, ContainsRegex("CUPTI against events[^\n]*ok\n"));
  EXPECT_THAT(table, ContainsRegex("CUPTI against ncu[^\n]*ok\n"));
  EXPECT_THAT(table, ContainsRegex("against ncu, shared bytes[^\n]*DIFFERENT\n"));
  EXPECT_THAT(table, HasSubstr("\n1 problem\n"));
}

TEST_F(CudaProgramsWithNsight, RefusedCountersCostAWarning) {
  ncu_says("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission");
  sandbox.write("k.cu", kOwnFeatures);
  sandbox.write("k.yaml",
                "source: k.cu\nkernel: own\nlaunch: {grid: 1, block: 1}\n"
                "args: [{name: y, type: fp32, shape: 1}]");
  const Output output = run("roofline analyze k.yaml --counters --machine h100-sxm --format json");
  EXPECT_EQ(kernel_in(output)["origins"]["dram"], "estimated");
  EXPECT_THAT(output.err, HasSubstr("ncu may not read this GPU's counters"));
}

}  // namespace
}  // namespace roofline::testing
