// Adds the counters, as far from the hot path as exact counts allow.
#include "features/ir/counting.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

/// A call that throws, exits or jumps away: the code after it needs a counter of its own.
bool may_not_return(const Instruction& instruction) {
  const auto* call = dyn_cast<CallBase>(&instruction);
  return call != nullptr && !call->isInlineAsm() && !isa<IntrinsicInst>(call) &&
         !isGuaranteedToTransferExecutionToSuccessor(call);
}

/// Whether the loop's counts can wait until it is left. One that polls a flag may never be.
bool can_count_on_leaving(const Loop& loop) {
  if (!loop.isInnermost() || !loop.isLoopSimplifyForm() || loop.hasNoExitBlocks() ||
      loop.getHeader()->getParent()->hasOptNone()) {
    return false;
  }
  return none_of(loop.blocks(), [](const BasicBlock* block) {
    return any_of(*block, [](const Instruction& instruction) {
      return may_not_return(instruction) ||
             (isa<LoadInst>(instruction) && !cast<LoadInst>(instruction).isSimple());
    });
  });
}

/// A counter that steps before an instruction, by one or by a computed amount.
struct Site {
  Instruction* before = nullptr;
  CounterMeaning meaning;
  Emitter times;
};

class Counting {
 public:
  Counting(Function& function, const Analyses& analyses, Value* counters, Manifest& manifest)
      : function_(&function), analyses_(analyses), counters_(counters), manifest_(&manifest) {}

  void add(const Site& site) {
    BasicBlock* block = site.before->getParent();
    Loop* loop = analyses_.loops->getLoopFor(block);
    if (loop == nullptr || !defers(*loop)) {
      IRBuilder<> builder(site.before);
      step(builder, manifest_->add_counter(site.meaning), amount(builder, site));
    } else if (!site.times && runs_every_iteration(*block, *loop) && trip_count(*loop)) {
      for (const auto& [key, each] : site.meaning) {
        per_iteration_[loop][key] += each;
      }
    } else {
      accumulate(site, *loop);
    }
  }

  void finish() {
    for (const auto& [loop, meaning] : per_iteration_) {
      Value* trips = expand(trip_count(*loop), *loop);
      step_on_leaving(*loop, meaning, [trips](IRBuilder<>&) { return trips; });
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
      entry->second = can_count_on_leaving(loop);
    }
    return entry->second;
  }

  [[nodiscard]] bool runs_every_iteration(const BasicBlock& block, const Loop& loop) const {
    return loop.getExitingBlock() == loop.getLoopLatch() &&
           analyses_.dominators->dominates(&block, loop.getLoopLatch());
  }

  [[nodiscard]] SCEVExpander expander() const {
#if LLVM_VERSION_MAJOR >= 22
    return SCEVExpander(*analyses_.evolution, "roofline", false);
#else
    return SCEVExpander(*analyses_.evolution, function_->getDataLayout(), "roofline", false);
#endif
  }

  /// Null unless it can be computed before the loop, without a division instruction.
  const SCEV* trip_count(const Loop& loop) {
    ScalarEvolution& evolution = *analyses_.evolution;
    const SCEV* repeats = evolution.getBackedgeTakenCount(&loop);
    const auto divides = [](const SCEV* part) {
      const auto* division = dyn_cast<SCEVUDivExpr>(part);
      return division != nullptr && !isa<SCEVConstant>(division->getRHS());
    };
    if (isa<SCEVCouldNotCompute>(repeats) || !repeats->getType()->isIntegerTy() ||
        repeats->getType()->getIntegerBitWidth() > 64 || SCEVExprContains(repeats, divides) ||
        !expander().isSafeToExpandAt(repeats, loop.getLoopPreheader()->getTerminator())) {
      return nullptr;
    }
    Type* word = Type::getInt64Ty(function_->getContext());
    return evolution.getAddExpr(evolution.getNoopOrZeroExtend(repeats, word),
                                evolution.getOne(word));
  }

  Value* expand(const SCEV* value, const Loop& loop) const {
    return expander().expandCodeFor(value, value->getType(),
                                    loop.getLoopPreheader()->getTerminator()->getIterator());
  }

  void step(IRBuilder<>& builder, unsigned counter, Value* by) const {
    Value* address = builder.CreatePtrAdd(
        counters_, builder.getInt64(sizeof(abi::Counters) + (counter * sizeof(std::uint64_t))));
    builder.CreateStore(builder.CreateAdd(builder.CreateLoad(builder.getInt64Ty(), address), by),
                        address);
  }

  void step_on_leaving(const Loop& loop, const CounterMeaning& meaning, const Emitter& by) const {
    const unsigned counter = manifest_->add_counter(meaning);
    SmallVector<BasicBlock*> exits;
    loop.getUniqueExitBlocks(exits);
    for (BasicBlock* exit : exits) {
      IRBuilder<> builder(exit, exit->getFirstInsertionPt());
      step(builder, counter, by(builder));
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
    step_on_leaving(loop, site.meaning, [=](IRBuilder<>& at) { return at.CreateLoad(word, sum); });
  }

  Function* function_;
  Analyses analyses_;
  Value* counters_;
  Manifest* manifest_;
  DenseMap<const Loop*, bool> defers_;
  MapVector<const Loop*, CounterMeaning> per_iteration_;
  std::vector<AllocaInst*> accumulators_;
};

std::vector<Site> find_sites(const Effects& effects, const KernelMap& kernels) {
  std::vector<Site> sites;
  Site straight;
  const auto close_straight = [&] {
    if (!straight.meaning.empty()) {
      sites.push_back(straight);
    }
    straight = {};
  };
  for (const auto& [instruction, effect] : effects) {
    if (straight.before != nullptr && straight.before->getParent() != instruction->getParent()) {
      close_straight();
    }
    if (straight.before == nullptr) {
      straight.before = instruction;
    }
    for (const Tally& tally : effect.tallies) {
      const std::pair key(kernels.of(*instruction), tally.item);
      if (tally.times) {
        sites.push_back({tally.at ? tally.at : instruction, {{key, tally.each}}, tally.times});
      } else {
        straight.meaning[key] += tally.each;
      }
    }
    if (may_not_return(*instruction)) {
      close_straight();
    }
  }
  close_straight();
  return sites;
}

}  // namespace

void add_counters(Function& function, const Effects& effects, const KernelMap& kernels,
                  const Analyses& analyses, Value* counters, Manifest& manifest) {
  Counting counting(function, analyses, counters, manifest);
  for (const Site& site : find_sites(effects, kernels)) {
    counting.add(site);
  }
  counting.finish();
}

}  // namespace roofline::ir
