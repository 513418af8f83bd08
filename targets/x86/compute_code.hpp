// The machine code of compute probes.
#pragma once

#include <memory>
#include <vector>

#include "roofline/machine.hpp"
#include "targets/x86/capabilities.hpp"
#include "targets/x86/code.hpp"

namespace roofline::x86 {

/// A loop of arithmetic on registers. Any CPU can generate it, and many threads may run it.
class ComputeCode : public Code {
 public:
  [[nodiscard]] virtual double ops_per_iteration() const = 0;

  /// At least one iteration.
  virtual void run(std::uint64_t iterations) const = 0;

  /// Runs a few iterations, and throws if the result is not what plain C++ computes. It must come
  /// before `run`.
  virtual void check() const = 0;
};

/// The variants of the probe with that shape. None if a CPU with those capabilities lacks it.
std::vector<std::shared_ptr<const ComputeCode>> compute_code(const ComputeCeiling& shape,
                                                             Capabilities capabilities);

}  // namespace roofline::x86
