// Reads Google Benchmark's JSON: a kernel for each benchmark, with the work of one iteration.
#include <algorithm>

#include "features/imports/import.hpp"
#include "features/imports/quantity.hpp"
#include "roofline/formats/fields.hpp"
#include "roofline/limits.hpp"

namespace roofline::imports {
namespace {

struct Benchmark {
  std::string name;
  std::vector<const Json*> repetitions;
  std::map<std::string, const Json*> aggregates;
};

double seconds_in(const Json& row, const char* key) {
  const auto unit = optional_field<std::string>(row, "time_unit").value_or("ns");
  const std::optional<double> scale = scale_of(unit, Dimension::seconds);
  return scale ? optional_field<double>(row, key).value_or(0) * *scale
               : throw Error(fmt::format("unknown time unit '{}'", unit));
}

double real_seconds(const Json* row) {
  return seconds_in(*row, "real_time");
}

/// Its counters are rates, over the CPU time unless its name says otherwise.
void add_work(const Json& row, const Defaults& defaults, Kernel& kernel) {
  const bool is_real = kernel.name.find("/real_time") != std::string::npos ||
                       kernel.name.find("/manual_time") != std::string::npos;
  const double seconds = seconds_in(row, is_real ? "real_time" : "cpu_time");
  Workload& work = kernel.work;
  work.unknown_because = "no operations declared";
  std::optional<double> processed;
  for (const auto& [key, rate] : row.get_ref<const Json::object_t&>()) {
    if (!rate.is_number() || rate < 0) {
      continue;
    }
    const std::string word = key.substr(0, key.rfind('_'));
    const bool is_flops = is_among(key, "flops flop/s flops_per_second");
    const std::optional<DType> dtype = is_flops                ? defaults.dtype
                                       : key.ends_with("_ops") ? find_word<DType>(word)
                                                               : std::nullopt;
    const std::optional<Level> level =
        key.ends_with("_bytes") ? find_word<Level>(word) : std::nullopt;
    if (dtype) {
      work.declared_ops[*dtype] = rate.get<double>() * seconds;
    } else if (level) {
      work.declared_bytes[*level] = rate.get<double>() * seconds;
    } else if (key == "bytes_per_second") {
      processed = rate.get<double>() * seconds;
    } else if (is_flops) {
      work.unknown_because = "its flops have no dtype; give --dtype";
    }
  }
  if (processed && work.declared_bytes.empty()) {
    work.declared_bytes[defaults.level] = *processed;
  }
  if (!work.declared_ops.empty()) {
    work.unknown_because.clear();
  }
}

std::optional<Kernel> kernel_of(Benchmark& benchmark, const Defaults& defaults) {
  Kernel kernel{.name = benchmark.name, .is_loop = false, .calls = 1};
  Timing& time = kernel.time;
  auto& [name, repetitions, aggregates] = benchmark;
  std::ranges::sort(repetitions, {}, real_seconds);
  const Json* row = !repetitions.empty()              ? repetitions[repetitions.size() / 2]
                    : aggregates["median"] != nullptr ? aggregates["median"]
                                                      : aggregates["mean"];
  if (row == nullptr) {
    return std::nullopt;
  }
  time.seconds = real_seconds(row);
  time.is_clocked = true;
  time.threads = std::max(1, optional_field<int>(*row, "threads").value_or(1));
  time.thread_seconds = time.seconds * time.threads;
  time.samples = 1;
  if (repetitions.size() > 1 && time.seconds > 0) {
    std::ranges::transform(repetitions, std::back_inserter(time.runs), real_seconds);
    time.spread = (time.runs.back() - time.runs.front()) / time.seconds;
    time.samples = std::ssize(repetitions);
  } else if (const Json* deviation = aggregates["stddev"]) {
    time.samples = std::max(1, optional_field<int>(*row, "iterations").value_or(1));
    time.seconds_error = real_seconds(deviation) / std::sqrt(time.samples);
  }
  kernel.work.origin = Origin::declared;
  kernel.work.declared_threads = time.threads;
  add_work(*row, defaults, kernel);
  return kernel;
}

}  // namespace

std::optional<Imported> read_google_benchmark(const Json& json, const Defaults& defaults) {
  if (!json.contains("benchmarks")) {
    return std::nullopt;
  }
  Imported imported;
  if (json.contains("context")) {
    imported.host = optional_field<std::string>(json["context"], "host_name").value_or("");
  }
  std::vector<Benchmark> benchmarks;
  std::map<std::string, std::size_t> numbers;
  for_each_entry(json, "benchmarks", [&](const Json& row) {
    const auto name =
        optional_field<std::string>(row, "run_name").value_or(field<std::string>(row, "name"));
    if (row.value("error_occurred", Json()) == true || row.value("skipped", Json()) == true) {
      imported.warnings.push_back(fmt::format("{} failed or was skipped, and is left out", name));
      return;
    }
    if (numbers.emplace(name, benchmarks.size()).second) {
      benchmarks.push_back({name});
      limits::kKernels.check(benchmarks.size());
    }
    Benchmark& benchmark = benchmarks[numbers[name]];
    if (const auto aggregate = optional_field<std::string>(row, "aggregate_name")) {
      benchmark.aggregates[*aggregate] = &row;
    } else {
      benchmark.repetitions.push_back(&row);
    }
  });
  for (Benchmark& benchmark : benchmarks) {
    if (std::optional<Kernel> kernel = kernel_of(benchmark, defaults)) {
      imported.kernels.push_back(std::move(*kernel));
    }
  }
  if (imported.kernels.empty()) {
    throw Error("none of its benchmarks has a time");
  }
  if (std::ranges::any_of(imported.kernels,
                          [](const Kernel& own) { return !has_declared(own.work); })) {
    imported.warnings.emplace_back(
        "a benchmark that counts no work cannot be placed; call roofline::add_counters of "
        "<roofline/benchmark.hpp> in it, or SetBytesProcessed and add a rate counter such as "
        "fp32_ops");
  }
  return imported;
}

}  // namespace roofline::imports
