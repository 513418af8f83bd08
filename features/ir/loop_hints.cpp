// Keeps what the optimiser knows of a loop before it unrolls and vectorises it.
#include "features/ir/loop_hints.hpp"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Instructions.h>

namespace roofline::ir {

using namespace llvm;

namespace {

constexpr StringLiteral kVectoriser = "loop-vectorize";

/// Whether a pass of the loop moves the address by a cache line or more, or by an unknown amount.
bool skips(const SCEV* address, const Loop& loop, ScalarEvolution& evolution) {
  constexpr int kLineBytes = 64;
  return SCEVExprContains(address, [&](const SCEV* part) {
    const auto* walk = dyn_cast<SCEVAddRecExpr>(part);
    if (walk == nullptr || walk->getLoop() != &loop) {
      return false;
    }
    const auto* step = dyn_cast<SCEVConstant>(walk->getStepRecurrence(evolution));
    return step == nullptr || step->getAPInt().abs().uge(kLineBytes);
  });
}

/// The accesses that skip in the innermost loop, and how many would in the one around it.
struct Strides {
  std::vector<const DILocation*> skipping;
  std::size_t skipping_outside = 0;
};

Strides strides_of(const Loop& loop, ScalarEvolution& evolution) {
  Strides strides;
  for (BasicBlock* block : loop.blocks()) {
    for (Instruction& instruction : *block) {
      Value* pointer = getLoadStorePointerOperand(&instruction);
      if (pointer == nullptr || getLoadStoreType(&instruction)->isVectorTy()) {
        continue;
      }
      const SCEV* address = evolution.getSCEV(pointer);
      if (skips(address, loop, evolution)) {
        strides.skipping.push_back(instruction.getDebugLoc().get());
      }
      strides.skipping_outside += skips(address, *loop.getParentLoop(), evolution) ? 1 : 0;
    }
  }
  return strides;
}

}  // namespace

class HintBook::Listener final : public DiagnosticHandler {
 public:
  Listener(HintBook& book, std::unique_ptr<DiagnosticHandler> inner)
      : inner(std::move(inner)), book_(&book) {}

  bool handleDiagnostics(const DiagnosticInfo& diagnostic) override {
    const auto* remark = dyn_cast<OptimizationRemarkAnalysis>(&diagnostic);
    if (diagnostic.getKind() == DK_OptimizationRemarkAnalysisFPCommute ||
        diagnostic.getKind() == DK_OptimizationRemarkAnalysisAliasing) {
      remark = static_cast<const OptimizationRemarkAnalysis*>(&diagnostic);
    }
    if (remark != nullptr &&
        (remark->getPassName() == kVectoriser || remark->shouldAlwaysPrint())) {
      note(*remark);
      if (!remark->shouldAlwaysPrint() && !inner->isAnalysisRemarkEnabled(kVectoriser)) {
        return true;
      }
    }
    inner->HasErrors = inner->HasErrors || HasErrors;
    return inner->handleDiagnostics(diagnostic);
  }

  [[nodiscard]] bool isAnalysisRemarkEnabled(StringRef pass) const override {
    return inner->isAnalysisRemarkEnabled(pass);
  }
  [[nodiscard]] bool isMissedOptRemarkEnabled(StringRef pass) const override {
    return inner->isMissedOptRemarkEnabled(pass);
  }
  [[nodiscard]] bool isPassedOptRemarkEnabled(StringRef pass) const override {
    return inner->isPassedOptRemarkEnabled(pass);
  }
  [[nodiscard]] bool isAnyRemarkEnabled() const override { return true; }

  std::unique_ptr<DiagnosticHandler> inner;

 private:
  void note(const OptimizationRemarkAnalysis& remark) {
    const std::string whole = remark.getMsg();
    StringRef reason = whole;
    const auto* block =
        dyn_cast_or_null<BasicBlock>(static_cast<const Value*>(remark.getCodeRegion()));
    if (block == nullptr || !reason.consume_front("loop not vectorized: ")) {
      return;
    }
    // What follows the first sentence is about pragmas.
    reason = reason.split('\n').first.split(". ").first.rtrim('.');
    for (const Instruction& instruction : *block) {
      if (const DILocation* place = instruction.getDebugLoc().get();
          place && place->getLine() > 0) {
        book_->hints_[place].remarks.insert(reason.str());
      }
    }
  }

  HintBook* book_;
};

void HintBook::listen_for_remarks(LLVMContext& context) {
  if (listener_ == nullptr) {
    auto listener = std::make_unique<Listener>(*this, context.getDiagnosticHandler());
    listener_ = listener.get();
    context.setDiagnosticHandler(std::move(listener));
  }
}

void HintBook::stop_listening(LLVMContext& context) {
  if (listener_ != nullptr) {
    std::unique_ptr<DiagnosticHandler> inner = std::move(std::exchange(listener_, nullptr)->inner);
    context.setDiagnosticHandler(std::move(inner));
  }
}

void HintBook::note_strides(const LoopInfo& loops, ScalarEvolution& evolution) {
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->isInnermost() && loop->getParentLoop() != nullptr) {
      const auto [skipping, outside] = strides_of(*loop, evolution);
      const bool helps = outside < skipping.size();
      for (const DILocation* place : skipping) {
        hints_[place].interchange_helps = helps;
      }
    }
  }
}

void HintBook::hand_over(const LoopInfo& loops, const KernelMap& kernels,
                         Manifest& manifest) const {
  for (const Loop* loop : loops) {
    for (const BasicBlock* block : loop->blocks()) {
      for (const Instruction& instruction : *block) {
        const DILocation* place = instruction.getDebugLoc().get();
        const auto found = place != nullptr ? hints_.find(place) : hints_.end();
        if (found != hints_.end()) {
          LoopHints& own = manifest.hints_of(kernels.of(instruction));
          own.remarks.insert(found->second.remarks.begin(), found->second.remarks.end());
          own.interchange_helps = std::max(own.interchange_helps, found->second.interchange_helps);
        }
      }
    }
  }
}

}  // namespace roofline::ir
