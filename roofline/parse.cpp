// Turns the words that people and files use into the model's enumerations.
#include "roofline/parse.hpp"

#include <algorithm>
#include <cctype>

namespace roofline {

bool is_among(std::string_view text, std::string_view words) {
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (std::ranges::equal(text, word, same_letter)) {
      return true;
    }
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
  return false;
}

}  // namespace roofline
