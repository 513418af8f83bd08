// Formats an instruction, once whole and once without the constants that may spell a string.
#include "features/machine_code/assembly_text.hpp"

#include <algorithm>

#include "roofline/text/parse.hpp"

namespace roofline::machine_code {
namespace {

ZydisFormatter intel_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const ZydisFormatterProperty padding :
       {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_AUTO);
  return formatter;
}

/// That is its immediate, or what a `lea` adds. Those of shifts and of vector instructions only
/// choose bits and lanes.
bool last_constant_may_be_text(const Instruction& instruction) {
  const ZydisDecodedInstruction& decoded = instruction.decoded;
  const std::string_view mnemonic = instruction.mnemonic();
  const ZydisDecodedOperand& first = instruction.all_operands[0];
  const bool moves_pointer = is_among(mnemonic, "add sub lea imul") && first.size == 64;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA) {
    return !instruction.relative_operand() &&
           may_be_text(instruction.all_operands[1].mem.disp.value, moves_pointer);
  }
  return decoded.raw.imm[0].size > 0 && decoded.raw.imm[0].is_relative == 0 &&
         std::ranges::none_of(instruction.operands(), is_vector_register) &&
         !is_among(mnemonic, "shl shr sar rol ror rorx shld shrd bt bts btr btc") &&
         may_be_text(decoded.raw.imm[0].value.s, moves_pointer);
}

}  // namespace

CodeText assembly_text(const Instruction& instruction) {
  static const ZydisFormatter kFormatter = intel_formatter();
  // The operands that were decoded are those of another instruction.
  if (!instruction.newer_mnemonic.empty()) {
    return {std::string(instruction.newer_mnemonic) + " ..."};
  }
  std::array<char, 256> buffer{};
  if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_INVALID ||
      ZYAN_FAILED(ZydisFormatterFormatInstruction(
          &kFormatter, &instruction.decoded, instruction.all_operands.data(),
          instruction.decoded.operand_count_visible, buffer.data(), buffer.size(),
          instruction.address, nullptr))) {
    return {"(unknown)"};
  }
  const std::string whole = buffer.data();
  const std::size_t start = whole.rfind("0x");
  if (start == std::string::npos || !last_constant_may_be_text(instruction)) {
    return {whole};
  }
  const std::size_t end = whole.find_first_not_of("0123456789abcdef", start + 2);
  return {std::string(whole).replace(start, std::min(end, whole.size()) - start, kHiddenConstant),
          whole};
}

}  // namespace roofline::machine_code
