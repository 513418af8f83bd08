// Finds where the loop that starts on a line begins and ends.
#include "analysis/source/loop_extent.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "roofline/text/parse.hpp"

namespace roofline::analysis {
namespace {

// It bounds the depth of the recursion.
constexpr std::size_t kMostLetters = 16'384;

/// Positions in a text.
struct TextRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

std::string_view word_at(std::string_view text, std::size_t at) {
  text = text.substr(std::min(at, text.size()));
  return text.substr(0, std::ranges::find_if_not(text, is_identifier_letter) - text.begin());
}

/// Each method takes a position, and returns the one after what it names.
class CStatements {
 public:
  explicit CStatements(std::string_view text) : text_(text) {}

  [[nodiscard]] std::vector<TextRange> starting_before(std::size_t limit, bool only_loops) const {
    std::vector<TextRange> found;
    for (std::size_t at = blank(0); at < limit; at = blank(at)) {
      const std::string_view word = word_at(text_, at);
      if (only_loops && word != "for" && word != "while" && word != "do") {
        at += std::max<std::size_t>(1, word.size());
        continue;
      }
      found.push_back({at, std::max(at + 1, statement(at))});
      at = found.back().end;
    }
    return found;
  }

  /// Or the body of a function. A call, an assignment or a macro could be a loop's work.
  [[nodiscard]] bool is_declaration(std::size_t at) const {
    const std::string_view word = word_at(text_, at);
    const std::string_view rest = text_.substr(blank(at + word.size()));
    if (word.empty()) {
      return rest.starts_with('{');
    }
    return rest.find_first_of("([=.+-/") != 0 && !rest.starts_with("*=");
  }

 private:
  /// White space, and the lines of the preprocessor.
  [[nodiscard]] std::size_t blank(std::size_t at) const {
    while (at < text_.size() &&
           (text_[at] == '#' || std::isspace(static_cast<unsigned char>(text_[at])) != 0)) {
      at = text_[at] == '#' ? std::min(text_.find('\n', at), text_.size()) : at + 1;
    }
    return at;
  }

  /// Up to the end of the first brackets that `closer` ends, or to a semicolon outside them.
  [[nodiscard]] std::size_t through(std::size_t at, char closer) const {
    for (int depth = 0; at < text_.size(); ++at) {
      const char letter = text_[at];
      depth += letter == '(' || letter == '{' ? 1 : letter == ')' || letter == '}' ? -1 : 0;
      if (depth < 0) {
        return at;
      }
      if (depth == 0 && (letter == closer || letter == ';')) {
        return at + 1;
      }
    }
    return text_.size();
  }

  [[nodiscard]] std::size_t statement(std::size_t at) const {
    at = blank(at);
    const std::string_view word = word_at(text_, at);
    if (word == "do") {
      return through(statement(at + word.size()), ';');
    }
    if (word != "for" && word != "while" && word != "switch" && word != "if") {
      return through(at, '}');
    }
    at = statement(through(at, ')'));
    const std::size_t next = blank(at);
    return word == "if" && word_at(text_, next) == "else" ? statement(next + 4) : at;
  }

  std::string_view text_;
};

struct FortranStatement {
  TextRange extent;
  std::string label;
  std::string words;  ///< In lower case, after its label and its construct's name.
};

std::vector<FortranStatement> fortran_statements(const std::string& text, bool is_fixed_form) {
  std::vector<FortranStatement> statements;
  std::size_t begin = 0;
  for (std::size_t end = 0; (end = text.find_first_of(";\n", end)) != std::string::npos; ++end) {
    const std::string_view own = trimmed(std::string_view(text).substr(begin, end - begin));
    const std::size_t next = std::min(text.find_first_not_of('\n', end), text.size());
    if (text[end] == '\n' &&
        (own.ends_with('&') || (is_fixed_form && continues_fixed_form(text.substr(next, 6))))) {
      continue;
    }
    const std::size_t digits = std::min(own.find_first_not_of("0123456789"), own.size());
    std::string_view words = trimmed(own.substr(digits));
    if (const std::string_view rest = trimmed(words.substr(word_at(words, 0).size()));
        rest.starts_with(':') && !rest.starts_with("::")) {
      words = trimmed(rest.substr(1));
    }
    if (!own.empty()) {
      statements.push_back({{static_cast<std::size_t>(own.data() - text.data()), end},
                            std::string(own.substr(0, digits)),
                            lower_case(words)});
    }
    begin = end + 1;
  }
  return statements;
}

/// Keeps the label that ends each open loop, which is empty for one that `end do` ends.
void follow_do_loops(const FortranStatement& statement, std::vector<std::string>& open) {
  const std::string_view first = word_at(statement.words, 0);
  const std::string_view rest = trimmed(std::string_view(statement.words).substr(first.size()));
  const std::size_t depth = open.size();
  while (!statement.label.empty() && !open.empty() && open.back() == statement.label) {
    open.pop_back();
  }
  if (first == "do" && !rest.starts_with('=') && !rest.starts_with('(')) {
    open.emplace_back(rest.substr(0, rest.find_first_not_of("0123456789")));
  } else if (depth > 0 && open.size() == depth &&
             (first == "enddo" || (first == "end" && word_at(rest, 0) == "do"))) {
    open.pop_back();
  }
}

std::vector<TextRange> fortran_starting_before(const std::vector<FortranStatement>& statements,
                                               std::size_t limit, bool only_loops) {
  std::vector<TextRange> found;
  std::vector<std::string> open;
  for (const FortranStatement& statement : statements) {
    const bool was_open = !open.empty();
    if (!was_open && statement.extent.begin >= limit) {
      break;
    }
    follow_do_loops(statement, open);
    if (was_open) {
      found.back().end = statement.extent.end;
    } else if (!open.empty() || !only_loops) {
      found.push_back(statement.extent);
    }
  }
  return found;
}

bool is_directive(const std::string& line, Syntax syntax) {
  const std::string_view text = trimmed(line);
  if (syntax == Syntax::c) {
    return text.starts_with('#') && trimmed(text.substr(1)).starts_with("pragma");
  }
  return text.size() > 1 && (text.front() == '!' || text[1] == '$');
}

/// How many of the first lines are directives, as a parallel loop starts with.
std::size_t count_directives(std::span<const std::string> lines, Syntax syntax) {
  std::size_t count = 0;
  while (count + 1 < lines.size() &&
         (is_directive(lines[count], syntax) ||
          (count > 0 && (trimmed(lines[count]).empty() || lines[count - 1].ends_with('\\'))))) {
    ++count;
  }
  return count;
}

}  // namespace

std::vector<std::string> own_code(std::span<const std::string> lines, Syntax syntax, bool is_loop) {
  const std::span<const std::string> directives = lines.first(count_directives(lines, syntax));
  std::string text;
  for (const std::string& line : lines.subspan(directives.size())) {
    text += line + "\n";
  }
  text = text.substr(0, kMostLetters) + "\n";
  const auto find = [&, limit = text.find('\n')](bool only_loops) {
    return syntax == Syntax::c ? CStatements(text).starting_before(limit, only_loops)
                               : fortran_starting_before(
                                     fortran_statements(text, syntax == Syntax::fixed_form_fortran),
                                     limit, only_loops);
  };
  std::vector<TextRange> extents = find(is_loop);
  if (extents.empty()) {
    extents = find(false);
    std::erase_if(extents, [&](const TextRange& own) {
      return is_loop && syntax == Syntax::c && CStatements(text).is_declaration(own.begin);
    });
  }
  std::string own = extents.empty() ? "" : text.substr(0, text.find_first_not_of(" \t"));
  for (const auto& [begin, end] : extents) {
    own += text.substr(begin, end - begin) + (syntax == Syntax::c ? " " : "; ");
  }
  own.resize(own.size() - (extents.empty() ? 0 : syntax == Syntax::c ? 1 : 2));
  std::vector<std::string> kept(directives.begin(), directives.end());
  std::ranges::move(split(own, "\n"), std::back_inserter(kept));
  return kept;
}

}  // namespace roofline::analysis
