// The whole pipeline, driven by the fake target.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "roofline/model/error.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

/// A triad over arrays far beyond the fake target's caches, and then `ending`.
std::string triad(const std::string& out, const std::string& in, const std::string& ending = "") {
  return fmt::format(R"(#include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    enum {{ N = 1 << 20 }};
    _Alignas(64) {0} a[N];
    _Alignas(64) {1} b[N], c[N];
    __attribute__((noinline)) void triad(long n) {{ for (long i = 0; i < n; ++i) a[i] = b[i] * 3 + ({0})c[i]; }}
    int main(void) {{ triad(N); {2} }})",
                     out, in, ending);
}

TEST(Pipeline, AnFp32KernelRunsNoFp64ProbeAndASecondAnalysisRunsNone) {
  Sandbox sandbox;
  const auto source =
      sandbox.write("a.c", triad("float", "float", "volatile double t = 1; t = t * 3;"));
  const Result first = sandbox.analyze({.sources = {source}});
  EXPECT_THAT(sandbox.target->measured, Contains("fp32-256-bit-fma-t1"));
  EXPECT_THAT(sandbox.target->measured, Contains("dram-triad-t1"));
  EXPECT_THAT(sandbox.target->measured, Each(Not(HasSubstr("fp64"))));
  EXPECT_THAT(sandbox.target->measured, Each(Not(HasSubstr("-t2"))));
  // A level's line is the fastest of all its patterns, in every report.
  EXPECT_THAT(sandbox.target->measured, Contains(::testing::StartsWith("dram-")).Times(8));
  EXPECT_THAT(sandbox.target->measured, Contains(::testing::StartsWith("fp32-")).Times(1));
  EXPECT_THAT(sandbox.notes, Contains(HasSubstr("running the program again")));

  sandbox.target->measured.clear();
  const Result second = sandbox.analyze({.sources = {source}});
  EXPECT_THAT(sandbox.target->measured, IsEmpty());
  EXPECT_EQ(second.machine, first.machine);
}

TEST(Pipeline, AMixedKernelRunsBothDtypes) {
  Sandbox sandbox;
  sandbox.analyze({.sources = {sandbox.write("a.c", triad("double", "float"))}});
  EXPECT_THAT(sandbox.target->measured, Contains("fp32-256-bit-fma-t1"));
  EXPECT_THAT(sandbox.target->measured, Contains("fp64-256-bit-fma-t1"));
}

TEST(Pipeline, TriadHasTheTrafficAndLeastTimeOfItsClosedForm) {
  Sandbox sandbox;
  const Result result =
      sandbox.analyze({.sources = {sandbox.write("a.c", triad("double", "double"))}});
  const auto& [kernel, placement] = loop_named(result, "triad");
  const double array = 8 << 20;
  EXPECT_EQ(kernel.line, 7);
  EXPECT_EQ(kernel.work.footprint, 3 * array);
  for (const Level level : {Level::l2, Level::l3, Level::dram}) {
    // What is still dirty in the caches at the end has not been written back.
    EXPECT_NEAR(kernel.work.bytes.at(level).read, 3 * array, 0.001 * array);
    EXPECT_NEAR(kernel.work.bytes.at(level).written, array, 0.1 * array);
  }
  EXPECT_EQ(bound(placement).value().level, Level::dram);
  EXPECT_DOUBLE_EQ(placement.largest->seconds, kernel.work.bytes.at(Level::dram).total() / 20e9);
}

TEST(Pipeline, WithoutTrafficTheProgramRunsOnceAndTheBoundIsUnknown) {
  Sandbox sandbox;
  const auto log = sandbox.path("log");
  const auto source = sandbox.write(
      "a.c",
      triad("double", "double", fmt::format(R"(fputc('x', fopen("{}", "a"));)", log.string())));
  const Result result = sandbox.count(source, {});
  EXPECT_EQ(std::filesystem::file_size(log), 1);
  const auto& [kernel, placement] = loop_named(result, "triad");
  EXPECT_FALSE(kernel.work.bytes.contains(Level::dram));
  EXPECT_FALSE(bound(placement));
  EXPECT_TRUE(placement.at_least);
}

TEST(Pipeline, AProgramThatEndsBadlyStillYieldsItsCounts) {
  struct Case {
    std::string ending;
    int status;
    std::string reason;
  };
  for (const auto& [ending, status, reason] :
       std::vector<Case>{{"*(volatile int*)0 = 1;", 128 + SIGSEGV, "SIGSEGV"},
                         {"abort();", 128 + SIGABRT, "SIGABRT"},
                         {"_exit(3);", 3, "_exit"},
                         {"exit(4);", 4, ""}}) {
    Sandbox sandbox;
    const Result result =
        sandbox.analyze({.sources = {sandbox.write("a.c", triad("double", "double", ending))}});
    EXPECT_EQ(result.program.exit_status, status);
    EXPECT_EQ(result.program.partial.has_value(), !reason.empty());
    EXPECT_THAT(result.program.partial.value_or(""), HasSubstr(reason));
    EXPECT_EQ(total_ops(loop_named(result, "triad").kernel.work), 2 << 20);
  }
}

TEST(Helpers, AnInterruptIsPassedOnAndASecondOneKills) {
  Sandbox sandbox;
  Interrupts interrupts;
  interrupts.last_signal = SIGTERM;
  Process helper({.arguments = {"/bin/sh", "-c",
                                R"(cd "$0"; trap ': > handled' TERM; : > started
                                        while :; do sleep 0.01; done)",
                                sandbox.path()},
                  .interrupts = &interrupts});
  for (const char* sign : {"started", "handled"}) {
    while (!std::filesystem::exists(sandbox.path(sign))) {
      ASSERT_TRUE(helper.is_running());
      std::this_thread::yield();
    }
    ++interrupts.count;
  }
  const ExitStatus ending = helper.wait();
  EXPECT_EQ(ending.signal, SIGKILL);
  EXPECT_TRUE(ending.interrupted);
}

TEST(Helpers, AnInterruptFromBeforeTheStartEndsThem) {
  Interrupts interrupts;
  interrupts.last_signal = SIGTERM;
  interrupts.count = 1;
  const ExitStatus ending =
      Process({.arguments = {"/bin/sleep", "100"}, .interrupts = &interrupts}).wait();
  EXPECT_EQ(ending.signal, SIGTERM);
  EXPECT_TRUE(ending.interrupted);
}

TEST(Pipeline, InputIsReadAgainFromAFileButNotGuessedFromAPipe) {
  Sandbox sandbox;
  const auto source = sandbox.write(
      "a.c", triad("double", "double", R"(long n = 0; if (scanf("%ld", &n) == 1) triad(n);)"));
  const File file = File::open(sandbox.write("input", "500000"), O_RDONLY);
  const Result from_file =
      sandbox.analyze({.sources = {source}, .program_input = file.descriptor()});
  EXPECT_TRUE(loop_named(from_file, "triad").kernel.work.bytes.contains(Level::dram));
  EXPECT_EQ(loop_named(from_file, "triad").kernel.work.traffic_origin, Origin::simulated);

  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  ASSERT_EQ(write(ends[1], "500000", 6), 6);
  close(ends[1]);
  const File pipe(ends[0]);
  sandbox.notes.clear();
  const Result from_pipe =
      sandbox.analyze({.sources = {source}, .program_input = pipe.descriptor()});
  EXPECT_EQ(total_ops(loop_named(from_pipe, "triad").kernel.work), (2 << 20) + 1e6);
  EXPECT_FALSE(loop_named(from_pipe, "triad").kernel.work.bytes.contains(Level::dram));
  EXPECT_THAT(from_pipe.warnings, Contains(HasSubstr("redirect that from a file")));
  EXPECT_THAT(sandbox.notes, Each(Not(HasSubstr("again"))));
}

TEST(Pipeline, TrafficOfARunThatDidLessIsScaledAndMarked) {
  Sandbox sandbox;
  const auto source = sandbox.write(
      "a.c", triad("double", "double",
                   fmt::format(R"(if (access("{0}", F_OK)) {{ fopen("{0}", "w"); triad(N); }})",
                               sandbox.path("ran").string())));
  const Result result = sandbox.analyze({.sources = {source}});
  const Workload& work = loop_named(result, "triad").kernel.work;
  EXPECT_EQ(work.traffic_origin, Origin::estimated);
  EXPECT_NEAR(work.bytes.at(Level::dram).read, 48 << 20, 1e4);
}

TEST(Pipeline, AGlimpseOfAKernelIsNotScaledUp) {
  Sandbox sandbox;
  const auto source = sandbox.write("a.c", fmt::format(R"(#include <stdio.h>
    double a[1 << 20];
    int main(void) {{ const long n = fopen("{}", "wx") ? 1 << 20 : 1000; for (long i = 0; i < n; ++i) a[i] += 1; }})",
                                                       sandbox.path("ran").string()));
  EXPECT_FALSE(loop_named(sandbox.analyze({.sources = {source}}), "main")
                   .kernel.work.bytes.contains(Level::dram));
}

TEST(Pipeline, NonTemporalStoresGoStraightToMemory) {
  Sandbox sandbox;
  const Result result = sandbox.analyze({.sources = {sandbox.write("a.c", R"(#include <emmintrin.h>
    _Alignas(64) double a[1024];
    int main(void) {
      for (int pass = 0; pass < 100; ++pass) {
        for (int i = 0; i < 1024; i += 2) _mm_stream_pd(a + i, _mm_set1_pd(pass));
        _mm_sfence();
      }
    })")}});
  const Workload& work = loop_named(result, "main").kernel.work;
  EXPECT_EQ(work.bytes.at(Level::dram), (Bytes{0, 819200}));
  EXPECT_EQ(work.bytes.at(Level::l2).total(), 0);
}

TEST(Pipeline, AChildThatOutlivesTheProgramMakesTheResultPartial) {
  Sandbox sandbox;
  const Result result = sandbox.count(sandbox.write("a.c", R"(#include <unistd.h>
    int main(void) {
      int ends[2]; char byte;
      if (pipe(ends) == 0 && fork() == 0) { write(ends[1], "x", 1); while (access(__FILE__, F_OK) == 0) usleep(1000); }
      else read(ends[0], &byte, 1);
    })"),
                                      {});
  EXPECT_THAT(result.program.partial.value_or(""), HasSubstr("still running"));
}

TEST(Pipeline, ASavedMachineIsUsedInPlaceOfProbes) {
  Sandbox sandbox;
  Machine machine = sandbox.target->machine();
  machine.device.name = "Another";
  machine.device.caches.back().bytes = 64 << 20;
  const Result result =
      sandbox.analyze({.sources = {sandbox.write("a.c", triad("double", "double", "triad(N);"))},
                       .machine = machine});
  EXPECT_THAT(sandbox.target->measured, IsEmpty());
  EXPECT_EQ(result.roofs, Roofs::foreign);
  const auto& [kernel, placement] = loop_named(result, "triad");
  EXPECT_EQ(kernel.work.bytes.at(Level::dram), (Bytes{24 << 20, 0}));  // Its L3 holds the arrays.
  EXPECT_FALSE(placement.efficiency);
}

TEST(Arguments, SplitAsInAShellAndExpandNothing) {
  EXPECT_THAT(split_arguments(R"( a  "b c"'$d' \; '' "\"x\n" *)"),
              ElementsAre("a", "b c$d", ";", "", R"("x\n)", "*"));
  EXPECT_THROW(split_arguments("'open"), UsageError);
}

TEST(Backend, WithoutAPartSaysSo) {
  Sandbox sandbox;
  sandbox.context.registry.add("bare", {.peaks = sandbox.context.registry.host().peaks});
  EXPECT_THAT(
      [&] { analysis::analyze({.arguments = {"true"}, .target = "bare"}, sandbox.context); },
      ThrowsMessage<UsageError>("the target 'bare' cannot profile a program"));
}

}  // namespace
}  // namespace roofline::testing
