// `roofline peaks`, its probe child and `roofline-microbench`, on the real CPU. No test here
// depends on how fast that is.
#include "microbench/cpu/buffer.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/model/lists.hpp"
#include "targets/backends.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

TEST(PeaksCommand, MeasuresCachesSavesAndLoads) {
  const Sandbox sandbox;
  const std::vector<std::string> words = {
      "peaks",    "--dtype", "Float32",  "--level", "L1", "--threads",   "1",
      "--preset", "quick",   "--format", "json",    "-o", "machine.yaml"};
  const Output first = sandbox.roofline(words);
  ASSERT_EQ(first.status, 0) << first.err;
  const Machine machine = machine_from_json(Json::parse(first.out));
  EXPECT_EQ(machine.memory.size(), 5);
  // From SSE alone to AVX-512.
  ASSERT_THAT(machine.compute.size(), ::testing::AllOf(::testing::Ge(11), ::testing::Le(40)));
  for (const ComputeCeiling& ceiling : machine.compute) {
    EXPECT_EQ(ceiling.dtype, DType::fp32);
    EXPECT_NE(ceiling.instruction, "");
    EXPECT_DOUBLE_EQ(ceiling.ops_per_cycle.value() * ceiling.evidence.clock_hz.value(),
                     ceiling.ops_per_second);
    EXPECT_LE(ceiling.evidence.sustained.value(), ceiling.ops_per_second);
  }
  const Output second = sandbox.roofline(words);
  EXPECT_THAT(second.err, Not(HasSubstr("running")));
  // Only a command that measures may warn of a disturbance.
  const auto figures_in = [](const Output& output) {
    Json document = Json::parse(output.out);
    document.erase("messages");
    return document;
  };
  EXPECT_EQ(figures_in(second), figures_in(first));
  EXPECT_EQ(
      figures_in(sandbox.roofline({"peaks", "--machine", "machine.yaml", "--format", "json"})),
      figures_in(first));
}

TEST(PeaksCommand, WhatDoesNotExistListsWhatDoes) {
  const Sandbox sandbox;
  const std::vector<std::array<std::string, 3>> cases = {
      {"--dtype", "fp128", "choose from fp64, fp32"},
      {"--dtype", "fp8", "choose from fp64, fp32"},
      {"--level", "l7", "choose from l1, l2, l3, dram"},
      {"--threads", "0", "choose from 1 to"},
      {"--threads", "99999", "choose from 1 to"},
      {"--threads", "two", "a number from 1 to"},
      {"--target", "arm", "choose from cuda, x86"},
      {"--format", "pdf", "choose from csv, html, json, md, svg, text, yaml"}};
  for (const auto& [option, value, message] : cases) {
    const Output output = sandbox.roofline({"peaks", option, value});
    EXPECT_EQ(output.status, 2) << value;
    EXPECT_THAT(output.err, HasSubstr(message));
  }
}

TEST(PeaksCommand, HonoursTheAffinityMask) {
  const Output output = Sandbox().run({"taskset", "-c", std::to_string(sched_getcpu()),
                                       built_path("bin/roofline"), "peaks", "--threads", "2"});
  EXPECT_THAT(output.err, HasSubstr("choose from 1 to 1"));
}

TEST(PeaksCommand, OnNehalemItRunsAndOffersNoAvx) {
  const Output output =
      Sandbox().run({"qemu-x86_64", "-cpu", "Nehalem", built_path("bin/roofline"), "peaks",
                     "--preset", "quick", "--threads", "1", "--format", "json"});
  ASSERT_EQ(output.status, 0) << output.err;
  const Machine machine = machine_from_json(Json::parse(output.out));
  EXPECT_THAT(machine.device.capabilities, ElementsAre("sse4.1"));
  EXPECT_THAT(output.err, Not(HasSubstr("could not be measured")));
  EXPECT_THAT(machine.compute.size(), ::testing::AllOf(::testing::Ge(34), ::testing::Le(50)));
  for (const ComputeCeiling& ceiling : machine.compute) {
    EXPECT_THAT(ceiling.instruction, Not(::testing::StartsWith("v")));
  }
  for (const MemoryCeiling& ceiling : machine.memory) {
    EXPECT_THAT(ceiling.method, ::testing::StartsWith("128-bit"));
  }
  EXPECT_EQ(machine.capacities.size(), machine.device.caches.size());
  std::vector<std::string> costs = mapped(levels_of(machine.device), latency_name);
  costs.insert(costs.end(), {"tlb_miss", "missed_branch", "page_fault", "thread_start"});
  if (microbench::has_huge_pages()) {
    costs.emplace_back("huge_page_fault");
  }
  EXPECT_THAT(mapped(machine.overheads, &Overhead::name),
              ::testing::UnorderedElementsAreArray(costs));
  for (const Overhead& overhead : machine.overheads) {
    EXPECT_GE(overhead.evidence.sustained.value(), overhead.seconds) << overhead.name;
  }
}

TEST(Worker, AProbeThatCrashesItFailsAlone) {
  Sandbox sandbox;
  // It passes the one frame of its request on, unless that names the probe.
  const auto child = sandbox.write("child", R"sh(#!/bin/sh
read -r word size
request=$(dirname "$0")/request
{ echo "$word $size"; head -c "$((size + 1))"; } >"$request"
if grep -aq copy "$request"; then kill -ILL $$; fi
exec "$(dirname "$0")/real" "$request"
)sh");
  std::filesystem::permissions(child, std::filesystem::perms::owner_all);
  std::filesystem::create_symlink(sandbox.context.installation.worker, sandbox.path("real"));
  sandbox.context.installation.worker = child;
  sandbox.context.registry = listed_backends();
  const Machine machine = peaks("x86", {.levels = {Level::l1}, .threads = {1}}, sandbox.context);
  EXPECT_EQ(machine.memory.size(), 4);
  EXPECT_THAT(
      sandbox.warnings,
      Contains(HasSubstr("l1-copy-t1 could not be measured: its process was ended by SIGILL")));
}

TEST(Microbench, OffersEveryCeilingAsAGoogleBenchmark) {
  const Sandbox sandbox;
  const std::string program = built_path("bin/roofline-microbench");
  const std::string listed = "\n" + sandbox.run({program, "--benchmark_list_tests"}).out;
  for (const Probe& probe : listed_backends().find("x86").peaks({})->probes(1)) {
    if (std::holds_alternative<ComputeCeiling>(probe.shape) ||
        std::holds_alternative<MemoryCeiling>(probe.shape)) {
      EXPECT_THAT(listed, HasSubstr("\n" + identify(probe.shape) + "/"));
    }
  }
  const Output output =
      sandbox.run({program, "--benchmark_filter=^(fp64-128-bit-add|l1-read).*t1/variant:0",
                   "--benchmark_format=json"});
  const Json benchmarks = Json::parse(output.out)["benchmarks"];
  ASSERT_EQ(benchmarks.size(), 2);
  EXPECT_TRUE(benchmarks[0].contains("ops_per_second"));
  EXPECT_TRUE(benchmarks[1].contains("bytes_per_second"));
}

}  // namespace
}  // namespace roofline::testing
