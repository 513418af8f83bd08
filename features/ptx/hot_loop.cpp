// Finds the loop of a kernel that runs most instructions, and copies its text without comments.
#include "features/ptx/hot_loop.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "features/ptx/tokens.hpp"
#include "roofline/model/flow_loops.hpp"
#include "roofline/model/lists.hpp"

namespace roofline::ptx {
namespace {

std::optional<int> branch_target(const Instruction& instruction) {
  return instruction.opcode == "bra" && !instruction.operands.empty() &&
                 instruction.operands.back().kind == Operand::Kind::label
             ? std::optional(instruction.operands.back().index)
             : std::nullopt;
}

bool ends_block(const Instruction& instruction) {
  return instruction.is("bra brx ret exit trap");
}

/// A function's instructions, by the innermost loop that has each.
struct FunctionLoops {
  FunctionLoops(const Function& function, const InstructionRuns& all) : function(&function) {
    // Finding the loops takes up to the square of the blocks.
    constexpr std::size_t kMostBlocks = 4096;
    const std::vector<Instruction>& body = function.instructions;
    std::vector<int> block_of;
    for (std::size_t i = 0; i < body.size(); ++i) {
      const bool starts = i > 0 && (body[i].has_label || ends_block(body[i - 1]));
      block_of.push_back(i == 0 ? 0 : block_of.back() + (starts ? 1 : 0));
      runs.push_back(all.contains(&body[i]) ? all.at(&body[i]) : 0);
    }
    Edges edges(block_of.back() + 1);
    if (edges.size() > kMostBlocks) {
      return;
    }
    for (std::size_t i = 0; i < body.size(); ++i) {
      std::vector<int>& next = edges[block_of[i]];
      if (const std::optional<int> target = branch_target(body[i])) {
        next.push_back(block_of.at(*target));
      } else if (body[i].opcode == "brx" && !body[i].operands.empty()) {
        for (const Operand& label : body[i].operands.back().parts) {
          if (label.kind == Operand::Kind::label) {
            next.push_back(block_of.at(label.index));
          }
        }
        has_computed_branch = true;
      }
      if (i + 1 < body.size() && block_of[i + 1] != block_of[i] &&
          (body[i].guard || !ends_block(body[i]))) {
        next.push_back(block_of[i + 1]);
      }
    }
    const LoopNest nest(edges);
    for (std::size_t i = 0; i < body.size(); ++i) {
      members[nest.innermost[block_of[i]]].push_back(i);
    }
    for (int loop = 0; loop < std::ssize(nest.loops); ++loop) {
      if (nest.loops[loop].children.empty()) {
        headers[loop] =
            std::ranges::lower_bound(block_of, nest.loops[loop].header) - block_of.begin();
      }
    }
  }

  [[nodiscard]] double runs_in(int loop) const {
    return std::accumulate(members.at(loop).begin(), members.at(loop).end(), 0.0,
                           [&](double sum, std::size_t i) { return sum + runs[i]; });
  }

  /// Of an innermost loop: the threads that came to its header, over those that came from outside.
  [[nodiscard]] std::optional<double> trips_of(int loop) const {
    if (!headers.contains(loop) || has_computed_branch) {
      return std::nullopt;
    }
    const std::vector<Instruction>& body = function->instructions;
    const auto is_inside = [&](std::size_t i) {
      return std::ranges::binary_search(members.at(loop), i);
    };
    std::vector<double> arrivals(body.size() + 1);
    double entries = 0;
    const auto lead = [&](std::size_t from, std::size_t to, double threads) {
      arrivals[to] += threads;
      entries += !is_inside(from) && is_inside(to) ? threads : 0;
    };
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (const std::optional<int> target = branch_target(body[i])) {
        lead(i, *target, runs[i]);
      }
    }
    for (std::size_t i = 0; i < body.size(); ++i) {
      arrivals[i] = body[i].guard ? arrivals[i] : runs[i];
      lead(i, i + 1, arrivals[i] - (ends_block(body[i]) ? runs[i] : 0));
    }
    return entries > 0 ? std::optional(arrivals[headers.at(loop)] / entries) : std::nullopt;
  }

  const Function* function;
  std::vector<double> runs;
  std::map<int, std::vector<std::size_t>> members;  ///< -1 has those in no loop.
  std::map<int, std::size_t> headers;               ///< Of the innermost loops.
  bool has_computed_branch = false;
};

/// Without its semicolon.
std::vector<Token> tokens_of(const Module& module, const Instruction& instruction) {
  constexpr std::size_t kMostTokens = 600;
  std::vector<Token> tokens;
  Tokens in(std::string_view(module.text).substr(instruction.offset), module.name);
  while (!in.peek().text.empty() && in.peek().text != ";" && tokens.size() < kMostTokens) {
    tokens.push_back(in.take());
  }
  return tokens;
}

/// What stands in square brackets is an offset, and a number such as 0f3F800000 is a float.
bool may_spell_text(const Token& token, const Instruction& instruction, bool is_in_address,
                    std::ptrdiff_t later_operands) {
  if (token.text.starts_with('"')) {
    return true;
  }
  if (!token.is_number() || is_in_address || token.text.find_first_of("fFdD") == 1 ||
      instruction.is("bar barrier") ||
      (instruction.is("shl shr shf lop3") && later_operands == 0) ||
      (instruction.is("bfe bfi") && later_operands <= 1) ||
      (instruction.is("shfl") && later_operands <= 2)) {
    return false;
  }
  const bool moves_pointer = instruction.is("add sub mul mad") && !instruction.types.empty() &&
                             (instruction.type().bits == 64 || instruction.has("wide"));
  const std::string digits(token.text);
  char* end = nullptr;
  const auto value = static_cast<std::int64_t>(std::strtoull(digits.c_str(), &end, 0));
  return (*end != 0 && *end != '.' && *end != 'U') || may_be_text(value, moves_pointer);
}

CodeText ptx_text(const Function& function, const Module& module, const Instruction& instruction) {
  // The parser adds a `ret` at the closing brace.
  if (instruction.offset == function.end_offset) {
    return {instruction.opcode};
  }
  CodeText text;
  std::size_t end = 0;
  bool is_in_address = false;
  const std::vector<Token> tokens = tokens_of(module, instruction);
  std::ptrdiff_t later_operands = std::ranges::count(tokens, ",", &Token::text);
  for (const Token& token : tokens) {
    later_operands -= token.text == "," ? 1 : 0;
    const std::string gap = token.offset > end && !text.safe.empty() ? " " : "";
    is_in_address = token.text == "[" || (is_in_address && token.text != "]");
    text.safe += gap;
    text.safe += may_spell_text(token, instruction, is_in_address, later_operands) ? kHiddenConstant
                                                                                   : token.text;
    text.whole += gap + std::string(token.text);
    end = token.offset + token.text.size();
  }
  text.whole = text.whole == text.safe ? "" : text.whole;
  return text;
}

HotLoop listing_of(const Module& module, const Function& entry, const FunctionLoops& loops,
                   int number, double all_runs) {
  const std::vector<Instruction>& body = loops.function->instructions;
  const std::vector<std::size_t>& members = loops.members.at(number);
  const std::vector<double> shares =
      mapped(members, [&](std::size_t i) { return loops.runs[i] / all_runs; });
  const auto [start, end] = stretch_to_list(shares);
  std::map<std::size_t, std::string> labels;
  for (const std::size_t i : members) {
    if (const std::optional<int> target = branch_target(body[i])) {
      labels[*target] = tokens_of(module, body[i]).back().text;
    }
  }
  const auto placed = std::ranges::find_if(
      entry.instructions, [](const Instruction& own) { return own.source_line > 0; });
  HotLoop loop{.language = CodeLanguage::ptx,
               .is_loop = number >= 0,
               .share = loops.runs_in(number) / all_runs,
               .trips = loops.trips_of(number),
               .left_out = members.size() - (end - start)};
  for (std::size_t i = start; i < end; ++i) {
    const Instruction& own = body[members[i]];
    const bool is_in_file =
        placed != entry.instructions.end() && own.source_file == placed->source_file;
    loop.instructions.push_back({labels[members[i]], ptx_text(*loops.function, module, own),
                                 is_in_file ? own.source_line : 0, shares[i]});
  }
  return loop;
}

}  // namespace

std::shared_ptr<const HotLoop> hot_loop_of(const Module& module, const Function& entry,
                                           const InstructionRuns& runs) {
  std::vector<FunctionLoops> functions;
  double all_runs = 0;
  double most = 0;
  std::pair<std::size_t, int> hottest;
  for (const Function* function : module.reach(entry)) {
    const FunctionLoops& loops = functions.emplace_back(*function, runs);
    all_runs += std::accumulate(loops.runs.begin(), loops.runs.end(), 0.0);
    for (const auto& [number, members] : loops.members) {
      if (const double own = loops.runs_in(number); own > most) {
        most = own;
        hottest = {functions.size() - 1, number};
      }
    }
  }
  return most > 0 ? std::make_shared<HotLoop>(listing_of(module, entry, functions[hottest.first],
                                                         hottest.second, all_runs))
                  : nullptr;
}

}  // namespace roofline::ptx
