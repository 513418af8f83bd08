// Adds a kernel's place under the roofs to a benchmark of Google Benchmark.
#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <roofline/roofline.hpp>

namespace roofline {
inline namespace v1 {

/// Call it after the loop, with the work that one thread does in one iteration. The roofs are those
/// of the benchmark's threads, unless the query names a number, as it must for OpenMP. A benchmark
/// that has threads or waits, as for a GPU, needs `UseRealTime()`.
///
/// It adds the rate of each dtype and level, `intensity`, `%roof`, and the bound as the label. The
/// time is the benchmark's own, so `%roof` is a rate too, and is printed with "/s".
inline void add_counters(benchmark::State& state, Amounts ops, Amounts bytes, Query query = {},
                         const Machine& machine = {}) {
  using benchmark::Counter;
  const auto rate = [&](double amount) {
    return Counter(amount * static_cast<double>(state.iterations()), Counter::kIsRate);
  };
  try {
    if (query.threads == 0 && machine.device().multiprocessors == 0) {
      query.threads = state.threads();
    }
    const Placement placement = machine.place(ops, bytes, 1, query);
    std::map<std::string, double> amounts;
    for (const RooflineAmount& entry : ops) {
      amounts[machine.compute_roof(entry.name, query).name + std::string("_ops")] += entry.amount;
    }
    for (const RooflineAmount& entry : bytes) {
      amounts[machine.memory_roof(entry.name, query).name + std::string("_bytes")] += entry.amount;
    }
    for (const auto& [name, amount] : amounts) {
      state.counters[name] = rate(amount);
    }
    if (placement.intensity) {
      state.counters["intensity"] = Counter(*placement.intensity, Counter::kAvgThreads);
    }
    state.counters["%roof"] = rate(100 * placement.min_seconds.value_or(0));
    state.SetLabel("bound=" + std::string(placement.bound.empty() ? "unknown" : placement.bound));
  } catch (const Error& error) {
    state.SkipWithError(error.what());
  }
}

}  // namespace v1
}  // namespace roofline
