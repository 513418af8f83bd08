// The models of a GPU's caches, banks and waves, against an H100 SXM with Nsight Compute 2025.3.
//
// `h100/bounds/record.cu` made the launches. Nsight's files are cut down to a few columns, and
// have each launch's label as its name. The launches named `new-` played no part in choosing the
// models.
#include "roofline/placement/launch_limits.hpp"
#include "tests/support/cuda_code.hpp"
#include "tests/support/recorded_launches.hpp"

namespace roofline::testing {
namespace {

using enum ptx::CacheState;

class CudaBounds : public ::testing::Test {
 protected:
  void SetUp() override { REQUIRE_NVCC(); }
};

double error_at(Level level, const Workload& work) {
  return work.traffic_error.contains(level) ? work.traffic_error.at(level) : 0;
}

double dram_bytes(const RecordedLaunch& launch, bool is_cold) {
  return launch.measured("dram__bytes_read.sum", is_cold) +
         launch.measured("dram__bytes_write.sum", is_cold);
}

double l2_bytes(const RecordedLaunch& launch) {
  return 32 * (launch.measured("lts__t_sectors_srcunit_tex_op_read.sum") +
               launch.measured("lts__t_sectors_srcunit_tex_op_write.sum"));
}

void expect_no_less_than_least_time(const RecordedLaunch& launch, const Workload& work) {
  EXPECT_LE(place({.work = work}, recorded_card(), Roofs::foreign).largest->seconds,
            1.02 * launch.seconds);
}

// Nsight misses the lines that are still dirty at the end, unless the launch before left as many.
TEST_F(CudaBounds, DramBytesAreWithin15PercentOfNsights) {
  for (const std::string& line : RecordedLaunch::lines(
           "saxpy4?-(32|256)M|fill-256M|strided_.*|stencil2-8192|stencil3-(512|2048x16)|transpose-"
           "8192|"
           "transpose_tiled-8192-33|row.*|product32-(3584|4096)|product64-4096|triton-(4096-.|5120-"
           "8|8192-8)|"
           "new-(triad-30000001|saxpy.*|box.*|stencil.*|transpose.*|matrix_vector-8192|scale_field|"
           "product32-4608|product64-4608|triton-(4096-4|4608-12|7168-8|alone-8192-8))")) {
    SCOPED_TRACE(line);
    const RecordedLaunch launch(line);
    const Workload work = launch.kernel(repeated).work;
    EXPECT_NEAR(work.bytes.at(Level::dram).total() / dram_bytes(launch, /*is_cold=*/false), 1,
                0.15);
    EXPECT_NEAR(work.bytes.at(Level::l2).total(), l2_bytes(launch),
                error_at(Level::l2, work) + (0.05 * l2_bytes(launch)));
    EXPECT_LE(work.bytes.at(Level::l2).total() * served_share(work, Level::l2),
              1.05 * l2_bytes(launch));
    expect_no_less_than_least_time(launch, work);
  }
}

TEST_F(CudaBounds, WhatFitsInL2IsFetchedOnceOrNotAtAll) {
  for (const std::string& line :
       RecordedLaunch::lines("saxpy4-(4|8|12)M|stencil2-1024|product.*-1024|triton-2048-.")) {
    SCOPED_TRACE(line);
    const RecordedLaunch launch(line);
    EXPECT_NEAR(launch.kernel(cold).work.bytes.at(Level::dram).read /
                    launch.measured("dram__bytes_read.sum"),
                1, 0.03);
    const Workload work = launch.kernel(repeated).work;
    EXPECT_EQ(work.bytes.at(Level::dram), Bytes{});
    EXPECT_LT(dram_bytes(launch, /*is_cold=*/false), 0.15 * *work.footprint);
    expect_no_less_than_least_time(launch, work);
  }
}

// These nearly fill L2, or depend on how far their blocks drift apart, or have no pattern.
TEST_F(CudaBounds, TheErrorBarCoversTheHardCases) {
  for (const std::string& line :
       RecordedLaunch::lines("saxpy4-(16|24)M|gather.*|product32-(2048|3072)|product64-[23].*|"
                             "triton-(6144-1|10240-16)|"
                             "new-(product32-3328|triton-(2560-4|4608-1))")) {
    SCOPED_TRACE(line);
    const RecordedLaunch launch(line);
    const Workload work = launch.kernel(repeated).work;
    EXPECT_NEAR(work.bytes.at(Level::dram).total(), dram_bytes(launch, /*is_cold=*/false),
                error_at(Level::dram, work));
    expect_no_less_than_least_time(launch, work);
  }
}

struct Limited {
  const char* labels;
  Cause cause;
  double least_share;  ///< Of the measured time.
};

TEST_F(CudaBounds, TheLimitersAccountForTheMeasuredTimes) {
  for (const auto& [labels, cause, least_share] : std::to_array<Limited>({
           {"banks-(2|4|8|16|32)|banks2-(2|16)|banks4-[28]", Cause::banks, 0.95},
           {"new-banks-(6|12|24)|new-banks4-4", Cause::banks, 0.95},
           {"new-chains8-300|new-chains160-40", Cause::waves, 0.85},
           {"new-chains1-shared-64|new-triad-shared-70k", Cause::occupancy, 0.65},
           {"transpose_tiled-.*-32", Cause::banks, 0.7},
           {"banks.?-1|banks-33", Cause::shared, 0.75},
           {"chains8-(16|133|200)|chains160-140|copy_loop-(8|32)|chase-l2", Cause::waves, 0.85},
           {"chains8-132", Cause::compute, 0.9},
           {"chains1-shared-(32|128)|copy_registers|saxpy-shared-200k", Cause::occupancy, 0.8},
           {"chains8-warps|copy_loop-132|saxpy-shared-(50|100)k|saxpy4-shared-200k",
            Cause::occupancy, 0.6},
           {"saxpy4?-256M|saxpy4-shared-50k|transpose_tiled-8192-33", Cause::dram, 0.8},
       })) {
    for (const std::string& line : RecordedLaunch::lines(labels)) {
      SCOPED_TRACE(line);
      const RecordedLaunch launch(line);
      const Kernel kernel = launch.kernel(repeated);
      const CauseTime first = place(kernel, recorded_card(), Roofs::foreign).expected.at(0);
      EXPECT_EQ(name(first.cause), name(cause));
      EXPECT_THAT(first.seconds / launch.seconds,
                  ::testing::AllOf(::testing::Ge(least_share), ::testing::Le(1.03)));
      const Waves waves = waves_of(kernel, recorded_card().device).value();
      EXPECT_NEAR(
          static_cast<double>(waves.blocks) / waves.multiprocessors / waves.occupancy.blocks,
          launch.measured("launch__waves_per_multiprocessor"), 0.006);
      if (cause == Cause::banks) {
        EXPECT_NEAR(kernel.work.interpreted->bank_load *
                        kernel.work.bytes.at(Level::shared).total() / 128 /
                        launch.measured("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"),
                    1, 0.03);
      }
    }
  }
}

}  // namespace
}  // namespace roofline::testing
