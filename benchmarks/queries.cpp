// The cost of the library's cached answers, and the allocations that they make.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <roofline/roofline.hpp>

namespace {
thread_local std::int64_t allocations = 0;
}

// It stands in for the C library's, also inside libroofline and behind `new`.
extern "C" void* __libc_malloc(std::size_t);  // NOLINT(bugprone-reserved-identifier,readability-*)
extern "C" void* malloc(std::size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

namespace {

template <class Query>
void add(const char* name, const Query& query) {
  benchmark::RegisterBenchmark(name, [query](benchmark::State& state) {
    query();
    query();
    const std::int64_t before = allocations;
    for ([[maybe_unused]] auto iteration : state) {
      benchmark::DoNotOptimize(query());
    }
    const std::int64_t made = allocations - before;
    state.counters["allocations"] =
        benchmark::Counter(static_cast<double>(made), benchmark::Counter::kAvgIterations);
  });
}

template <class Answer, class Function, class... Arguments>
Answer from_c(Function function, Arguments... arguments) {
  Answer answer;
  if (function(nullptr, arguments..., &answer) != ROOFLINE_OK) {
    throw std::runtime_error(roofline_last_error());
  }
  return answer;
}

void add_queries() {
  static constexpr RooflineQuery kVector{.threads = 1, .unit = "vector"};
  static constexpr RooflineAmount kOps{"fp32", 2e9};
  static constexpr RooflineAmount kBytes{"dram", 12e6};
  static constexpr RooflineWork kWork{&kOps, 1, &kBytes, 1};
  add("C/peak", [] { return from_c<double>(roofline_peak, "fp32", &kVector); });
  add("C/bandwidth", [] { return from_c<double>(roofline_bandwidth, "dram", nullptr); });
  add("C/ridge_point",
      [] { return from_c<double>(roofline_ridge_point, "fp32", "dram", nullptr); });
  add("C/min_time", [] { return from_c<double>(roofline_min_time, &kWork, nullptr); });
  add("C/place", [] { return from_c<RooflinePlacement>(roofline_place, &kWork, 1.0, nullptr); });

  add("C++/peak", [] { return roofline::peak("fp32", {.threads = 1, .unit = "vector"}); });
  add("C++/bandwidth", [] { return roofline::bandwidth("dram"); });
  add("C++/ridge_point", [] { return roofline::ridge_point("fp32"); });
  add("C++/min_time", [] { return roofline::min_time({{"fp32", 2e9}}, {{"dram", 12e6}}); });
  add("C++/min_time_of_four", [] {
    return roofline::min_time({{"fp32", 2e9}, {"fp64", 1e9}}, {{"l2", 5e7}, {"dram", 12e6}});
  });
  add("C++/place", [] { return roofline::place({{"fp32", 2e9}}, {{"dram", 12e6}}, 1); });
}

/// A hit hashes and compares all of the code, so a comment brings that to a usual size.
void add_hits(std::size_t code_bytes) {
  roofline::Kernel kernel{
      .spec = "{source: scale.c, kernel: scale, args: [{name: x, type: fp32, shape: [1024]}]}",
      .code = "void scale(float* x) { for (int i = 0; i < N; ++i) x[i] += 2; } //",
      .defines = {"N=1024"}};
  kernel.code.resize(code_bytes, '.');
  const std::string name = "/static_kernel_hit/" + std::to_string(code_bytes);
  add(("C" + name).c_str(), [kernel] {
    const char* define = kernel.defines.front().c_str();
    const RooflineKernel plain{.spec = kernel.spec.c_str(),
                               .code = kernel.code.c_str(),
                               .defines = &define,
                               .defines_count = 1};
    const auto* analysis = from_c<const RooflineAnalysis*>(roofline_analyze, &plain);
    const double seconds = analysis->calls[0].placement.min_seconds;
    roofline_release(analysis);
    return seconds;
  });
  add(("C++" + name).c_str(),
      [kernel] { return roofline::analyze(kernel).at(0).placement.min_seconds; });
}

}  // namespace

int main(int count, char** words) {
  add_queries();
  add_hits(2048);
  add_hits(16384);
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks();
}
