// What -march=native means on this CPU.
#include "targets/x86/native_flags.hpp"

#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <utility>

namespace roofline::x86 {
namespace {

using Xbyak::util::Cpu;
using Rows = std::vector<std::pair<const char*, Cpu::Type>>;

/// A flag turns on those that it builds on, so each row asks for all of them.
Rows extensions() {
  const Cpu::Type avx2 = Cpu::tAVX | Cpu::tAVX2;
  const Cpu::Type avx512 = Cpu::tAVX512F | Cpu::tAVX512VL | Cpu::tAVX512BW | Cpu::tAVX512DQ;
  return {{"sse3", Cpu::tSSE3},
          {"ssse3", Cpu::tSSSE3},
          {"sse4.1", Cpu::tSSE41},
          {"sse4.2", Cpu::tSSE42},
          {"popcnt", Cpu::tPOPCNT},
          {"lzcnt", Cpu::tLZCNT},
          {"movbe", Cpu::tMOVBE},
          {"bmi", Cpu::tBMI1},
          {"bmi2", Cpu::tBMI2},
          {"adx", Cpu::tADX},
          {"aes", Cpu::tAESNI},
          {"pclmul", Cpu::tPCLMULQDQ},
          {"sha", Cpu::tSHA},
          {"gfni", Cpu::tGFNI},
          {"avx", Cpu::tAVX},
          {"avx2", avx2},
          {"fma", Cpu::tAVX | Cpu::tFMA},
          {"f16c", Cpu::tAVX | Cpu::tF16C},
          {"vaes", avx2 | Cpu::tVAES},
          {"vpclmulqdq", avx2 | Cpu::tVPCLMULQDQ},
          {"avxvnni", avx2 | Cpu::tAVX_VNNI},
          {"avx512vl", avx512},
          {"avx512bw", avx512},
          {"avx512dq", avx512},
          {"avx512cd", avx512 | Cpu::tAVX512CD},
          {"avx512ifma", avx512 | Cpu::tAVX512_IFMA},
          {"avx512vbmi", avx512 | Cpu::tAVX512_VBMI},
          {"avx512vbmi2", avx512 | Cpu::tAVX512_VBMI2},
          {"avx512bitalg", avx512 | Cpu::tAVX512_BITALG},
          {"avx512vpopcntdq", avx512 | Cpu::tAVX512_VPOPCNTDQ},
          {"avx512vnni", avx512 | Cpu::tAVX512_VNNI},
          {"avx512bf16", avx512 | Cpu::tAVX512_BF16},
          {"avx512fp16", avx512 | Cpu::tAVX512_FP16},
          {"amx-int8", Cpu::tAMX_TILE | Cpu::tAMX_INT8},
          {"amx-bf16", Cpu::tAMX_TILE | Cpu::tAMX_BF16}};
}

/// Newest first, each known by an extension that it was the first to have.
Rows families() {
  return {{"znver5", Cpu::tAMD | Cpu::tAVX512_VP2INTERSECT},
          {"znver4", Cpu::tAMD | Cpu::tAVX512F},
          {"znver3", Cpu::tAMD | Cpu::tVAES},
          {"znver2", Cpu::tAMD | Cpu::tSHA},
          {"sapphirerapids", Cpu::tINTEL | Cpu::tAVX512_FP16},
          {"icelake-server", Cpu::tINTEL | Cpu::tAVX512_VBMI2},
          {"skylake-avx512", Cpu::tINTEL | Cpu::tAVX512VL},
          {"alderlake", Cpu::tINTEL | Cpu::tAVX_VNNI},
          {"skylake", Cpu::tINTEL | Cpu::tAVX2},
          {"generic", Cpu::tSSE2}};
}

}  // namespace

std::vector<std::string> native_flags() {
  const Cpu cpu;
  const auto is_here = [&](const auto& row) { return cpu.has(row.second); };
  const Rows known = families();
  std::vector<std::string> flags = {
      "-march=x86-64", std::string("-mtune=") + std::ranges::find_if(known, is_here)->first};
  for (const auto& row : extensions()) {
    if (is_here(row)) {
      flags.push_back(std::string("-m") + row.first);
    }
  }
  return flags;
}

}  // namespace roofline::x86
