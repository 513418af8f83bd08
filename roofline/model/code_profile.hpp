// Where in its code a kernel spends its time, and how that code walks through memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "roofline/model/vocabulary.hpp"

namespace roofline {

/// A line of source or an instruction.
struct CodeText {
  std::string safe;   ///< Without comments, and without what may be part of a string.
  std::string whole;  ///< Empty where it is the same, and once a result is made safe to share.

  [[nodiscard]] const std::string& shown() const { return whole.empty() ? safe : whole; }
};

struct SourceLine {
  int line = 0;      ///< In the kernel's file.
  double share = 0;  ///< Of the kernel's time, with all that the line calls.
  CodeText text;     ///< Empty if the line is not of the kernel's own code.
};

struct LineProfile {
  /// As many samples of equal weight would make the shares as sure.
  double samples = 0;
  std::vector<SourceLine> lines;  ///< By their number.
};

/// With fewer samples, one standard error of a share can be over 11 points.
inline constexpr double kLeastCodeSamples = 20;

/// Of the time of all kernels. A kernel with less has no lines and no hot loop.
inline constexpr double kLeastListedShare = 0.01;

/// Leaves the few dozen lines with the largest shares.
void keep_hottest_lines(LineProfile& profile);

/// The loads or the stores of one width that move alike.
struct Stride {
  std::optional<std::int64_t>
      bytes;  ///< From one access to the next. Absent if it follows no rule.
  int access_bytes = 0;
  bool is_store = false;
  double share = 0;  ///< Of the kernel's accesses.

  auto fields() { return std::tie(bytes, access_bytes, is_store, share); }
};

/// Joins equal strides, and leaves the few with the largest shares, in that order.
std::vector<Stride> main_strides(std::span<const Stride> strides);

enum class CodeLanguage : std::uint8_t { assembly, ptx };

inline constexpr auto kCodeLanguages = std::to_array<Named<CodeLanguage>>({
    {CodeLanguage::assembly, "assembly"},
    {CodeLanguage::ptx, "ptx"},
});

constexpr const auto& table_of(CodeLanguage /*tag*/) {
  return kCodeLanguages;
}

struct ListedInstruction {
  std::string label;  ///< Its address in its file, or in PTX the label that branches name.
  CodeText text;
  int line = 0;      ///< In the kernel's file, or 0.
  double share = 0;  ///< Of the kernel's time, or in PTX of the instructions that its threads ran.
};

/// The loop with the largest share, without the loops inside it.
struct HotLoop {
  CodeLanguage language = CodeLanguage::assembly;
  bool is_loop = true;          ///< Otherwise it is the code of a function outside its loops.
  double share = 0;             ///< As of an instruction, with those that are left out.
  double samples = 0;           ///< As in `LineProfile`. PTX is counted, and has none.
  std::optional<double> trips;  ///< Of PTX: a thread's passes each time that it enters the loop.
  std::size_t left_out = 0;     ///< Instructions before and after those that are listed.
  std::vector<ListedInstruction> instructions;
};

/// Where the stretch to list starts and ends, in a loop whose instructions have these shares.
std::pair<std::size_t, std::size_t> stretch_to_list(std::span<const double> shares);

/// Whether a constant of an instruction may spell letters of a string, as an inlined `strcpy` or
/// `strcmp` has them. `moves_pointer` says that the instruction adds it to a 64-bit value.
bool may_be_text(std::int64_t constant, bool moves_pointer);

inline constexpr std::string_view kHiddenConstant = "<hidden>";

}  // namespace roofline
