// The LLVM pass plugin: notes the source's loops first, and instruments the optimised code last.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#if __has_include(<llvm/Plugins/PassPlugin.h>)
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

#include "features/ir/amx.hpp"
#include "features/ir/classify.hpp"
#include "features/ir/counting.hpp"
#include "features/ir/markers.hpp"
#include "features/ir/runtime_link.hpp"
#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

// LLVM finds options only as static objects.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const cl::opt<bool> trace_option("roofline-trace",
                                 cl::desc("Record memory accesses in place of counting"));

FunctionAnalysisManager& function_analyses(Module& module, ModuleAnalysisManager& analyses) {
  return analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
}

struct RecordSourceLoops : PassInfoMixin<RecordSourceLoops> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& analyses) {
    for (Function& function : module) {
      if (!function.isDeclaration()) {
        record_source_loops(function,
                            function_analyses(module, analyses).getResult<LoopAnalysis>(function));
      }
    }
    return PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming)
};

void add_tracing(const Effects& effects, const KernelMap& kernels) {
  for (const auto& [instruction, effect] : effects) {
    IRBuilder<> builder(instruction);
    Type* word = builder.getInt64Ty();
    for (const Access& access : effect.accesses) {
      const FunctionCallee trace = instruction->getModule()->getOrInsertFunction(
          abi::kTraceFunction, builder.getVoidTy(), word, word, word);
      const bool streams = instruction->hasMetadata(LLVMContext::MD_nontemporal);
      const std::uint64_t write = abi::kWrite | (streams ? abi::kNonTemporal : 0);
      Value* tag = builder.getInt64(kernels.of(*instruction) | (access.is_write ? write : 0));
      for (const Range& range : access.ranges(builder)) {
        builder.CreateCall(trace, {builder.CreatePtrToInt(range.address, word), range.bytes, tag});
      }
    }
  }
}

/// Counted functions write memory, whatever the optimiser concluded before.
void forget_memory_effects(Function& function) {
  function.removeFnAttr(Attribute::Memory);
  function.removeFnAttr(Attribute::Speculatable);
  for (User* user : function.users()) {
    if (auto* call = dyn_cast<CallBase>(user); call && call->getCalledFunction() == &function) {
      call->removeFnAttr(Attribute::Memory);
    }
  }
}

class ModuleInstrumenter {
 public:
  explicit ModuleInstrumenter(Module& module) : sources_(module), link_(module) {}

  void instrument(Function& function, FunctionAnalysisManager& manager) {
    if (!function.hasOptNone()) {
      manager.invalidate(function, LoopSimplifyPass().run(function, manager));
    }
    const Analyses analyses{.loops = &manager.getResult<LoopAnalysis>(function),
                            .dominators = &manager.getResult<DominatorTreeAnalysis>(function),
                            .evolution = &manager.getResult<ScalarEvolutionAnalysis>(function)};
    const KernelMap kernels(function, *analyses.loops, sources_, manifest_);
    const DataFlow flow(function, *analyses.loops, *analyses.evolution);
    const Arithmetic arithmetic(function, manager.getResult<TargetIRAnalysis>(function), flow);
    const Effects effects = classify(function, flow, arithmetic);

    LoadInst* counters = link_.load_counters(function);
    if (trace_option) {
      add_tracing(effects, kernels);
    } else {
      add_markers(function, effects, kernels, *analyses.loops, counters);
      add_counters(function, effects, kernels, analyses, counters, manifest_);
    }
    copy_tile_configurations(function);
    // A function that only this module can call finds the thread attached by its caller.
    if (!function.hasLocalLinkage() || function.hasAddressTaken() ||
        !only_counted_callers(function)) {
      link_.attach_before(*counters);
    }
    if (!function.hasLocalLinkage()) {
      manifest_.add_definition(function.getName());
    }
    forget_memory_effects(function);
    manager.invalidate(function, PreservedAnalyses::none());
  }

  void finish(const Module& module) {
    for (const GlobalAlias& alias : module.aliases()) {
      manifest_.add_definition(alias.getName());
    }
    link_.finish(manifest_);
  }

 private:
  static bool only_counted_callers(const Function& function) {
    return all_of(function.users(), [](const User* user) {
      return isa<CallBase>(user) && is_counted(*cast<CallBase>(user)->getFunction());
    });
  }

  SourceFunctions sources_;
  Manifest manifest_;
  RuntimeLink link_;
};

struct Instrument : PassInfoMixin<Instrument> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& analyses) {
    std::vector<Function*> functions;
    for (Function& function : module) {
      if (is_counted(function)) {
        functions.push_back(&function);
      }
    }
    ModuleInstrumenter instrumenter(module);
    for (Function* function : functions) {
      instrumenter.instrument(*function, function_analyses(module, analyses));
    }
    instrumenter.finish(module);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming)
};

void register_passes(PassBuilder& builder) {
  // The further parameters of these callbacks differ between LLVM versions.
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, auto...) { passes.addPass(RecordSourceLoops()); });
  builder.registerOptimizerLastEPCallback(
      [](ModulePassManager& passes, auto...) { passes.addPass(Instrument()); });
}

}  // namespace
}  // namespace roofline::ir

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "roofline", ROOFLINE_VERSION, roofline::ir::register_passes};
}
