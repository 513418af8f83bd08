// A piece of machine code that is to be counted.
#include "features/machine_code/hot_code.hpp"

#include <algorithm>
#include <numeric>

#include "features/machine_code/flow_graph.hpp"
#include "features/machine_code/math_functions.hpp"
#include "roofline/model/lists.hpp"

namespace roofline::machine_code {
namespace {

std::vector<int> numbers_to(std::size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

int vector_number(const ZydisDecodedOperand& operand) {
  return is_vector_register(operand) ? ZydisRegisterGetId(operand.reg.value) : -1;
}

/// The floating-point steps that lead from a register's value in one pass to that in the next.
std::vector<OpKind> chain_through(int start, const Block& block,
                                  const std::vector<Effect>& effects) {
  std::map<int, std::vector<OpKind>> chains = {{start, {}}};
  for (std::size_t i = 0; i < effects.size(); ++i) {
    const auto operands = block.instructions[i].operands();
    if (operands.empty() || vector_number(operands[0]) < 0 || !writes(operands[0])) {
      continue;
    }
    std::optional<std::vector<OpKind>> longest;
    for (const ZydisDecodedOperand& operand : operands) {
      const auto chain = reads(operand) ? chains.find(vector_number(operand)) : chains.end();
      if (chain != chains.end() && (!longest || chain->second.size() > longest->size())) {
        longest = chain->second;
      }
    }
    chains.erase(vector_number(operands[0]));
    if (!longest || (effects[i].once.operations == 0 && !effects[i].accesses.empty())) {
      continue;
    }
    if (const OpKind& kind = effects[i].once.kind;
        effects[i].once.operations > 0 && row(kind.op).arithmetic && row(kind.dtype).floating) {
      longest->push_back(kind);
    }
    chains[vector_number(operands[0])] = *longest;
  }
  return chains[start];
}

}  // namespace

HotCode::HotCode(FlowGraph found) : graph(std::move(found)), edges(graph.edges()), nest(edges) {
  const std::set<Address> on_data = instructions_on_data(graph);
  for (const Block& block : graph.blocks) {
    effects.push_back(mapped(block.instructions, [&](const Instruction& own) {
      return effect_of(own, on_data.contains(own.address));
    }));
  }
}

std::vector<bool> HotCode::worthwhile_blocks() const {
  constexpr double kLeastNumericShare = 0.1;
  const auto is_numeric = [&](const std::vector<int>& blocks) {
    double surplus = 0;
    for (const int block : blocks) {
      for (const Effect& effect : effects[block]) {
        const bool computes = effect.once.operations > 0 || effect.multiplier != Multiplier{} ||
                              !effect.once.uncounted.empty();
        surplus += (effect.is_numeric && computes ? 1 : 0) - kLeastNumericShare;
      }
    }
    return surplus >= 0;
  };
  std::vector<int> blocks = numbers_to(effects.size());
  std::vector<bool> worthwhile(blocks.size(), is_numeric(blocks));
  const auto mark = [&](const std::vector<int>& marked) {
    for (const int block : marked) {
      worthwhile[block] = true;
    }
  };
  for (const Loop& loop : nest.loops) {
    if (is_numeric(loop.blocks)) {
      mark(loop.blocks);
    }
  }
  std::erase_if(blocks, [&](int block) {
    const Instruction& last = graph.blocks[block].last();
    return last.stays() || last.flow == Flow::computed;
  });
  std::ranges::for_each(cycles_in(edges, blocks), mark);
  for (std::size_t block = 0; block < effects.size(); ++block) {
    worthwhile[block] =
        worthwhile[block] || std::ranges::any_of(effects[block], [](const Effect& effect) {
          return effect.multiplier != Multiplier{};
        });
  }
  return worthwhile;
}

bool HotCode::has_numeric_loop() const {
  const auto computes = [](const Effect& effect) {
    return effect.is_numeric && effect.once.operations + effect.each.operations > 0;
  };
  return std::ranges::any_of(numbers_to(effects.size()), [&](int block) {
    return nest.depth_of(block) > 0 && std::ranges::any_of(effects[block], computes);
  });
}

bool HotCode::calls_in_a_loop() const {
  return std::ranges::any_of(numbers_to(effects.size()), [&](int block) {
    const Instruction& last = graph.blocks[block].last();
    return nest.depth_of(block) > 0 && (last.stays() || last.flow == Flow::computed);
  });
}

void HotCode::find_math_calls(ElfFile& file, Address bias, const Reader& read) {
  for (int block = 0; block < std::ssize(graph.blocks); ++block) {
    const Instruction& call = graph.blocks[block].last();
    if (call.decoded.mnemonic != ZYDIS_MNEMONIC_CALL) {
      continue;
    }
    const std::string_view symbol = imported_callee(call, file, bias, read);
    if (const std::optional<std::string> name = math_function(symbol)) {
      math_calls[block] = {*name, math_lanes(symbol)};
    }
  }
}

Workload HotCode::work_of(int block) const {
  constexpr int kVectorRegisters = 32;
  Workload work;
  for (const Effect& effect : effects[block]) {
    effect.once.add_to(work);
  }
  if (const auto call = math_calls.find(block); call != math_calls.end()) {
    work.math_calls[call->second.name] = call->second.lanes;
  }
  if (!work.operations.empty() && std::ranges::count(edges[block], block) > 0) {
    std::vector<OpKind> longest;
    for (int start = 0; start < kVectorRegisters; ++start) {
      std::vector<OpKind> chain = chain_through(start, graph.blocks[block], effects[block]);
      longest = chain.size() > longest.size() ? std::move(chain) : longest;
    }
    for (const OpKind& kind : longest) {
      work.chained_steps[kind] += 1;
    }
  }
  return work;
}

std::string_view imported_callee(Instruction call, ElfFile& file, Address bias,
                                 const Reader& read) {
  // An entry of the PLT jumps through the slot, perhaps after an `endbr64`.
  if (call.decoded.raw.imm[0].is_relative != 0) {
    const Address entry = call.end() + call.decoded.raw.imm[0].value.s;
    call = decode(entry, read(entry, ZYDIS_MAX_INSTRUCTION_LENGTH));
    if (call.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64) {
      call = decode(call.end(), read(call.end(), ZYDIS_MAX_INSTRUCTION_LENGTH));
    }
  }
  return call.flow != Flow::next ? file.import_at(call.relative_operand().value_or(bias) - bias)
                                 : "";
}

FlowGraph loop_around(const Reader& read, Address instruction, Range bounds) {
  FlowGraph graph = explore(read, instruction, bounds, /*is_function=*/false);
  const std::optional<int> root = graph.block_at(instruction);
  for (const std::vector<int>& cycle : cycles_in(graph.edges(), numbers_to(graph.blocks.size()))) {
    if (root && std::ranges::binary_search(cycle, *root)) {
      // Found again from its first block, no block is split where the sample happened to fall.
      const Range span = {graph.blocks[cycle.front()].start(),
                          graph.blocks[cycle.back()].last().end()};
      return span.start != instruction ? loop_around(read, span.start, span)
                                       : part_of(std::move(graph), cycle);
    }
  }
  return {};
}

}  // namespace roofline::machine_code
