// Kernels and results with round numbers, on the fake target's machine.
#pragma once

#include "tests/support/harness.hpp"

namespace roofline::testing {

inline constexpr OpKind kFma64{DType::fp64, Op::fma, 256};
inline constexpr OpKind kAdd64{DType::fp64, Op::add, 256};
inline constexpr OpKind kFma32{DType::fp32, Op::fma, 256};

/// A level that is not named moves nothing. Its time is well sampled.
Kernel kernel_of(std::map<OpKind, double> operations, std::map<Level, Bytes> bytes, double seconds);

/// Of a program that does nothing else.
Result result_of(const std::vector<Kernel>& kernels,
                 const Machine& machine = FakeTarget().machine());

}  // namespace roofline::testing
