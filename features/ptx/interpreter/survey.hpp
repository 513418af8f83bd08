// What is known of the whole grid, from all its blocks or a sample of them.
#pragma once

#include "features/ptx/interpreter/sample.hpp"

namespace roofline::ptx {

class Survey {
 public:
  /// Runs and counts as many blocks as the budget allows.
  Survey(const DecodedKernel& program, Memory& memory, const Budget& budget);

  [[nodiscard]] const Accesses& accesses() const { return accesses_; }

  /// Whether the blocks that did not run may do far more than `work` says.
  [[nodiscard]] bool is_guess() const;
  [[nodiscard]] Workload work() const;
  [[nodiscard]] const std::vector<double>& counters() const { return counters_; }

 private:
  [[nodiscard]] bool is_whole() const;
  void weigh_parts();
  void add_service(Interpreted& found, double local_bytes) const;
  void add_banks(Interpreted& found, double shared_bytes) const;
  [[nodiscard]] std::map<std::size_t, ArrayAccesses> arrays() const;
  [[nodiscard]] double unnoted_bytes() const;
  void add_footprint(Workload& work, Interpreted& found) const;
  void add_code(Workload& work, Interpreted& found) const;

  const DecodedKernel* program_;
  const Memory* memory_;
  Sample sample_;
  Accesses accesses_;
  std::vector<double> counters_;
  std::vector<double> weights_;  ///< Of each part's accesses.
  bool is_estimated_ = false;
  double count_error_ = 0;
  double mismatch_ = 0;      ///< The share by which the sample misses the grid's global bytes.
  double unseen_bytes_ = 0;  ///< That heavy blocks ask for which were only counted.
};

}  // namespace roofline::ptx
