// Connects a module to the runtime: its manifest, and each thread's way to its counters.
#include "features/ir/runtime_link.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

RuntimeLink::RuntimeLink(Module& module) : module_(&module) {
  IRBuilder<> builder(module.getContext());
  PointerType* pointer = builder.getPtrTy();
  Type* word = builder.getInt64Ty();
  descriptor_ = new GlobalVariable(module, StructType::get(pointer, word, word, word), false,
                                   GlobalValue::InternalLinkage, nullptr, "roofline.module");
  thread_counters_ = new GlobalVariable(module, pointer, false, GlobalValue::InternalLinkage,
                                        ConstantPointerNull::get(pointer), "roofline.counters",
                                        nullptr, GlobalValue::GeneralDynamicTLSModel);

  // It saves the caller's registers itself, which keeps a small function's usual path short.
  attach_ = Function::Create(FunctionType::get(builder.getVoidTy(), false),
                             GlobalValue::InternalLinkage, "roofline.attach", module);
  attach_->setCallingConv(CallingConv::PreserveMost);
  for (const auto attribute : {Attribute::NoInline, Attribute::Cold, Attribute::NoUnwind}) {
    attach_->addFnAttr(attribute);
  }
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", attach_));
  Value* counters = builder.CreateCall(
      module.getOrInsertFunction(abi::kAttachFunction, pointer, pointer), {descriptor_});
  builder.CreateStore(counters, builder.CreateThreadLocalAddress(thread_counters_));
  builder.CreateRetVoid();
}

LoadInst* RuntimeLink::load_counters(Function& function) {
  // Local variables must stay in the entry block when `attach_before` splits it.
  BasicBlock& entry = function.getEntryBlock();
  const BasicBlock::iterator start = entry.getFirstNonPHIOrDbgOrAlloca();
  for (Instruction& instruction : make_early_inc_range(make_range(start, entry.end()))) {
    if (const auto* local = dyn_cast<AllocaInst>(&instruction); local && local->isStaticAlloca()) {
      instruction.moveBefore(entry, entry.begin());
    }
  }
  IRBuilder<> builder(&entry, entry.getFirstNonPHIOrDbgOrAlloca());
  return builder.CreateLoad(builder.getPtrTy(), builder.CreateThreadLocalAddress(thread_counters_));
}

void RuntimeLink::attach_before(LoadInst& counters) {
  BasicBlock* usual = counters.getParent();
  IRBuilder<> builder(counters.getNextNode());
  auto* missing = cast<Instruction>(builder.CreateIsNull(&counters));
  Instruction* rare =
      SplitBlockAndInsertIfThen(missing, std::next(missing->getIterator()), false,
                                MDBuilder(module_->getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(rare);
  builder.CreateCall(attach_)->setCallingConv(attach_->getCallingConv());
  Value* attached =
      builder.CreateLoad(builder.getPtrTy(), builder.CreateThreadLocalAddress(thread_counters_));

  BasicBlock* rest = rare->getSuccessor(0);
  builder.SetInsertPoint(rest, rest->begin());
  PHINode* either = builder.CreatePHI(builder.getPtrTy(), 2);
  counters.replaceUsesWithIf(either, [&](const Use& use) { return use.getUser() != missing; });
  either->addIncoming(&counters, usual);
  either->addIncoming(attached, rare->getParent());
}

void RuntimeLink::finish(const Manifest& manifest) {
  IRBuilder<> builder(module_->getContext());
  const std::string text = manifest.text();
  descriptor_->setInitializer(
      ConstantStruct::getAnon({builder.CreateGlobalString(text, "roofline.manifest", 0, module_),
                               builder.getInt64(text.size()),
                               builder.getInt64(manifest.counter_count()), builder.getInt64(0)}));
}

}  // namespace roofline::ir
