// Lays out a counted copy.
#include "targets/x86/patching/copies/copy_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "roofline/model/lists.hpp"

namespace roofline::x86 {
namespace {

using machine_code::Block;
using machine_code::Flow;
using machine_code::HotCode;
using machine_code::kStatusFlags;

std::vector<std::vector<std::uint32_t>> find_live_flags(const HotCode& code) {
  auto live = mapped(code.graph.blocks, [](const Block& block) {
    return std::vector<std::uint32_t>(block.instructions.size());
  });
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

/// How often a loop is laid out. In a nest, the two numbers multiply.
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
  if (loop.children.empty()) {
    return std::min<int>((kInstructions / instructions) | 1U, most);
  }
  // With rows of a few elements, a pass of the loop around them is as short.
  const bool has_rows =
      loop.children.size() == 1 && code.nest.loops[loop.children[0]].children.empty();
  return has_rows && most * instructions <= kInstructions ? most : 1;
}

class Planner {
 public:
  Planner(const HotCode& code, CopyPlan& plan)
      : code_(&code), plan_(&plan), around_(code.graph.blocks.size()) {
    for (const Loop& loop : code.nest.loops) {
      if (const int repeats = repeats_of(code, loop); repeats > 1) {
        for (const int block : loop.blocks) {
          around_[block][loop.children.empty() ? kInner : kOuter] = {&loop, repeats};
        }
      }
    }
  }

  void add_blocks() {
    for (int block = 0; block < std::ssize(around_); ++block) {
      add_block(block, kOuter, {});
    }
  }

  void add_entry(const Entry& entry) {
    const Block& block = code_->graph.blocks[entry.block];
    const CopyPlan::Link link{static_cast<int>(plan_->nodes.size()),
                              block.instructions[entry.instruction].address};
    add_node({.block = entry.block, .first_instruction = entry.instruction, .entry = link}, {}, 1);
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

  enum Tier { kOuter, kInner, kTiers };
  struct Repeated {
    const Loop* loop = nullptr;
    int repeats = 1;
  };
  using Passes = std::array<int, kTiers>;

  void add_node(const CopyPlan::Node& node, Passes passes, double weight) {
    plan_->nodes.push_back(node);
    passes_.push_back(passes);
    weights_.push_back(weight);
  }

  /// With all passes of the repeated loops around it, from that tier inwards.
  void add_block(int block, int tier, Passes passes) {
    if (node_of_.contains({block, passes})) {
      return;
    }
    if (tier < kTiers) {
      const auto& [loop, repeats] = around_[block][tier];
      for (passes[tier] = 0; passes[tier] < repeats; ++passes[tier]) {
        for (const int member : loop != nullptr ? loop->blocks : std::vector{block}) {
          add_block(member, tier + 1, passes);
        }
      }
      return;
    }
    const int number = code_->nest.innermost[block];
    const Loop* loop = number >= 0 ? &code_->nest.loops[number] : nullptr;
    const bool starts_loop =
        loop != nullptr && loop->children.empty() && loop->blocks.front() == block;
    node_of_[{block, passes}] = static_cast<int>(plan_->nodes.size());
    const int repeats = around_[block][kOuter].repeats * around_[block][kInner].repeats;
    // A short loop never gets to its later passes.
    add_node({.block = block, .starts_loop = starts_loop}, passes,
             std::pow(8, code_->nest.depth_of(block)) * std::pow(0.99, passes[kInner]) / repeats);
  }

  [[nodiscard]] CopyPlan::Link link_to(int from, Address target) const {
    const std::optional<int> block = code_->graph.block_at(target);
    if (!block) {
      return {CopyPlan::kOutside, target};
    }
    Passes passes{};
    for (const Tier tier : {kOuter, kInner}) {
      const auto& [loop, repeats] = around_[*block][tier];
      if (loop != nullptr && loop == around_[plan_->nodes[from].block][tier].loop) {
        passes[tier] = (passes_[from][tier] + (loop->header == *block ? 1 : 0)) % repeats;
      }
    }
    return {node_of_.at({*block, passes}), target};
  }

  void add_arc(int from, CopyPlan::Link& link, double weight) {
    const bool leaves = link.to == CopyPlan::kOutside;
    const bool is_free = (plan_->live_flags_on(link) & kChangedByInc) == 0;
    link.arc = static_cast<int>(arcs_.size());
    arcs_.push_back({from, leaves ? 0 : CopyPlan::vertex_before(link.to),
                     weight * (is_free ? 1 : kSavingCost)});
  }

  /// Whether it runs straight into a deeper loop, so that its branch is there to skip an empty one.
  [[nodiscard]] bool guards_loop(int block) const {
    const std::vector<Block>& blocks = code_->graph.blocks;
    std::optional<int> next = code_->graph.block_at(blocks[block].last().end());
    if (next && blocks[*next].last().flow == Flow::next &&
        code_->nest.depth_of(*next) == code_->nest.depth_of(block)) {
      next = code_->graph.block_at(blocks[*next].last().end());
    }
    return next && code_->nest.depth_of(*next) > code_->nest.depth_of(block);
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
      const double rarity = last.target > last.address && guards_loop(node.block) ? 8 : 1;
      add_arc(CopyPlan::vertex_after(number), *node.jumping,
              kJumpCost * weight_of(*node.jumping) / rarity);
    }
    add_arc(CopyPlan::vertex_after(number), node.onward, weight_of(node.onward));
  }

  const HotCode* code_;
  CopyPlan* plan_;
  std::vector<std::array<Repeated, kTiers>> around_;  ///< For each block.
  std::map<std::pair<int, Passes>, int> node_of_;     ///< By its block.
  std::vector<Passes> passes_;                        ///< For each node.
  std::vector<double> weights_;                       ///< A guess of how often each node runs.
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
