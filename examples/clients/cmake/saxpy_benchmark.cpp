// A benchmark with one more header and one more line.
#include <benchmark/benchmark.h>

#include <roofline/benchmark.hpp>
#include <vector>

namespace {

void saxpy(benchmark::State& state, const char* level) {
  const auto n = state.range(0);
  const std::vector<float> x(n, 1);
  std::vector<float> y(n);
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t i = 0; i < y.size(); ++i) {
      y[i] += 0.5F * x[i];
    }
    benchmark::DoNotOptimize(y.data());
    benchmark::ClobberMemory();
  }
  roofline::add_counters(state, {{"fp32", 2 * n}}, {{level, 12 * n}});
}

// NOLINTBEGIN(bugprone-throwing-static-initialization)
BENCHMARK_CAPTURE(saxpy, small, "l1")->Arg(1 << 11);
BENCHMARK_CAPTURE(saxpy, large, "dram")->Arg(1 << 25);
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace
