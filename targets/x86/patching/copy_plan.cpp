// Lays out a counted copy.
#include "targets/x86/patching/copy_plan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace roofline::x86 {
namespace {

using machine_code::Block;
using machine_code::Flow;
using machine_code::HotCode;
using machine_code::kStatusFlags;
using machine_code::Loop;

std::vector<std::vector<std::uint32_t>> find_live_flags(const HotCode& code) {
  std::vector<std::vector<std::uint32_t>> live;
  live.reserve(code.graph.blocks.size());
  for (const Block& block : code.graph.blocks) {
    live.emplace_back(block.instructions.size());
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t number = live.size(); number-- > 0;) {
      const Block& block = code.graph.blocks[number];
      std::uint32_t flags =
          code.edges[number].size() < block.successors().size() ? kStatusFlags : 0;
      for (const int next : code.edges[number]) {
        flags |= live[next].front();
      }
      const std::uint32_t before = live[number].front();
      for (std::size_t i = block.instructions.size(); i-- > 0;) {
        live[number][i] = flags = block.instructions[i].live_flags(flags);
      }
      changed = changed || flags != before;
    }
  }
  return live;
}

int repeats_of(const HotCode& code, const Loop& loop) {
  // So many take about as long as a counter's step, several times over, and still fit the
  // smallest cache of decoded instructions.
  constexpr std::size_t kInstructions = 96;
  std::size_t instructions = 0;
  for (const int block : loop.blocks) {
    const Block& own = code.graph.blocks[block];
    if (own.last().stays() || own.last().flow == Flow::computed) {
      return 1;
    }
    instructions += own.instructions.size();
  }
  // Odd, or a branch with a period of 2 or 4 would become easier to predict.
  const int most = loop.blocks.size() == 1 ? 7 : 3;
  return loop.children.empty() ? std::min<int>((kInstructions / instructions) | 1U, most) : 1;
}

class Planner {
 public:
  Planner(const HotCode& code, CopyPlan& plan)
      : code_(&code), plan_(&plan), nodes_of_(code.graph.blocks.size()) {}

  void add_blocks() {
    for (int block = 0; block < std::ssize(nodes_of_); ++block) {
      const int number = code_->nest.innermost[block];
      const Loop* loop = number >= 0 ? &code_->nest.loops[number] : nullptr;
      const int repeats = loop != nullptr ? repeats_of(*code_, *loop) : 1;
      if (!nodes_of_[block].empty()) {
        continue;
      }
      for (int pass = 0; pass < repeats; ++pass) {
        for (const int member : repeats > 1 ? loop->blocks : std::vector{block}) {
          nodes_of_[member].push_back(static_cast<int>(plan_->nodes.size()));
          const bool starts_loop =
              loop != nullptr && loop->children.empty() && loop->blocks.front() == member;
          add_node({.block = member, .starts_loop = starts_loop}, pass,
                   std::pow(8, code_->nest.depth_of(member)) / repeats);
        }
      }
    }
  }

  void add_entry(const Entry& entry) {
    const Block& block = code_->graph.blocks[entry.block];
    const CopyPlan::Link link{static_cast<int>(plan_->nodes.size()),
                              block.instructions[entry.instruction].address};
    add_node({.block = entry.block, .first_instruction = entry.instruction, .entry = link}, 0, 1);
  }

  void link_all() {
    const auto count = static_cast<int>(plan_->nodes.size());
    for (int node = 0; node < count; ++node) {
      const bool is_free = plan_->free_place_in(plan_->nodes[node]).has_value();
      arcs_.push_back({CopyPlan::vertex_before(node), CopyPlan::vertex_after(node),
                       weights_[node] * (is_free ? 1 : kSavingCost)});
    }
    for (int node = 0; node < count; ++node) {
      link(node);
    }
    plan_->counters = FlowCounters(CopyPlan::vertex_before(count), std::move(arcs_));
  }

 private:
  // Of a counter that must keep the flags, and of one that needs a jump of its own.
  static constexpr double kSavingCost = 4;
  static constexpr double kJumpCost = 3;

  void add_node(const CopyPlan::Node& node, int pass, double weight) {
    plan_->nodes.push_back(node);
    passes_.push_back(pass);
    weights_.push_back(weight);
  }

  [[nodiscard]] CopyPlan::Link link_to(int from, Address target) const {
    const std::optional<int> block = code_->graph.block_at(target);
    if (!block) {
      return {CopyPlan::kOutside, target};
    }
    const std::vector<int>& appearances = nodes_of_[*block];
    const int loop = code_->nest.innermost[*block];
    if (appearances.size() == 1 || loop != code_->nest.innermost[plan_->nodes[from].block]) {
      return {appearances.front(), target};
    }
    const int pass = passes_[from] + (code_->nest.loops[loop].header == *block ? 1 : 0);
    return {appearances[pass % appearances.size()], target};
  }

  void add_arc(int from, CopyPlan::Link& link, double weight) {
    const bool leaves = link.to == CopyPlan::kOutside;
    const bool is_free = (plan_->live_flags_on(link) & kChangedByInc) == 0;
    link.arc = static_cast<int>(arcs_.size());
    arcs_.push_back({from, leaves ? 0 : CopyPlan::vertex_before(link.to),
                     weight * (is_free ? 1 : kSavingCost)});
  }

  void link(int number) {
    CopyPlan::Node& node = plan_->nodes[number];
    const machine_code::Instruction& last = code_->graph.blocks[node.block].last();
    if (node.entry) {
      add_arc(0, *node.entry, 1);
    }
    if (last.stays() || last.flow == Flow::computed) {
      node.onward = {CopyPlan::kOutside, last.address};
    } else {
      node.onward = link_to(number, last.flow == Flow::jump ? last.target : last.end());
    }
    const auto weight_of = [&](const CopyPlan::Link& link) {
      const bool leaves_loop =
          last.flow == Flow::branch &&
          (link.to == CopyPlan::kOutside ||
           code_->nest.depth_of(plan_->nodes[link.to].block) < code_->nest.depth_of(node.block));
      return weights_[number] * (leaves_loop ? 1.0 / 32 : last.flow == Flow::branch ? 0.6 : 1);
    };
    if (last.flow == Flow::branch) {
      node.jumping = link_to(number, last.target);
      if (is_short_only(last)) {
        std::swap(*node.jumping, node.onward);
      }
      add_arc(CopyPlan::vertex_after(number), *node.jumping, kJumpCost * weight_of(*node.jumping));
    }
    add_arc(CopyPlan::vertex_after(number), node.onward, weight_of(node.onward));
  }

  const HotCode* code_;
  CopyPlan* plan_;
  std::vector<std::vector<int>> nodes_of_;  ///< For each block.
  std::vector<int> passes_;                 ///< For each node.
  std::vector<double> weights_;             ///< A guess of how often each node runs.
  std::vector<Arc> arcs_;
};

}  // namespace

bool is_short_only(const machine_code::Instruction& branch) {
  return branch.decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && branch.decoded.opcode >= 0xE0;
}

CopyPlan::CopyPlan(const HotCode& code, const std::vector<Entry>& entries)
    : live_flags(find_live_flags(code)) {
  Planner planner(code, *this);
  planner.add_blocks();
  for (const Entry& entry : entries) {
    planner.add_entry(entry);
  }
  planner.link_all();
}

std::uint32_t CopyPlan::live_flags_on(const Link& link) const {
  return link.to == kOutside ? kStatusFlags
                             : live_flags[nodes[link.to].block][nodes[link.to].first_instruction];
}

std::optional<int> CopyPlan::free_place_in(const Node& node) const {
  const std::vector<std::uint32_t>& live = live_flags[node.block];
  const auto found = std::find_if(live.begin() + node.first_instruction, live.end(),
                                  [](std::uint32_t flags) { return (flags & kChangedByInc) == 0; });
  return found != live.end() ? std::optional<int>(found - live.begin()) : std::nullopt;
}

}  // namespace roofline::x86
