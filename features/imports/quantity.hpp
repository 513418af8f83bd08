// Reads numbers as people and locales write them, with their units.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace roofline::imports {

/// The decimal mark of one file, from those of its numbers that can be read in only one way.
class DecimalMark {
 public:
  void see(std::string_view cell);

  /// Nothing if no number shows it, or if they disagree.
  [[nodiscard]] std::optional<char> known() const;
  [[nodiscard]] bool is_mixed() const { return point_ && comma_; }

 private:
  bool point_ = false;
  bool comma_ = false;
};

struct Quantity {
  double number = 0;
  std::string unit;  ///< The text after the number.
};

/// Whether it is like "1,500", where the mark may part thousands or decimals.
bool is_ambiguous(std::string_view cell);

/// `mark` is the decimal mark of an ambiguous number. Nothing unless it starts with a number from
/// 0 up.
std::optional<Quantity> read_quantity(std::string_view cell, char mark);

enum class Dimension : std::uint8_t { seconds, bytes, count, hertz };

/// Of a unit such as "ms" or "GiB", in any letter case. 1 for none.
std::optional<double> scale_of(std::string_view unit, Dimension dimension);

}  // namespace roofline::imports
