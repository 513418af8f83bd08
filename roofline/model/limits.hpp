// The limits on the size and nesting of each input. docs/limits.md lists them.
//
// Each is checked before the memory that it bounds is taken, so a refusal needs under 1 GB.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "roofline/model/error.hpp"

namespace roofline::limits {

struct Limit {
  std::size_t most;
  std::string_view what;
  std::size_t unit = 1;  ///< Of `most`, as `what` names it.

  [[nodiscard]] constexpr std::size_t count() const { return most * unit; }

  [[nodiscard]] std::string refusal() const {
    return fmt::format("more than {} {}, which is the limit", most, what);
  }

  void check(std::size_t found) const {
    if (found > count()) {
      throw Error(refusal());
    }
  }
};

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

inline constexpr Limit kFile{256, "MiB in a file", kMiB};

inline constexpr Limit kNesting{64, "levels of nesting"};
inline constexpr Limit kJsonValues{16'000'000, "values in JSON"};
// yaml-cpp holds all the tokens of a list in brackets at once: up to 250 bytes for each letter.
inline constexpr Limit kYaml{2, "MiB of YAML", kMiB};
// Aliases can make a short text stand for an endless document.
inline constexpr Limit kYamlValues{1'000'000, "values with the aliases written out"};
inline constexpr Limit kYamlText{64, "MiB with the aliases written out", kMiB};

inline constexpr Limit kKernels{100'000, "kernels"};
inline constexpr Limit kCodeEntries{1000, "lines, strides or instructions of a kernel"};
inline constexpr Limit kFigures{10'000, "figures in a list"};

inline constexpr Limit kCsvColumns{65'536, "columns"};
inline constexpr Limit kCsvRows{2'000'000, "rows"};
inline constexpr Limit kCsvCells{16'000'000, "cells"};
inline constexpr Limit kCsvPreamble{8, "MiB up to the end of the header", kMiB};

inline constexpr Limit kSizes{64, "sizes"};
inline constexpr Limit kSweep{1000, "points in a sweep"};
inline constexpr Limit kArguments{50'000, "arguments over all points"};
inline constexpr Limit kFormula{1000, "letters in a formula"};
inline constexpr Limit kFormulaNesting{32, "levels in a formula"};
inline constexpr Limit kDimensions{64, "dimensions"};
inline constexpr Limit kElements{std::size_t{1} << 48U, "elements in an array"};
inline constexpr Limit kNpyHeader{64, "KiB in the header", kKiB};

inline constexpr Limit kPtxScopes{256, "levels of braces"};
inline constexpr Limit kPtxBrackets{16, "levels of brackets in an operand"};
inline constexpr Limit kPtxTargets{2'000'000, "targets of all indirect branches"};

inline constexpr Limit kModuleCounters{4'000'000, "counters in one object file"};

}  // namespace roofline::limits
