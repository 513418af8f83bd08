// Adds the counters, as far from the hot path as exact counts allow.
#include "features/ir/counting.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

Value* address_of(IRBuilder<>& builder, Value* counters, unsigned counter) {
  return builder.CreatePtrAdd(
      counters, builder.getInt64(sizeof(abi::Counters) + (counter * sizeof(std::uint64_t))));
}

void step(IRBuilder<>& builder, Value* counters, unsigned counter, Value* by) {
  Value* address = address_of(builder, counters, counter);
  builder.CreateStore(builder.CreateAdd(builder.CreateLoad(builder.getInt64Ty(), address), by),
                      address);
}

/// A loop with such a call counts as it goes. The profiler knows that a loop's counts are still due
/// by all of its thread's counters standing still, and the callee's would not.
bool calls_counted_code(const BasicBlock* block) {
  return any_of(*block, [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallBase>(&instruction);
    const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && !callee->isDeclaration() &&
           !callee->getName().starts_with(abi::kSmallCopyPrefix) &&
           !callee->getName().starts_with(abi::kFunctionPrefix);
  });
}

/// A counter that steps before an instruction, by one or by a computed amount.
struct Site {
  Instruction* before = nullptr;
  KernelId kernel = 0;
  CounterMeaning meaning;
  Emitter times;
};

class Counting {
 public:
  Counting(Function& function, const Analyses& analyses, Value* counters, bool counts_trips,
           Manifest& manifest)
      : function_(&function),
        analyses_(analyses),
        counters_(counters),
        counts_trips_(counts_trips),
        manifest_(&manifest) {}

  void add(Site site) {
    BasicBlock* block = site.before->getParent();
    Loop* loop = analyses_.loops->getLoopFor(block);
    with_sites_.insert({loop, site.kernel});
    if (counts_trips_ && loop != nullptr && defers(*loop) && !site.times &&
        (block == loop->getHeader() || runs_every_iteration(*block, *loop, analyses_)) &&
        !trip_counted_.contains(loop)) {
      const std::string number = std::to_string(manifest_->add_loop());
      trip_counted_[loop] = {site.kernel, number};
      site.meaning[{.kind = CountedItem::Kind::pass, .name = number}] = 1;
    }
    if (loop == nullptr || !defers(*loop)) {
      IRBuilder<> builder(site.before);
      step(builder, counters_, manifest_->add_counter(site.kernel, site.meaning),
           amount(builder, site));
    } else if (!site.times && runs_every_iteration(*block, *loop, analyses_) &&
               trip_count(*loop, analyses_)) {
      for (const auto& [key, each] : site.meaning) {
        per_iteration_[{loop, site.kernel}][key] += each;
      }
    } else {
      accumulate(site, *loop);
    }
  }

  void finish(const KernelMap& kernels) {
    // Even a loop with nothing to count shows that it was left.
    for (const Loop* loop : analyses_.loops->getLoopsInPreorder()) {
      if (!with_sites_.contains({loop, kernels.of(*loop)}) && defers(*loop)) {
        step_on_leaving(*loop, kernels.of(*loop), {},
                        [](IRBuilder<>& at) { return at.getInt64(1); });
      }
    }
    for (const auto& [place, meaning] : per_iteration_) {
      const auto& [loop, kernel] = place;
      Value* trips = compute_before(trip_count(*loop, analyses_), *loop, analyses_);
      step_on_leaving(*loop, kernel, meaning, [trips](IRBuilder<>&) { return trips; });
    }
    for (const auto& [loop, place] : trip_counted_) {
      step_on_leaving(*loop, place.first,
                      {{{.kind = CountedItem::Kind::exit, .name = place.second}, 1}},
                      [](IRBuilder<>& at) { return at.getInt64(1); });
    }
    PromoteMemToReg(accumulators_, *analyses_.dominators);
  }

 private:
  static Value* amount(IRBuilder<>& builder, const Site& site) {
    return site.times ? site.times(builder) : builder.getInt64(1);
  }

  bool defers(const Loop& loop) {
    const auto [entry, is_new] = defers_.try_emplace(&loop);
    if (is_new) {
      entry->second = runs_to_its_end(loop) && none_of(loop.blocks(), calls_counted_code);
    }
    return entry->second;
  }

  void step_on_leaving(const Loop& loop, KernelId kernel, const CounterMeaning& meaning,
                       const Emitter& by) const {
    const unsigned counter = manifest_->add_counter(kernel, meaning);
    SmallVector<BasicBlock*> exits;
    loop.getUniqueExitBlocks(exits);
    for (BasicBlock* exit : exits) {
      IRBuilder<> builder(exit, exit->getFirstInsertionPt());
      step(builder, counters_, counter, by(builder));
    }
  }

  void accumulate(const Site& site, const Loop& loop) {
    IRBuilder<> builder(&function_->getEntryBlock().front());
    Type* word = builder.getInt64Ty();
    AllocaInst* sum = accumulators_.emplace_back(builder.CreateAlloca(word));
    builder.SetInsertPoint(loop.getLoopPreheader()->getTerminator());
    builder.CreateStore(builder.getInt64(0), sum);
    builder.SetInsertPoint(site.before);
    builder.CreateStore(builder.CreateAdd(builder.CreateLoad(word, sum), amount(builder, site)),
                        sum);
    step_on_leaving(loop, site.kernel, site.meaning,
                    [=](IRBuilder<>& at) { return at.CreateLoad(word, sum); });
  }

  Function* function_;
  Analyses analyses_;
  Value* counters_;
  bool counts_trips_;
  Manifest* manifest_;
  /// The kernel and the number of each loop whose passes come with one of its other counts.
  MapVector<const Loop*, std::pair<KernelId, std::string>> trip_counted_;
  DenseMap<const Loop*, bool> defers_;
  DenseSet<std::pair<const Loop*, KernelId>> with_sites_;
  MapVector<std::pair<const Loop*, KernelId>, CounterMeaning> per_iteration_;
  std::vector<AllocaInst*> accumulators_;
};

std::vector<Site> find_sites(const Effects& effects, const KernelMap& kernels, Counted counted) {
  std::vector<Site> sites;
  MapVector<KernelId, Site> straight;
  const auto close_straight = [&] {
    append_range(sites, make_second_range(straight));
    straight.clear();
  };
  const BasicBlock* block = nullptr;
  for (const auto& [instruction, effect] : effects) {
    if (std::exchange(block, instruction->getParent()) != instruction->getParent()) {
      close_straight();
    }
    const KernelId kernel = kernels.of(*instruction);
    for (const Tally& tally : effect.tallies) {
      if (counted == Counted::bytes && tally.item.kind != CountedItem::Kind::bytes_read &&
          tally.item.kind != CountedItem::Kind::bytes_written) {
        continue;
      }
      if (tally.times) {
        sites.push_back(
            {tally.at ? tally.at : instruction, kernel, {{tally.item, tally.each}}, tally.times});
      } else {
        straight.insert({kernel, {instruction, kernel}}).first->second.meaning[tally.item] +=
            tally.each;
      }
    }
    // The code after such a call needs a counter of its own.
    if (may_not_return(*instruction)) {
      close_straight();
    }
  }
  close_straight();
  return sites;
}

}  // namespace

void add_gates(const KernelMap& kernels, Value* counters, Constant* module, Manifest& manifest,
               RarePaths& rare) {
  for (const auto& [kernel, before] : kernels.entries()) {
    IRBuilder<> builder(before);
    const unsigned gate = manifest.gate_of(kernel);
    Value* closed = builder.CreateIsNull(
        builder.CreateLoad(builder.getInt64Ty(), address_of(builder, counters, gate)));
    rare.add(closed,
             call_runtime(builder, abi::kEnterFunction, builder.getVoidTy(),
                          {counters, module, builder.getInt64(kernel), builder.getInt64(gate)}),
             builder);
    step(builder, counters, manifest.add_counter(kernel, {{{.kind = CountedItem::Kind::entry}, 1}}),
         builder.getInt64(1));
  }
}

void add_counters(Function& function, const Effects& effects, const KernelMap& kernels,
                  const Analyses& analyses, Value* counters, Counted counted, Manifest& manifest) {
  Counting counting(function, analyses, counters, counted == Counted::everything, manifest);
  for (const Site& site : find_sites(effects, kernels, counted)) {
    counting.add(site);
  }
  counting.finish(kernels);
}

}  // namespace roofline::ir
