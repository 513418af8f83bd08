// The 16-bit floating-point formats, for checking what probes compute. Normal numbers only.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace roofline::x86 {

inline float from_bf16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

inline float from_fp16(std::uint16_t bits) {
  const auto magnitude =
      static_cast<float>(std::ldexp(0x400 | (bits & 0x3FF), ((bits >> 10) & 0x1F) - 25));
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// Rounds a positive number to the nearest, and a tie to even.
inline std::uint16_t to_fp16(double value) {
  int exponent = 0;
  const auto significand =
      static_cast<int>(std::nearbyint(std::ldexp(std::frexp(value, &exponent), 11)));
  return static_cast<std::uint16_t>(((exponent + 14) << 10) + significand - 0x400);
}

/// Any run of these 16-bit words is a modest positive number as bf16, fp16, fp32 or fp64, so no
/// probe meets a denormal, an infinity or a zero. `position` picks one.
inline std::uint16_t plain_number(std::uint32_t position) {
  return static_cast<std::uint16_t>(0x3F80U | ((position * 0x9E3779B1U) >> 25U));
}

}  // namespace roofline::x86
