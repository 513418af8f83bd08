// Numbers and names as people read them in a terminal.
#include "roofline/text/display.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace roofline {
namespace {

struct Character {
  utf8proc_int32_t code = 0;  ///< 0 for a byte that starts none.
  std::size_t bytes = 1;

  [[nodiscard]] int columns() const { return code == 0 ? 1 : utf8proc_charwidth(code); }
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<std::size_t>(bytes)} : Character{};
}

}  // namespace

std::string three_digits(double value) {
  if (value == 0) {
    return "0";
  }
  // A quotient of a saved result's figures can overflow.
  if (!std::isfinite(value)) {
    return "?";
  }
  // 0.9995 is where three digits round up to the next power of ten.
  const int magnitude = static_cast<int>(std::floor(std::log10(std::abs(value) / 0.9995)));
  if (magnitude < -3 || magnitude > 5) {
    return fmt::format("{:.1e}", value);
  }
  return fmt::format("{:.{}f}", value, std::max(0, 2 - magnitude));
}

std::string with_prefix(double value, std::string_view unit) {
  constexpr std::array kPrefixes = {"n", "u", "m", "", "k", "M", "G", "T", "P"};
  constexpr int kNone = 3;
  // People count long times in seconds, and slow rates without "milli".
  const bool is_time = unit == "s";
  int step = value > 0 && std::isfinite(value)
                 ? static_cast<int>(std::floor(std::log10(value / 0.9995) / 3))
                 : 0;
  step = is_time ? std::clamp(step, -kNone, 0) : std::clamp(step, 0, 5);
  return fmt::format("{} {}{}", three_digits(value / std::pow(1e3, step)),
                     kPrefixes.at(step + kNone), unit);
}

std::string op_rate(double ops_per_second, DType dtype) {
  return with_prefix(ops_per_second, row(dtype).floating ? "FLOP/s" : "op/s");
}

std::string binary_size(double bytes) {
  constexpr std::array kUnitNames = {"B", "KiB", "MiB", "GiB"};
  std::size_t step = 0;
  for (; bytes >= 1024 && step + 1 < kUnitNames.size(); ++step) {
    bytes /= 1024;
  }
  return fmt::format("{:.4g} {}", bytes, kUnitNames.at(step));
}

std::string counted(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    // XML has no U+FFFE and U+FFFF.
    const bool control = utf8proc_category(code) == UTF8PROC_CATEGORY_CC || (code | 1) == 0xFFFF;
    const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    clean += control || reorders ? "?" : text.substr(0, bytes);
    text.remove_prefix(bytes);
  }
  return clean;
}

int display_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) {
    const Character first = first_character(text);
    width += first.columns();
    text.remove_prefix(first.bytes);
  }
  return width;
}

std::string keep_ends(std::string_view text, int columns) {
  int width = display_width(text);
  if (width <= columns) {
    return std::string(text);
  }
  int room = columns - 2;
  // What `keep_start` has cut has no true end.
  const int for_end = text.ends_with("...") ? 0 : room * 2 / 5;
  const std::string_view whole = text;
  std::string kept;
  while (!text.empty() && first_character(text).columns() <= room - for_end) {
    const Character first = first_character(text);
    kept += text.substr(0, first.bytes);
    room -= first.columns();
    width -= first.columns();
    text.remove_prefix(first.bytes);
  }
  while (!text.empty() && width > room) {
    const Character first = first_character(text);
    width -= first.columns();
    text.remove_prefix(first.bytes);
  }
  // A part of a number would be read as another number.
  const auto splits_number = [&](std::size_t at) {
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    return at > 0 && at < whole.size() && is_digit(whole[at - 1]) && is_digit(whole[at]);
  };
  while (splits_number(kept.size())) {
    kept.pop_back();
  }
  while (splits_number(whole.size() - text.size())) {
    text.remove_prefix(1);
  }
  return fmt::format("{}..{}", kept, for_end > 0 ? text : "");
}

std::string keep_start(std::string_view text, std::size_t bytes) {
  std::size_t end = 0;
  while (end < std::min(bytes, text.size())) {
    end += first_character(text.substr(end)).bytes;
  }
  return std::string(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

std::string without_template_arguments(std::string_view name) {
  std::string shorter;
  int depth = 0;
  for (const char letter : name) {
    const bool in_operator = shorter.ends_with("operator") || shorter.ends_with("operator<");
    if (letter == '>' && depth > 0) {
      --depth;
    }
    if (depth == 0) {
      shorter += letter;
    }
    if (letter == '<' && (depth > 0 || !in_operator)) {
      ++depth;
    }
  }
  return depth == 0 ? shorter : std::string(name);
}

std::string short_name(const std::string& name) {
  constexpr std::size_t kLongest = 32;
  return name.size() <= kLongest ? name : without_template_arguments(name);
}

std::string wrap(std::string_view text, int columns, int indent) {
  std::string wrapped;
  int used = 0;
  bool line_is_empty = true;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    if (!line_is_empty && used + 1 + display_width(word) > columns) {
      wrapped += "\n" + std::string(indent, ' ');
      used = indent;
    } else if (!line_is_empty) {
      wrapped += ' ';
      ++used;
    }
    wrapped += word;
    used += display_width(word);
    line_is_empty = false;
  }
  return wrapped + "\n";
}

std::string styled(std::string_view text, std::string_view code, const Terminal& terminal) {
  if (!terminal.colour || code.empty()) {
    return std::string(text);
  }
  return fmt::format("\x1b[{}m{}\x1b[0m", code, text);
}

}  // namespace roofline
