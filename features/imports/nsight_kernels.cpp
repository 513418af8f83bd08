// Turns Nsight Compute's metrics into kernels, and the peaks that it lists into a machine.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "features/imports/import.hpp"
#include "features/imports/nsight_csv.hpp"
#include "roofline/limits.hpp"
#include "roofline/parse.hpp"

namespace roofline::imports {
namespace {

using Value = std::optional<double>;

constexpr double kSectorBytes = 32;
constexpr std::string_view kTensorPrefix = "sm__ops_path_tensor_";

struct CoreRow {
  std::string_view mnemonic;
  OpKind kind;
  double ops;
};

// The instructions for halves work on pairs.
constexpr auto kCoreRows = std::to_array<CoreRow>({
    {"dadd", {DType::fp64, Op::add}, 1},
    {"dmul", {DType::fp64, Op::mul}, 1},
    {"dfma", {DType::fp64, Op::fma}, 2},
    {"fadd", {DType::fp32, Op::add}, 1},
    {"fmul", {DType::fp32, Op::mul}, 1},
    {"ffma", {DType::fp32, Op::fma}, 2},
    {"hadd", {DType::fp16, Op::add, 32}, 2},
    {"hmul", {DType::fp16, Op::mul, 32}, 2},
    {"hfma", {DType::fp16, Op::fma, 32}, 4},
});

Value times(Value value, Value factor) {
  return value && factor ? Value(*value * *factor) : std::nullopt;
}

Value first_of(std::initializer_list<Value> values) {
  const auto* found = std::ranges::find_if(values, &Value::has_value);
  return found != values.end() ? *found : std::nullopt;
}

/// As the labels of the sections spell it.
std::string capitals(std::string_view mnemonic) {
  std::string text(mnemonic);
  std::ranges::transform(text, text.begin(), [](char letter) { return letter - 'a' + 'A'; });
  return text;
}

class Metrics {
 public:
  explicit Metrics(const ProfiledLaunch& launch) : all(launch.metrics) {}

  const std::map<std::string, double>& all;

  [[nodiscard]] Value get(const std::string& name) const {
    const auto found = all.find(name);
    return found != all.end() ? Value(found->second) : std::nullopt;
  }

  [[nodiscard]] Value duration() const {
    return first_of({get("gpu__time_duration.sum"), get("gpu__time_duration.avg"), get("Duration"),
                     hertz() > 0 ? times(get("sm__cycles_elapsed.avg"), 1 / *hertz()) : Value()});
  }
  /// Without a duration, the counts are those of a second.
  [[nodiscard]] double seconds() const { return duration().value_or(1); }

  [[nodiscard]] Value hertz() const {
    return first_of({get("smsp__cycles_elapsed.avg.per_second"),
                     get("sm__cycles_elapsed.avg.per_second"), get("SM Frequency")});
  }

  [[nodiscard]] Value total(const std::string& metric) const {
    const Value sum = get(metric + ".sum");
    used_sum = used_sum || sum;
    return first_of({sum, times(get(metric + ".sum.per_second"), seconds()),
                     of_cycles(metric + ".sum.per_cycle_elapsed")});
  }

  [[nodiscard]] Value of_cycles(const std::string& name) const {
    return times(times(get(name), hertz()), seconds());
  }

  /// From a rate and its share of the peak. A small share has too few digits.
  [[nodiscard]] Value peak_behind(Value total, const std::string& share) const {
    return duration() && get(share) >= 0.01 ? times(total, 1 / (seconds() * *get(share))) : Value();
  }

  mutable bool used_sum = false;
};

/// Returns the dtypes that the file has counts for.
std::set<DType> add_core_work(const Metrics& metrics, Workload& work) {
  std::map<DType, int> found;
  for (const auto& [mnemonic, kind, ops] : kCoreRows) {
    const std::string metric = fmt::format("__sass_thread_inst_executed_op_{}_pred_on", mnemonic);
    const Value count = first_of(
        {metrics.total("smsp" + metric), metrics.total("sm" + metric),
         metrics.of_cycles(fmt::format("Predicated-On {} Thread Instructions Executed Per Cycle",
                                       capitals(mnemonic)))});
    found[kind.dtype] += count ? 1 : 0;
    if (count > 0) {
      work.operations[kind] = *count * ops;
    }
  }
  std::set<DType> dtypes;
  for (const auto& [dtype, rows] : found) {
    if (rows > 0) {
      dtypes.insert(dtype);
    }
  }
  return dtypes;
}

/// A metric may come with its parts by instruction, accumulator and sparsity. Each way of parting
/// it is summed alone, and the one that holds most stands for it.
bool add_tensor_work(const Metrics& metrics, Workload& work) {
  std::set<std::string> names;
  for (const auto& [name, value] : metrics.all) {
    if (name.starts_with(kTensorPrefix) && name.find("_realtime") == std::string::npos) {
      names.insert(name.substr(0, name.find('.')));
    }
  }
  std::map<DType, std::map<std::array<bool, 3>, Workload>> partings;
  for (const std::string& name : names) {
    const auto dtype_after = [&](std::string_view word) {
      const std::size_t at = name.find(word);
      const std::string rest = at == std::string::npos ? "" : name.substr(at + word.size());
      return find_word<DType>(rest.substr(0, rest.find('_')));
    };
    const std::optional<DType> dtype = dtype_after("_src_");
    const std::optional<DType> sum = dtype_after("_dst_");
    const Value count = metrics.total(name);
    if (count > 0 && !dtype) {
      work.unknown_because = fmt::format("{} is of a dtype that has no roof", name);
    } else if (count > 0) {
      const std::array way = {name.find("_op_") != std::string::npos, sum.has_value(),
                              name.find("_sparsity_") != std::string::npos};
      const bool is_integer = !row(*dtype).floating;
      const DType usual = is_integer             ? DType::int32
                          : dtype == DType::fp64 ? DType::fp64
                                                 : DType::fp32;
      const DType own = sum.value_or(dtype == DType::fp16 ? DType::fp16 : usual);
      partings[*dtype][way]
          .operations[{*dtype, Op::matrix, 0, own != dtype ? std::optional(own) : std::nullopt}] +=
          *count;
    }
  }
  for (const auto& [dtype, ways] : partings) {
    add_counts(work, std::ranges::max_element(ways, {}, [](const auto& way) {
                       return std::pair(total_ops(way.second), way.first[1]);
                     })->second);
  }
  return !partings.empty();
}

/// With those that the halves of a large L2 pass to each other.
Value all_l2_bytes(const Metrics& metrics) {
  return first_of(
      {metrics.total("lts__t_bytes"), times(metrics.total("lts__t_sectors"), kSectorBytes)});
}

/// Best are those that the SMs ask for, as in our roofs. `--set roofline` has only what L2 sends.
Value l2_bytes(const Metrics& metrics) {
  return first_of({times(metrics.total("lts__t_sectors_srcunit_tex"), kSectorBytes),
                   all_l2_bytes(metrics), metrics.total("derived__lts__lts2xbar_bytes"),
                   times(metrics.get("L2 Cache Bandwidth"), metrics.seconds())});
}

Value l2_peak(const Metrics& metrics) {
  const Value all = all_l2_bytes(metrics);
  if (!all && !metrics.total("lts__t_sectors_srcunit_tex")) {
    return first_of({times(metrics.get("derived__lts__lts2xbar_bytes.sum.peak_sustained"),
                           metrics.get("lts__cycles_elapsed.avg.per_second")),
                     times(metrics.get("Theoretical L2 Cache Bytes Accessible"),
                           metrics.get("L2 Cache Frequency"))});
  }
  return first_of({metrics.peak_behind(all, "lts__t_sectors.sum.pct_of_peak_sustained_elapsed"),
                   metrics.peak_behind(all, "lts__t_sectors.avg.pct_of_peak_sustained_elapsed")});
}

void add_bytes(const Metrics& metrics, Workload& work) {
  const Value read =
      first_of({metrics.total("dram__bytes_read"), metrics.total("dram__bytes_op_read")});
  const Value written =
      first_of({metrics.total("dram__bytes_write"), metrics.total("dram__bytes_op_write")});
  const Value both = first_of({metrics.total("dram__bytes"),
                               times(metrics.get("DRAM Bandwidth"), metrics.seconds()),
                               times(metrics.get("Memory Throughput"), metrics.seconds())});
  if (read && written) {
    work.bytes[Level::dram] = {*read, *written};
  } else if (both) {
    work.bytes[Level::dram] = {*both, 0};
  }
  for (const auto& [level, bytes] :
       {std::pair(Level::l2, l2_bytes(metrics)),
        std::pair(Level::l1, metrics.total("smsp__sass_data_bytes_mem_global")),
        std::pair(Level::shared, metrics.total("smsp__sass_data_bytes_mem_shared"))}) {
    if (bytes) {
      work.bytes[level] = {*bytes, 0};
    }
  }
}

/// By a metric's name or by its label.
bool keeps_tensor_cores_busy(const Metrics& metrics, const Workload& work) {
  bool is_busy = false;
  bool counts_none = metrics.get(kTensorCountLabel) == 0;
  for (const auto& [name, value] : metrics.all) {
    const bool is_share = (name.find("_pipe_tensor") != std::string::npos &&
                           name.find("pct_of_peak") != std::string::npos) ||
                          (name.find("Tensor") != std::string::npos && name.ends_with(" %"));
    is_busy = is_busy || (is_share && value > 0);
    counts_none = counts_none || name.starts_with(kTensorPrefix);
  }
  // Their pipe also runs HFMA2, which ptxas even uses to load constants.
  return is_busy && !(counts_none && work.operations.contains({DType::fp16, Op::fma, 32}));
}

/// Of the dense instructions. The peak of a metric that includes sparse ones is twice that.
Value tensor_peak_each_cycle(const Metrics& metrics, DType dtype) {
  const std::string source = fmt::format("_src_{}", name(dtype));
  const std::string ending =
      (dtype == DType::fp64 ? source : "_sparsity_off") + ".sum.peak_sustained";
  Value most;
  for (const auto& [metric, value] : metrics.all) {
    if (metric.starts_with(kTensorPrefix) && metric.find(source) != std::string::npos &&
        metric.ends_with(ending)) {
      most = std::max(most, Value(value));
    }
  }
  return most;
}

Kernel kernel_of(const ProfiledLaunch& launch, std::set<DType>& counted) {
  const Metrics metrics(launch);
  Kernel kernel{.name = launch.kernel, .is_loop = false, .calls = 1};
  Workload& work = kernel.work;
  work.origin = work.traffic_origin = Origin::measured;
  const std::set<DType> dtypes = add_core_work(metrics, work);
  counted.insert(dtypes.begin(), dtypes.end());
  const bool has_tensor_work = add_tensor_work(metrics, work);
  const bool uses_tensor_cores = keeps_tensor_cores_busy(metrics, work);
  if (!has_tensor_work && (dtypes.empty() || uses_tensor_cores)) {
    work.unknown_because = uses_tensor_cores
                               ? "the file does not count its tensor operations"
                               : "the file counts no operations; --set roofline --page raw does";
  }
  add_bytes(metrics, work);
  if (metrics.duration() || !metrics.used_sum) {
    kernel.time = {.seconds = metrics.seconds(),
                   .thread_seconds = metrics.seconds(),
                   .samples = 1,
                   .is_clocked = true,
                   .is_nominal = !metrics.duration()};
  }
  return kernel;
}

void add_launch(Kernel& sum, const Kernel& launch) {
  add_counts(sum.work, launch.work);
  add_traffic(sum.work, launch.work, 1);
  sum.calls = *sum.calls + 1;
  sum.time.thread_seconds = sum.time.seconds += launch.time.seconds;
  ++sum.time.samples;
}

/// At the highest clocks of the profile, so that no launch is above them.
void add_roofs(const ProfiledLaunch& launch, const Workload& work,
               std::map<std::string, Figure>& roofs) {
  const Metrics metrics(launch);
  const Evidence evidence{.origin = Origin::estimated,
                          .source = "Nsight Compute's peak, at the clocks of the profile"};
  const auto keep = [&](const Figure& figure, double rate, const auto& rate_of) {
    Figure& kept = roofs.try_emplace(identify(figure), figure).first->second;
    kept = rate > rate_of(kept) ? figure : kept;
  };
  for (const auto& [mnemonic, kind, ops] : kCoreRows) {
    const Value each_cycle = first_of(
        {metrics.get(fmt::format("sm__sass_thread_inst_executed_op_{}_pred_on.sum.peak_sustained",
                                 mnemonic)),
         metrics.get(fmt::format("Theoretical Predicated-On {} Thread Instructions Executed",
                                 capitals(mnemonic)))});
    if (const Value rate = times(times(each_cycle, metrics.hertz()), ops);
        rate > 0 && kind.op == Op::fma) {
      keep(ComputeCeiling{.dtype = kind.dtype,
                          .unit = unit_of(kind),
                          .width_bits = kind.width_bits,
                          .pipe = std::string(name(kind.dtype)),
                          .ops_per_second = *rate,
                          .evidence = evidence},
           *rate, [](const Figure& own) { return std::get<ComputeCeiling>(own).ops_per_second; });
    }
  }
  // Only from launches that use them, since tensor cores run at a lower clock.
  for (const auto& [kind, count] : work.operations) {
    if (const Value rate = times(tensor_peak_each_cycle(metrics, kind.dtype), metrics.hertz());
        rate > 0 && kind.op == Op::matrix) {
      keep(ComputeCeiling{.dtype = kind.dtype,
                          .unit = Unit::matrix,
                          .op = Sequence::matrix,
                          .pipe = "tensor",
                          .ops_per_second = *rate,
                          .evidence = evidence},
           *rate, [](const Figure& own) { return std::get<ComputeCeiling>(own).ops_per_second; });
    }
  }
  const Value dram = first_of(
      {times(metrics.get("dram__bytes.sum.peak_sustained"),
             metrics.get("dram__cycles_elapsed.avg.per_second")),
       times(metrics.get("Theoretical DRAM Bytes Accessible"), metrics.get("DRAM Frequency")),
       work.bytes.contains(Level::dram)
           ? metrics.peak_behind(work.bytes.at(Level::dram).total(),
                                 "dram__throughput.avg.pct_of_peak_sustained_elapsed")
           : Value()});
  const Value l2 = l2_peak(metrics);
  for (const auto& [level, rate] : {std::pair(Level::dram, dram), std::pair(Level::l2, l2)}) {
    if (rate > 0) {
      keep(MemoryCeiling{.level = level,
                         .bytes_per_second = *rate,
                         .traffic_bytes_per_second = *rate,
                         .evidence = evidence},
           *rate, [](const Figure& own) { return std::get<MemoryCeiling>(own).bytes_per_second; });
    }
  }
}

Device device_of(const ProfiledLaunch& launch) {
  Device device{.name = launch.device, .write_allocate = false};
  std::string digits = launch.capability;
  std::erase_if(digits, [](char letter) { return letter == '.' || letter == ','; });
  // A spreadsheet makes 9 of 9.0.
  device.architecture =
      digits.empty() ? "" : "sm_" + digits + (digits == launch.capability ? "0" : "");
  const Metrics metrics(launch);
  if (const Value count =
          first_of({metrics.get("device__attribute_multiprocessor_count"), metrics.get("# SMs")});
      count >= 1 && count < 1e6) {
    device.multiprocessors = static_cast<int>(*count);
  }
  return device;
}

}  // namespace

std::optional<Imported> read_nsight(std::string_view text) {
  const std::optional<std::vector<ProfiledLaunch>> launches = read_nsight_launches(text);
  if (!launches) {
    return std::nullopt;
  }
  if (launches->empty()) {
    throw Error("Nsight Compute's table has no launch in it");
  }
  Imported imported{.machine = {.target = "cuda", .device = device_of(launches->front())}};
  std::map<std::string, std::size_t> numbers;
  std::map<std::string, Figure> roofs;
  std::set<DType> counted;
  for (const ProfiledLaunch& launch : *launches) {
    if (launch.device != launches->front().device ||
        launch.capability != launches->front().capability) {
      throw Error(
          "its launches ran on different kinds of GPU; export those of each with --devices");
    }
    const Kernel kernel = kernel_of(launch, counted);
    add_roofs(launch, kernel.work, roofs);
    // Rates cannot be added without their times.
    const auto [number, is_new] = numbers.try_emplace(kernel.name, imported.kernels.size());
    if (is_new || kernel.time.is_nominal || imported.kernels[number->second].time.is_nominal) {
      imported.kernels.push_back(kernel);
      limits::kKernels.check(imported.kernels.size());
    } else {
      add_launch(imported.kernels[number->second], kernel);
    }
  }
  for (const auto& [id, figure] : roofs) {
    add(imported.machine, figure);
  }
  const bool sees_tensor_cores = std::ranges::any_of(
      launches->front().metrics,
      [](const auto& metric) { return metric.first.find("_tensor") != std::string::npos; });
  if (!counted.empty()) {
    imported.warnings.push_back(
        fmt::format("the file counts no {}{}integer work, so any is missing from the rates",
                    sees_tensor_cores ? "" : "tensor-core work, no ",
                    counted.contains(DType::fp16) ? "" : "fp16 work and no "));
  }
  return imported;
}

}  // namespace roofline::imports
