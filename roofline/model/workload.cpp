// Sums over a kernel's features.
#include "roofline/model/workload.hpp"

#include <algorithm>
#include <cmath>

namespace roofline {

Unit unit_of(const OpKind& kind) {
  if (kind.op == Op::matrix) {
    return Unit::matrix;
  }
  return kind.width_bits == 0 ? Unit::scalar : Unit::vector;
}

void add_counts(Workload& sum, const Workload& more, double share) {
  if (sum.counted_share || more.counted_share) {
    const double before = size_of(sum);
    const double added = share * size_of(more);
    const double counted =
        (before * sum.counted_share.value_or(1)) + (added * more.counted_share.value_or(1));
    sum.counted_share = before + added > 0 ? counted / (before + added) : 1;
    const double error = (before * sum.extrapolation_error) + (added * more.extrapolation_error);
    sum.extrapolation_error = before + added > 0 ? error / (before + added) : 0;
  }
  const auto add_all = [&](auto& to, const auto& from) {
    for (const auto& [key, count] : from) {
      to[key] += share * count;
    }
  };
  add_all(sum.operations, more.operations);
  add_all(sum.chained_steps, more.chained_steps);
  add_all(sum.product_ops, more.product_ops);
  add_all(sum.math_calls, more.math_calls);
  add_all(sum.uncounted_calls, more.uncounted_calls);
  add_all(sum.uncounted_instructions, more.uncounted_instructions);
  for (const auto& [level, bytes] : more.bytes) {
    if (!row(level).moves_lines) {
      sum.bytes[level].read += share * bytes.read;
      sum.bytes[level].written += share * bytes.written;
    }
  }
  sum.origin = more.origin == Origin::estimated ? more.origin : sum.origin;
  sum.unknown_because = std::max(sum.unknown_because, more.unknown_because);
}

void add_traffic(Workload& sum, const Workload& more, double share) {
  for (const auto& [level, bytes] : more.bytes) {
    if (row(level).moves_lines) {
      sum.bytes[level].read += share * bytes.read;
      sum.bytes[level].written += share * bytes.written;
    }
  }
  for (const auto& [level, error] : more.traffic_error) {
    sum.traffic_error[level] += share * error;
  }
  if (more.traffic_origin == Origin::estimated) {
    sum.traffic_origin = Origin::estimated;
  }
}

bool has_declared(const Workload& work) {
  return !work.declared_ops.empty() || !work.declared_bytes.empty();
}

bool is_assumed(const Workload& work) {
  if (work.source) {
    return false;
  }
  return !work.declared_bytes.empty() ||
         (has_declared(work) && !(work.declared_unit && work.declared_threads));
}

std::map<DType, double> ops_by_dtype(const Workload& work) {
  std::map<DType, double> ops = work.declared_ops;
  std::erase_if(ops, [](const auto& entry) { return entry.second == 0; });
  for (const auto& [kind, count] : work.operations) {
    if (row(kind.op).arithmetic && count > 0) {
      ops[kind.dtype] += count;
    }
  }
  return ops;
}

double total_ops(const Workload& work) {
  double total = 0;
  for (const auto& [dtype, count] : ops_by_dtype(work)) {
    total += count;
  }
  return total;
}

std::optional<DType> dominant_dtype(const Workload& work) {
  const auto ops = ops_by_dtype(work);
  if (ops.empty()) {
    return std::nullopt;
  }
  return std::ranges::max_element(ops, {}, [](const auto& entry) { return entry.second; })->first;
}

double requested_bytes(const Workload& work) {
  const auto found = work.bytes.find(Level::l1);
  return found == work.bytes.end() ? 0 : found->second.total();
}

double served_share(const Workload& work, Level level) {
  return work.interpreted && work.interpreted->served_share.contains(level)
             ? work.interpreted->served_share.at(level)
             : 1;
}

std::map<Level, double> bytes_by_level(const Workload& work) {
  std::map<Level, double> sums = work.declared_bytes;
  for (const auto& [level, bytes] : work.bytes) {
    sums[level] += bytes.total();
  }
  return sums;
}

double size_of(const Workload& work) {
  double size = total_ops(work) + requested_bytes(work);
  if (const auto link = work.bytes.find(Level::link); link != work.bytes.end()) {
    size += link->second.total();
  }
  for (const auto& [level, bytes] : work.declared_bytes) {
    size += bytes;
  }
  return size;
}

bool too_short(const Timing& time) {
  if (time.is_clocked) {
    return time.seconds <= 0;
  }
  return time.samples < kLeastTimeSamples || time.seconds_error > time.seconds / 3;
}

std::string describe(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes) {
    text += (text.empty() ? "" : " ") + name + "=" + std::to_string(value);
  }
  return text;
}

std::optional<double> seconds_per_call(const Region& region) {
  const double calls = region.whole.calls.value_or(0);
  return calls > 0 ? std::optional(region.whole.time.thread_seconds / calls) : std::nullopt;
}

std::string label_of(const Kernel& kernel) {
  if (const std::string shapes = kernel.op ? describe(*kernel.op) : ""; !shapes.empty()) {
    return kernel.name + " " + shapes;
  }
  return kernel.name +
         (kernel.is_loop && kernel.line > 0 ? ":" + std::to_string(kernel.line) : "") +
         (kernel.sizes.empty() ? "" : " " + describe(kernel.sizes));
}

double exclusive_seconds(const Timing& time) {
  return time.seconds * (1 - time.overlap);
}

void add_time(Timing& sum, const Timing& part, double share) {
  sum.seconds_error = std::hypot(sum.seconds_error, share * part.seconds_error);
  sum.thread_seconds += share * part.thread_seconds;
  sum.uncounted_seconds += share * part.uncounted_seconds;
  sum.samples += std::llround(share * static_cast<double>(part.samples));
  sum.threads = std::max(sum.threads, too_short(part) ? 1 : part.threads);
  for (const auto& [callee, seconds] : part.seconds_by_callee) {
    sum.seconds_by_callee[callee] += share * seconds;
  }
  const double exclusive = exclusive_seconds(sum) + (share * exclusive_seconds(part));
  const double least =
      std::max({sum.seconds, share * part.seconds, exclusive, sum.thread_seconds / sum.threads});
  sum.seconds = std::min(sum.seconds + (share * part.seconds), least);
  sum.overlap = sum.seconds > exclusive ? 1 - (exclusive / sum.seconds) : 0;
}

double uncounted_share(const Timing& time) {
  return time.thread_seconds > 0 ? time.uncounted_seconds / time.thread_seconds : 0;
}

}  // namespace roofline
