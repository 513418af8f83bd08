// Copies each kernel's lines from its source.
#include "analysis/source/source_lines.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "analysis/source/loop_extent.hpp"
#include "analysis/source/source_lexer.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::analysis {
namespace {

constexpr std::size_t kMostLines = 12;
constexpr std::size_t kLongestLoopLines = 1000;
constexpr std::size_t kMostColumns = 200;

std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    std::ifstream in(path);
    for (std::string line; std::getline(in, line);) {
      line.erase(line.find_last_not_of(" \t\r") + 1);
      lines.push_back(line);
    }
  }
  return lines;
}

/// By indentation, which serves every language.
std::vector<std::string> statement_at(std::span<const std::string> lines) {
  const auto indent_of = [](const std::string& line) { return line.find_first_not_of(" \t"); };
  std::vector<std::string> statement;
  // A parallel loop starts at its pragma.
  while (lines.size() > 1 &&
         (trimmed(lines.front()).starts_with('#') || trimmed(lines.front()).starts_with("!$"))) {
    statement.push_back(lines.front());
    lines = lines.subspan(1);
  }
  statement.push_back(lines.front());
  for (const std::string& line : lines.subspan(1)) {
    const std::string word = lower_case(trimmed(line));
    const bool is_inside = word.empty() || indent_of(line) > indent_of(lines.front()) ||
                           word.starts_with('{') || word.starts_with('#');
    const bool closes = !is_inside && indent_of(line) == indent_of(lines.front()) &&
                        (word.starts_with('}') || word.starts_with("end"));
    if (is_inside || closes) {
      statement.push_back(line);
    }
    if (!is_inside) {
      break;
    }
  }
  while (statement.size() > 1 &&
         (statement.back().empty() || trimmed(statement.back())[0] == '#')) {
    statement.pop_back();
  }
  return statement;
}

std::string shortened(const std::string& line) {
  return line.substr(0, std::min(line.find_last_not_of(" \t") + 1, kMostColumns));
}

/// A statement often goes on over several lines, of which one has the samples.
void add_neighbours(Kernel& kernel, std::span<const std::string> code) {
  std::map<int, SourceLine> lines;
  for (const SourceLine& own : kernel.by_line.lines) {
    lines[own.line] = own;
    for (const std::ptrdiff_t line : {own.line - 1L, own.line + 1L}) {
      const std::ptrdiff_t index = line - kernel.line;
      if (own.share > 0 && index >= 0 && index < std::ssize(code) &&
          !trimmed(code[index]).empty()) {
        lines.try_emplace(static_cast<int>(line), SourceLine{static_cast<int>(line)});
      }
    }
  }
  kernel.by_line.lines = mapped(lines, [](const auto& entry) { return entry.second; });
}

/// `code` starts at the kernel's line.
void set_sampled_lines(Kernel& kernel, std::span<const std::string> code,
                       std::string CodeText::* text) {
  for (SourceLine& own : kernel.by_line.lines) {
    if (const int index = own.line - kernel.line; index >= 0 && index < std::ssize(code)) {
      own.text.*text = shortened(code[index]);
    }
    own.text.whole = own.text.whole == own.text.safe ? "" : own.text.whole;
  }
}

void set_source(Kernel& kernel, std::vector<std::string> lines) {
  for (std::string& line : lines) {
    line = shortened(line);
  }
  while (!lines.empty() && lines.back().empty()) {
    lines.pop_back();
  }
  kernel.source = std::move(lines);
}

/// A function that was called or launched as a kernel has code of its own. What a program does in
/// a function besides its loops has none: its lines are those before and after them.
std::vector<std::string> safe_lines(const Kernel& kernel, std::span<const std::string> code) {
  const bool was_called = kernel.calls && !kernel.work.counted_share;
  return kernel.is_loop || was_called ? own_code(code, syntax_of(kernel.file), kernel.is_loop)
                                      : std::vector<std::string>();
}

/// Reads each file once.
class SourceFiles {
 public:
  explicit SourceFiles(bool keeps_only_code) : keeps_only_code_(keeps_only_code) {}

  /// From the kernel's own line on. Empty if the file lacks that.
  std::span<const std::string> lines_at(const Kernel& kernel, std::size_t most = kMostLines) {
    if (kernel.line <= 0) {
      return {};
    }
    const auto [file, is_new] = files_.try_emplace(kernel.file);
    std::vector<std::string>& lines = file->second;
    if (is_new) {
      lines = lines_of(kernel.file);
      // A comment or a string may have begun on any earlier line.
      lines = keeps_only_code_ ? code_only(lines, syntax_of(kernel.file)) : lines;
    }
    const std::size_t first = std::min<std::size_t>(kernel.line - 1, lines.size());
    return std::span(lines).subspan(first, std::min(lines.size() - first, most));
  }

 private:
  bool keeps_only_code_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace

void add_source_lines(std::span<Kernel* const> kernels) {
  SourceFiles files(/*keeps_only_code=*/true);
  for (Kernel* kernel : kernels) {
    set_source(*kernel, safe_lines(*kernel, files.lines_at(*kernel)));
    if (!kernel->by_line.lines.empty()) {
      const std::vector<std::string> code =
          safe_lines(*kernel, files.lines_at(*kernel, kLongestLoopLines));
      add_neighbours(*kernel, code);
      set_sampled_lines(*kernel, code, &CodeText::safe);
    }
  }
}

void add_whole_source_lines(std::span<Kernel* const> kernels) {
  SourceFiles files(/*keeps_only_code=*/false);
  for (Kernel* kernel : kernels) {
    if (const std::span<const std::string> lines = files.lines_at(*kernel); !lines.empty()) {
      set_source(*kernel, statement_at(lines));
      set_sampled_lines(*kernel, files.lines_at(*kernel, SIZE_MAX), &CodeText::whole);
    }
  }
}

void strip_source_lines(Kernel& kernel) {
  set_source(kernel, safe_lines(kernel, code_only(kernel.source, syntax_of(kernel.file))));
}

}  // namespace roofline::analysis
