// What a saved result holds of the user's arguments, definitions and source.
#include "analysis/source/safe_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <string_view>

#include "analysis/source/source_lexer.hpp"
#include "analysis/source/source_lines.hpp"
#include "roofline/placement/code_sums.hpp"
#include "roofline/text/parse.hpp"
#include "system/program_command.hpp"

namespace roofline::analysis {
namespace {

constexpr std::string_view kHidden = "<hidden>";
constexpr std::string_view kDigits = "0123456789";

// A longer name or run of digits is more likely a key.
constexpr std::size_t kLongestOptionName = 48;
constexpr std::size_t kMostDigits = 20;

constexpr std::string_view kNumberSuffixes =
    "f u l ul ll ull k m g t kb mb gb kib mib gib s ms us %";

// After a name that has one of the first words anywhere, or ends in one of the others, not even a
// number is kept.
constexpr auto kSecretWords =
    std::to_array<std::string_view>({"passw", "passphrase", "secret", "credential", "apikey"});
constexpr auto kSecretEndings = std::to_array<std::string_view>({"pass", "pwd", "token", "key"});

// The values of these flags are words of the compiler's.
constexpr std::string_view kFlagsWithWords =
    "-march -mtune -mcpu -mfpmath -std --std -stdlib -ffp-contract -ffp-model -fopenmp -flto "
    "-fveclib -fuse-ld -fsanitize -fvisibility -arch --gpu-architecture --cuda-gpu-arch --target";

/// "512", "-1.5e3", "64k", and lists such as "128x128" or "1,2,4".
bool is_numeric(std::string_view text) {
  const auto take_digits = [&] {
    const std::size_t count = std::min(text.find_first_not_of(kDigits), text.size());
    text.remove_prefix(count);
    return count;
  };
  const auto take_one_of = [&](std::string_view letters) {
    const bool is_next = !text.empty() && letters.find(text.front()) != std::string_view::npos;
    text.remove_prefix(is_next ? 1 : 0);
    return is_next;
  };
  do {
    take_one_of("+-");
    std::size_t digits = take_digits();
    digits += take_one_of(".") ? take_digits() : 0;
    if (digits == 0 || digits > kMostDigits) {
      return false;
    }
    if (take_one_of("eE")) {
      take_one_of("+-");
      if (const std::size_t exponent = take_digits(); exponent == 0 || exponent > 3) {
        return false;
      }
    }
  } while (take_one_of(",x:"));
  return text.empty() || is_among(text, kNumberSuffixes);
}

bool names_a_file(std::string_view text) {
  std::error_code ignored;
  return std::filesystem::exists(text, ignored);
}

/// "PGPASSWORD", "--api-key", "-DKEY_2".
bool names_a_secret(std::string_view name) {
  name.remove_prefix(name.starts_with("-D") ? 2 : 0);
  const std::string lower = lower_case(name.substr(0, name.find_last_not_of("0123456789_-") + 1));
  return std::ranges::any_of(kSecretWords,
                             [&](auto word) { return lower.find(word) != std::string::npos; }) ||
         std::ranges::any_of(kSecretEndings, [&](auto word) { return lower.ends_with(word); }) ||
         lower.substr(lower.find_last_of("-_.") + 1) == "pin";
}

/// How many of its first letters could be the name of an option or a variable.
std::size_t length_of_name(std::string_view word) {
  const std::size_t dashes = word.starts_with("--") ? 2 : word.starts_with('-') ? 1 : 0;
  const std::size_t length = std::ranges::find_if_not(word,
                                                      [&](char letter) {
                                                        return is_identifier_letter(letter) ||
                                                               letter == '.' ||
                                                               (dashes > 0 && letter == '-');
                                                      }) -
                             word.begin();
  const bool is_name = length > dashes && length <= kLongestOptionName && word[dashes] != '-' &&
                       kDigits.find(word[dashes]) == std::string_view::npos;
  return is_name ? length : 0;
}

/// Keeps option names, numbers and the names of files, and notes what it hides.
class WordFilter {
 public:
  void filter(std::vector<std::string>& words, bool are_flags) {
    bool follows_secret_name = false;
    for (std::string& word : words) {
      const bool is_secret =
          follows_secret_name &&
          !(word.starts_with("--") && is_plain_word(word.substr(0, word.find('='))));
      follows_secret_name =
          word.starts_with('-') && word.find('=') == std::string::npos && names_a_secret(word);
      word = is_secret ? secret_value(word) : safe_word(word, are_flags);
    }
  }

  /// A message may quote a command. Its plain words are left, since they may be our own.
  void filter_message(std::string& message) const {
    constexpr std::size_t kShortest = 4;
    for (const std::string& secret : hidden_) {
      if (secret.size() < kShortest || is_plain_word(secret)) {
        continue;
      }
      for (std::size_t at = 0; (at = message.find(secret, at)) != std::string::npos;
           at += kHidden.size()) {
        message.replace(at, secret.size(), kHidden);
      }
    }
  }

 private:
  static bool is_plain_word(std::string_view text) {
    return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-") == std::string_view::npos;
  }

  std::string hide(std::string_view text) {
    hidden_.emplace_back(text);
    return std::string(kHidden);
  }

  std::string value(std::string_view text) {
    return text.empty() || is_numeric(text) || names_a_file(text) ? std::string(text) : hide(text);
  }

  std::string secret_value(std::string_view text) {
    return text.empty() || names_a_file(text) ? std::string(text) : hide(text);
  }

  std::string safe_word(const std::string& word, bool is_flag) {
    if (word == "-" || word == "--" || is_numeric(word) || names_a_file(word) ||
        (word.find('/') == std::string::npos && find_in_path(word))) {
      return word;
    }
    const std::string name = word.substr(0, length_of_name(word));
    const std::string_view rest = std::string_view(word).substr(name.size());
    const bool is_short = name.starts_with('-') && !name.starts_with("--");
    if (is_short && !is_option_name(name, is_flag)) {
      const std::string_view attached = std::string_view(word).substr(2);
      return word.substr(0, 2) + (word[1] == 'p' ? secret_value(attached) : value(attached));
    }
    // Base64 ends in its signs.
    if (!name.empty() && rest.starts_with('=') &&
        (name.starts_with('-') || rest.find_first_not_of('=') != std::string_view::npos)) {
      if (is_flag && is_among(name, kFlagsWithWords)) {
        return word;
      }
      return name + "=" +
             (names_a_secret(name) ? secret_value(rest.substr(1)) : value(rest.substr(1)));
    }
    if (name.starts_with('-')) {
      // The tail of "-std=c++20" has gone above; that of "-lstdc++" is part of its name.
      return rest.empty() || rest == "++" ? word : name + hide(rest);
    }
    return word.starts_with('@') ? "@" + value(word.substr(1)) : value(word);
  }

  /// After one dash, a letter may have its value attached: "-Iinclude", "-n100", "-pSECRET".
  static bool is_option_name(std::string_view name, bool is_flag) {
    if (is_flag) {
      return !name.starts_with("-I") && !name.starts_with("-L");
    }
    return name.size() == 2 || name.starts_with("-D") ||
           (is_plain_word(name) && !name.starts_with("-p")) || names_a_secret(name);
  }

  std::vector<std::string> hidden_;
};

void hide_words(Result& result) {
  WordFilter words;
  words.filter(result.program.arguments, /*are_flags=*/false);
  words.filter(result.program.flags, /*are_flags=*/true);
  for (std::string& warning : result.warnings) {
    words.filter_message(warning);
  }
  if (result.program.partial) {
    words.filter_message(*result.program.partial);
  }
  for (Result* device : devices_of(result)) {
    for (Rank& rank : device->ranks) {
      if (rank.partial) {
        words.filter_message(*rank.partial);
      }
    }
  }
}

std::vector<Kernel*> all_kernels_of(Result& result) {
  std::vector<Kernel*> kernels;
  for (Result* device : devices_of(result)) {
    std::ranges::copy(kernels_of(*device), std::back_inserter(kernels));
    for (Rank& rank : device->ranks) {
      for (Kernel& kernel : rank.kernels) {
        kernels.push_back(&kernel);
      }
    }
  }
  return kernels;
}

void drop_whole_code(Kernel& kernel) {
  for (SourceLine& own : kernel.by_line.lines) {
    own.text.whole.clear();
  }
  if (kernel.work.hot_loop) {
    auto loop = std::make_shared<HotLoop>(*kernel.work.hot_loop);
    for (ListedInstruction& own : loop->instructions) {
      own.text.whole.clear();
    }
    kernel.work.hot_loop = std::move(loop);
  }
}

}  // namespace

void prepare_to_save(Result& result, SavedText text) {
  for (Result* device : devices_of(result)) {
    drop_minor_listings(kernels_of(*device));
  }
  if (text == SavedText::whole) {
    add_whole_source_lines(all_kernels_of(result));
  } else {
    hide_words(result);
    for (Kernel* kernel : all_kernels_of(result)) {
      drop_whole_code(*kernel);
    }
  }
}

MessageFilter message_filter(std::vector<std::string> arguments, std::vector<std::string> flags) {
  WordFilter words;
  words.filter(arguments, /*are_flags=*/false);
  words.filter(flags, /*are_flags=*/true);
  return [words](std::string& message) { words.filter_message(message); };
}

Result with_safe_text(Result result) {
  hide_words(result);
  for (Kernel* kernel : all_kernels_of(result)) {
    strip_source_lines(*kernel);
    drop_whole_code(*kernel);
  }
  return result;
}

}  // namespace roofline::analysis
