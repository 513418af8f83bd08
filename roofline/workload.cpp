// Sums over a kernel's features.
#include "roofline/workload.hpp"

#include <algorithm>

namespace roofline {

Unit unit_of(const OpKind& kind) {
  if (kind.op == Op::matrix) {
    return Unit::matrix;
  }
  return kind.width_bits == 0 ? Unit::scalar : Unit::vector;
}

std::map<DType, double> ops_by_dtype(const Workload& work) {
  std::map<DType, double> ops;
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

bool too_short(const Timing& time) {
  // Ten scattered samples leave an error of about a third; more than that says nothing.
  constexpr int kLeastSamples = 10;
  return time.samples < kLeastSamples || time.seconds_error > time.seconds / 3;
}

double uncounted_share(const Timing& time) {
  return time.thread_seconds > 0 ? time.uncounted_seconds / time.thread_seconds : 0;
}

}  // namespace roofline
