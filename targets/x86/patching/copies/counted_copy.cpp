// A copy of hot code that counts what it does.
#include "targets/x86/patching/copies/counted_copy.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "features/machine_code/mnemonics.hpp"
#include "roofline/model/lists.hpp"
#include "targets/x86/patching/copies/access_tracer.hpp"

namespace roofline::x86 {

using namespace Xbyak::util;
using machine_code::Effect;
using machine_code::Flow;
using machine_code::Instruction;
using machine_code::Multiplier;

namespace {

constexpr Address kReach = (Address{1} << 31U) - 4096;

/// The registers that a copy may save and use, beside RAX, which it needs for the flags.
struct Scratch {
  ZydisRegister name;
  unsigned long long Registers::* value;

  [[nodiscard]] Xbyak::Reg64 operand() const { return Xbyak::Reg64(ZydisRegisterGetId(name)); }
};

constexpr auto kScratch = std::to_array<Scratch>({{ZYDIS_REGISTER_RCX, &Registers::rcx},
                                                  {ZYDIS_REGISTER_RDX, &Registers::rdx},
                                                  {ZYDIS_REGISTER_RSI, &Registers::rsi},
                                                  {ZYDIS_REGISTER_RDI, &Registers::rdi},
                                                  {ZYDIS_REGISTER_R11, &Registers::r11}});

std::size_t counter_place(std::size_t counter) {
  return offsetof(ThreadArea, counters) + (counter * sizeof(std::uint64_t));
}

bool changes(const Instruction& instruction, ZydisRegister part) {
  const auto whole = [](ZydisRegister own) {
    const ZydisRegister largest = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, own);
    return largest != ZYDIS_REGISTER_NONE ? largest : own;
  };
  return std::ranges::any_of(instruction.operands(), [&](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && machine_code::writes(operand) &&
           whole(operand.reg.value) == whole(part);
  });
}

bool uses_tiles(const Multiplier& multiplier) {
  return multiplier.kind == Multiplier::Kind::tile_bytes ||
         multiplier.kind == Multiplier::Kind::tile_product;
}

}  // namespace

class CountedCopy::Writer {
 public:
  Writer(CountedCopy& copy, const machine_code::HotCode& code, const CopyPlan& plan,
         const CopySettings& settings)
      : copy_(&copy), code_(&code), plan_(&plan), settings_(&settings) {}

  void write() {
    // A node's mark has its number.
    for (std::size_t node = 0; node < plan_->nodes.size(); ++node) {
      out_.new_mark();
    }
    for (int node = 0; node < std::ssize(plan_->nodes); ++node) {
      const CopyPlan::Node& own = plan_->nodes[node];
      for (const int to : {own.onward.to, own.jumping.value_or(own.onward).to}) {
        if (to != node + 1) {
          joins_.insert(to);
        }
      }
    }
    for (int node = 0; node < std::ssize(plan_->nodes); ++node) {
      write_node(node);
    }
    for (const Detour& detour : detours_) {
      out_.put_mark(detour.mark);
      go_along(detour.from, detour.link, /*may_fall_through=*/false);
    }
    tracer_.emit_rare_paths();
    copy_->bytes_ = out_.finish();
    copy_->waypoints_ = std::move(out_.waypoints);
    copy_->relocations_ = std::move(out_.relocations);
  }

 private:
  struct Detour {
    CopyAssembler::Mark mark;
    int from;
    CopyPlan::Link link;
  };

  [[nodiscard]] PlaceNumber place_of(int node) const {
    return node == CopyPlan::kOutside ? kInNoCopy : settings_->places[plan_->nodes[node].block];
  }

  /// If the arc has a counter. The thread is at `vertex` afterwards. With none, it stays where it
  /// is until its next instruction has run, and a move before that takes the count back.
  void count(int arc, std::uint32_t live_flags, std::optional<int> vertex) {
    const int counter = plan_->counters.counter_of(arc);
    const Xbyak::Address place = qword[in_area(counter_place(settings_->first_counter + counter))];
    const bool saves = counter >= 0 && (live_flags & kChangedByInc) != 0;
    if (saves) {
      out_.save(rax);
      out_.at_area().mov(rax, place);
      out_.lea(rax, ptr[rax + 1]);
      out_.at_area().mov(place, rax);
    } else if (counter >= 0) {
      out_.at_area().inc(place);
    }
    Waypoint state = out_.state();
    state.vertex = vertex.value_or(state.vertex);
    state.early_counter = vertex ? -1 : counter;
    out_.set_state(state);
    if (saves) {
      out_.restore(rax);
    }
  }

  void pass(int from, const CopyPlan::Link& link) {
    out_.stand_at(link.target, from == CopyPlan::kOutside ? 0 : CopyPlan::vertex_after(from));
    const auto call = from != CopyPlan::kOutside
                          ? settings_->call_places.find(plan_->nodes[from].block)
                          : settings_->call_places.end();
    if (const PlaceNumber next =
            call != settings_->call_places.end() ? call->second : place_of(link.to);
        next != place_of(from)) {
      out_.at_area().mov(dword[in_area(offsetof(ThreadArea, marker))], next);
    }
    count(link.arc, plan_->live_flags_on(link),
          link.to == CopyPlan::kOutside ? 0 : CopyPlan::vertex_before(link.to));
  }

  void probe_area(Address original) {
    // `mov [moffs64], al`: the only store with a 64-bit displacement.
    constexpr int kStoreAl = 0xA2;
    out_.stand_at(original, 0);
    out_.at_area().db(kStoreAl);
    out_.dq(settings_->mirror_distance + offsetof(ThreadArea, probe));
  }

  /// A jump is quicker than the padding between two passes of a loop.
  [[nodiscard]] bool is_passing_padding(int from) const {
    const std::vector<int>& loops = code_->nest.innermost;
    const CopyPlan::Node& next = plan_->nodes[from + 1];
    return next.starts_loop && loops[next.block] == loops[plan_->nodes[from].block];
  }

  void go_along(int from, const CopyPlan::Link& link, bool may_fall_through) {
    pass(from, link);
    if (link.to == CopyPlan::kOutside) {
      out_.jump_out(link.target);
    } else if (!may_fall_through || link.to != from + 1 || is_passing_padding(from)) {
      out_.jump_to(link.to);
    }
  }

  void write_branch(int number, const Instruction& branch) {
    const CopyPlan::Link& link = *plan_->nodes[number].jumping;
    CopyAssembler::Mark mark = link.to;
    if (place_of(link.to) != place_of(number) || plan_->counters.counter_of(link.arc) >= 0) {
      mark = detours_.emplace_back(Detour{out_.new_mark(), number, link}).mark;
    }
    if (is_short_only(branch)) {
      out_.db(branch.encoding.data(), branch.decoded.length - 1);
      out_.db(5);
      out_.stand_at(link.target, CopyPlan::vertex_after(number));
      out_.jump_to(mark);
    } else {
      out_.jump_to(mark, branch.decoded.opcode & 0xF);
    }
  }

  /// Saving and restoring a register in each pass would chain the passes of a loop through memory.
  /// One that the block leaves alone is saved once for all the block's appearances in a row.
  static const Scratch& scratch_for(const std::vector<Instruction>& block) {
    const auto* found = std::ranges::find_if(kScratch, [&](const Scratch& scratch) {
      return std::ranges::none_of(block, [&](const Instruction& instruction) {
        return changes(instruction, scratch.name);
      });
    });
    return found != kScratch.end() ? *found : kScratch[0];
  }

  void add_multiplier(const Multiplier& multiplier, std::size_t counter, bool saves_flags) {
    const bool is_mask = !uses_tiles(multiplier) && multiplier.kind != Multiplier::Kind::repeats;
    const Scratch& scratch = is_mask ? *scratch_ : kScratch[0];
    const Xbyak::Reg64 factor = scratch.operand();
    out_.save(factor, !still_saved_.insert(scratch.name).second);
    saves_flags ? out_.save_flags() : uses_tiles(multiplier) ? out_.save(rax) : void();
    if (uses_tiles(multiplier)) {
      if (!std::exchange(has_tile_configuration_, true)) {
        out_.at_area().sttilecfg(ptr[in_area(offsetof(ThreadArea, tile_configuration))]);
      }
      out_.at_area().movzx(ecx, byte[in_area(tile_rows_place(multiplier.source))]);
      for (const ZydisRegister tile : {multiplier.source, multiplier.left_tile}) {
        if (tile != ZYDIS_REGISTER_NONE) {
          out_.at_area().movzx(eax, word[in_area(tile_row_bytes_place(tile))]);
          out_.imul(ecx, eax);
        }
      }
    } else if (is_mask) {
      out_.load_mask(factor, multiplier);
      out_.popcnt(factor, factor);
    }
    out_.at_area().add(ptr[in_area(counter_place(counter))], factor);
    saves_flags ? out_.restore_flags() : uses_tiles(multiplier) ? out_.restore(rax) : void();
    out_.restore(factor);
  }

  /// Instructions of a node with the same multiplier share its counter.
  void count_multiplied(const Effect& effect, PlaceNumber place, std::uint32_t live_flags) {
    std::vector<Share>& shares = copy_->of_multipliers_;
    const auto [known, is_new] = multipliers_.try_emplace(effect.multiplier, shares.size());
    if (is_new) {
      shares.push_back({place});
      add_multiplier(effect.multiplier, copy_->end_of_counters_++, live_flags != 0);
    }
    effect.each.add_to(shares[known->second].work);
  }

  void forget_what_changed(const Instruction& instruction) {
    const bool changes_all = machine_code::starts_with_any(
        instruction.mnemonic(), "ldtilecfg tilerelease vzero xrstor fxrstor");
    std::erase_if(multipliers_, [&](const auto& entry) {
      const Multiplier& multiplier = entry.first;
      return changes_all || multiplier.kind == Multiplier::Kind::repeats ||
             (!uses_tiles(multiplier) && changes(instruction, multiplier.source));
    });
    has_tile_configuration_ = has_tile_configuration_ && !changes_all;
    has_rcx_ = has_rcx_ && !changes(instruction, ZYDIS_REGISTER_RCX);
    std::erase_if(still_saved_, [&](ZydisRegister own) { return changes(instruction, own); });
  }

  void write_node(int number) {
    constexpr int kLoopAlignment = 64;
    const CopyPlan::Node& node = plan_->nodes[number];
    const std::vector<Instruction>& instructions = code_->graph.blocks[node.block].instructions;
    if (node.entry) {
      copy_->entries_.push_back(out_.getSize());
      probe_area(node.entry->target);
      pass(CopyPlan::kOutside, *node.entry);
    } else if (node.starts_loop) {
      out_.stand_at(instructions.front().address, CopyPlan::vertex_before(number));
      out_.nop((instructions.front().address - out_.getSize()) % kLoopAlignment);
    }
    out_.put_mark(number);
    multipliers_.clear();
    has_rcx_ = has_tile_configuration_ = false;
    if (node.entry || joins_.contains(number)) {
      still_saved_.clear();
    }
    scratch_ = &scratch_for(instructions);
    tracer_.begin_block(std::span(code_->effects[node.block]).subspan(node.first_instruction));
    const int counted_at = plan_->free_place_in(node).value_or(node.first_instruction);
    for (int i = node.first_instruction; i < std::ssize(instructions); ++i) {
      const Instruction& instruction = instructions[i];
      const Effect& effect = code_->effects[node.block][i];
      const std::uint32_t live_flags = plan_->live_flags[node.block][i];
      out_.stand_at(instruction.address, i <= counted_at ? CopyPlan::vertex_before(number)
                                                         : CopyPlan::vertex_after(number));
      if (!instruction.stays()) {
        copy_->landings_.try_emplace(instruction.address, Landing{out_.state(), place_of(number)});
      }
      if (i == counted_at) {
        count(number, live_flags, std::nullopt);
      }
      if (effect.multiplier.kind != Multiplier::Kind::none) {
        count_multiplied(effect, place_of(number), live_flags);
      }
      if (!settings_->traced_kernels.empty()) {
        tracer_.trace(instruction, effect, settings_->traced_kernels[node.block], live_flags != 0,
                      has_rcx_);
      }
      if (instruction.flow == Flow::next) {
        out_.copy(instruction);
      }
      forget_what_changed(instruction);
    }
    if (node.jumping) {
      write_branch(number, instructions.back());
    }
    if (instructions.back().flow == Flow::computed) {
      pass(number, node.onward);
      out_.copy(instructions.back());
    } else {
      go_along(number, node.onward, /*may_fall_through=*/true);
    }
  }

  CountedCopy* copy_;
  const machine_code::HotCode* code_;
  const CopyPlan* plan_;
  const CopySettings* settings_;
  CopyAssembler out_;
  AccessTracer tracer_{out_, code_->graph, settings_->is_for_windows};
  std::vector<Detour> detours_;
  std::set<int> joins_;  ///< The nodes that are reached from another than the one before them.
  const Scratch* scratch_ = nullptr;
  // What the thread's area holds so far in the node at hand.
  std::map<Multiplier, std::size_t> multipliers_;
  std::set<ZydisRegister> still_saved_;
  bool has_rcx_ = false;
  bool has_tile_configuration_ = false;
};

CountedCopy::CountedCopy(const machine_code::HotCode& code, const std::vector<Entry>& entries,
                         const CopySettings& settings)
    : original_(code.graph.span()), first_counter_(settings.first_counter) {
  CopyPlan plan(code, entries);
  end_of_counters_ = first_counter_ + plan.counters.counter_count();
  Writer(*this, code, plan, settings).write();
  size_ = bytes_.size();
  find_tallies(code, plan, settings);
  flow_ = std::move(plan.counters);
  block_of_node_ = mapped(plan.nodes, &CopyPlan::Node::block);
  for (int block = 0; block < std::ssize(code.graph.blocks); ++block) {
    of_blocks_.push_back({settings.places[block], code.work_of(block)});
  }
}

void CountedCopy::find_tallies(const machine_code::HotCode& code, const CopyPlan& plan,
                               const CopySettings& settings) {
  const auto exits_of = [&](const Loop& loop) {
    Tally tally{.place = settings.places[loop.header], .header = loop.header};
    const auto is_inside = [&](int block) {
      return std::ranges::binary_search(loop.blocks, block);
    };
    for (const CopyPlan::Node& node : plan.nodes) {
      // Only a branch leaves a loop: any other block has one successor.
      if (node.jumping && is_inside(node.block)) {
        for (const CopyPlan::Link& link : {*node.jumping, node.onward}) {
          if (link.to == CopyPlan::kOutside || !is_inside(plan.nodes[link.to].block)) {
            tally.arcs.push_back(link.arc);
          }
        }
      }
    }
    return tally;
  };
  for (const auto& [loop, follows] : machine_code::exits_of_kernels(code, settings.places)) {
    Tally& tally = calls_.emplace_back(loop >= 0 ? exits_of(code.nest.loops[loop])
                                                 : Tally{settings.places[0]});
    tally.follows = follows;
    for (int node = 0; loop < 0 && node < std::ssize(plan.nodes); ++node) {
      if (plan.nodes[node].block == 0) {
        tally.arcs.push_back(node);
      }
    }
  }
  for (const Loop& loop : code.nest.loops) {
    if (loop.children.empty()) {
      inner_exits_.push_back(exits_of(loop));
    }
  }
}

machine_code::Range CountedCopy::possible_starts() const {
  Address lowest = original_.start;
  Address highest = original_.end;
  for (const Relocation& relocation : relocations_) {
    lowest = std::min(lowest, relocation.target);
    highest = std::max(highest, relocation.target);
  }
  return {highest - std::min(highest, kReach), lowest + kReach - size_};
}

std::vector<std::uint8_t> CountedCopy::settle_at(Address start) {
  start_ = start;
  for (const auto& [offset, from, target] : relocations_) {
    const auto distance = static_cast<std::int32_t>(target - (start + from));
    std::memcpy(&bytes_[offset], &distance, sizeof distance);
  }
  return std::move(bytes_);
}

bool CountedCopy::move_in(Registers& registers, ThreadArea& area, Arrivals& arrivals) const {
  const auto found = landings_.find(registers.rip);
  if (found == landings_.end()) {
    return false;
  }
  registers.rip = start_ + found->second.waypoint.offset;
  area.marker = found->second.place;
  for (const Scratch& scratch : kScratch) {
    area.saved[scratch.operand().getIdx()] = registers.*scratch.value;
  }
  ++arrivals[found->second.waypoint.vertex];
  return true;
}

const Waypoint& CountedCopy::waypoint_at(Address address) const {
  return *std::prev(std::ranges::upper_bound(waypoints_, address - start_, {}, &Waypoint::offset));
}

Registers CountedCopy::original_registers(Registers registers, const ThreadArea& area) const {
  const Waypoint& waypoint = waypoint_at(registers.rip);
  const auto restore = [&](const Scratch& scratch) {
    if (const int number = scratch.operand().getIdx(); ((waypoint.saved >> number) & 1U) != 0) {
      registers.*scratch.value = area.saved[number];
    }
  };
  restore({ZYDIS_REGISTER_RAX, &Registers::rax});
  std::ranges::for_each(kScratch, restore);
  if (waypoint.has_saved_flags) {
    const std::uint64_t flags = (area.flags >> 8U) | ((area.flags & 1U) * ZYDIS_CPUFLAG_OF);
    registers.eflags ^= (registers.eflags ^ flags) & machine_code::kStatusFlags;
  }
  registers.rip = waypoint.original;
  return registers;
}

void CountedCopy::move_out(Registers& registers, ThreadArea& area, Arrivals& arrivals) const {
  const Waypoint& waypoint = waypoint_at(registers.rip);
  --arrivals[waypoint.vertex];
  if (waypoint.early_counter >= 0) {
    --area.counters[first_counter_ + waypoint.early_counter];
  }
  rewind_countdowns(area);
  registers = original_registers(registers, area);
  // Its wait for room in the ring must not be started again there.
  registers.orig_rax = -1;
  area.marker = kInNoCopy;
}

bool CountedCopy::has_run(const ThreadArea& area) const {
  return std::any_of(&area.counters[first_counter_], area.counters + end_of_counters_,
                     std::identity());
}

void CountedCopy::add_loop_counts(const std::vector<std::int64_t>& passes,
                                  const std::vector<double>& by_block, CountsByPlace& work) const {
  const auto count_of = [&](const Tally& tally) {
    double count = 0;
    for (const int arc : tally.arcs) {
      count += static_cast<double>(passes[arc]);
    }
    return count;
  };
  std::map<PlaceNumber, std::pair<double, double>> first_and_later;
  for (const Tally& tally : calls_) {
    auto& [first, later] = first_and_later[tally.place];
    first += tally.follows ? 0 : count_of(tally);
    later = std::max(later, count_of(tally));
  }
  for (const auto& [place, calls] : first_and_later) {
    work[place].calls += std::max(calls.first, calls.second);
  }
  std::map<PlaceNumber, std::pair<double, double>> busiest;
  for (const Tally& tally : inner_exits_) {
    busiest[tally.place] =
        std::max(busiest[tally.place], {by_block[tally.header], count_of(tally)});
  }
  for (const auto& [place, loop] : busiest) {
    work[place].passes += loop.first;
    work[place].exits += loop.second;
  }
}

void CountedCopy::add_work(const ThreadArea& area, const Arrivals& arrivals,
                           CountsByPlace& work) const {
  const auto add = [&](const Share& share, double times) {
    if (times > 0) {
      add_counts(work[share.place].work, share.work, times);
    }
  };
  const std::uint64_t* counters = &area.counters[first_counter_];
  const std::vector<std::int64_t> passes = flow_.passes(counters, arrivals);
  std::vector<double> by_block(of_blocks_.size());
  for (std::size_t node = 0; node < block_of_node_.size(); ++node) {
    by_block[block_of_node_[node]] += static_cast<double>(passes[node]);
    if (node + entries_.size() >= block_of_node_.size()) {
      work[of_blocks_[block_of_node_[node]].place].entries += static_cast<double>(passes[node]);
    }
  }
  for (std::size_t block = 0; block < by_block.size(); ++block) {
    add(of_blocks_[block], by_block[block]);
  }
  add_loop_counts(passes, by_block, work);
  for (std::size_t i = 0; i < of_multipliers_.size(); ++i) {
    add(of_multipliers_[i], static_cast<double>(counters[flow_.counter_count() + i]));
  }
}

}  // namespace roofline::x86
