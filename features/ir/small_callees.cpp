// Lets a loop own the small functions that it calls.
#include "features/ir/small_callees.hpp"

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "features/ir/effects/classify.hpp"
#include "features/ir/twins.hpp"
#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

/// What one call does, if the function is small. It must be optimised, and the linker must not be
/// free to pick another definition: so not `inline`, a template, weak, or exported under -fPIC.
std::optional<Effect> effect_of_call(Function& function, FunctionAnalysisManager& manager) {
  constexpr unsigned kMostInstructions = 32;
  if (function.size() != 1 || function.getInstructionCount() > kMostInstructions ||
      !function.doesNotAccessMemory() || !is_surely_this_one(function) || !can_copy(function)) {
    return std::nullopt;
  }
  const DataFlow flow(function, manager.getResult<LoopAnalysis>(function),
                      manager.getResult<ScalarEvolutionAnalysis>(function));
  const Arithmetic arithmetic(function, manager.getResult<TargetIRAnalysis>(function), flow);
  Effect sum;
  for (const auto& [instruction, effect] : classify(function, flow, arithmetic)) {
    if (effect.transfer != Transfer::none || !effect.accesses.empty() ||
        any_of(effect.tallies, [](const Tally& tally) { return tally.times != nullptr; })) {
      return std::nullopt;
    }
    append_range(sum.tallies, effect.tallies);
  }
  return sum;
}

std::vector<CallBase*> calls_in_innermost_loops(Function& callee,
                                                FunctionAnalysisManager& manager) {
  std::vector<CallBase*> calls;
  for (Use& use : callee.uses()) {
    auto* call = dyn_cast<CallInst>(use.getUser());
    if (call == nullptr || !call->isCallee(&use) || call->getCalledFunction() != &callee ||
        !is_counted(*call->getFunction())) {
      continue;
    }
    const Loop* loop =
        manager.getResult<LoopAnalysis>(*call->getFunction()).getLoopFor(call->getParent());
    if (loop != nullptr && loop->isInnermost()) {
      calls.push_back(call);
    }
  }
  return calls;
}

}  // namespace

SmallCallees copy_small_callees(Module& module, FunctionAnalysisManager& manager) {
  SmallCallees callees;
  for (Function* function : SmallVector<Function*>(make_pointer_range(module))) {
    const std::optional<Effect> effect =
        is_counted(*function) ? effect_of_call(*function, manager) : std::nullopt;
    const std::vector<CallBase*> calls =
        effect ? calls_in_innermost_loops(*function, manager) : std::vector<CallBase*>();
    if (!effect || calls.empty()) {
      continue;
    }
    ValueToValueMapTy values;
    Function* copy = CloneFunction(function, values);
    copy->setName(abi::kSmallCopyPrefix + function->getName());
    copy->setLinkage(GlobalValue::InternalLinkage);
    for (CallBase* call : calls) {
      call->setCalledFunction(copy);
    }
    callees[copy] = *effect;
  }
  return callees;
}

void add_small_callees(const SmallCallees& callees, Effects& effects) {
  for (auto& [instruction, effect] : effects) {
    if (const auto* call = dyn_cast<CallBase>(instruction);
        call != nullptr && callees.contains(call->getCalledFunction())) {
      effect = callees.at(call->getCalledFunction());
    }
  }
}

}  // namespace roofline::ir
