// Keeps what the optimiser knows of a loop before it unrolls and vectorises it.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>

#include "features/ir/kernel_map.hpp"
#include "features/ir/manifest.hpp"

namespace roofline::ir {

/// By the places of a loop's instructions, which their copies keep.
class HintBook {
 public:
  /// For the vectoriser's reasons. The user sees no remark that they did not ask for.
  void listen_for_remarks(llvm::LLVMContext& context);
  void stop_listening(llvm::LLVMContext& context);

  void note_strides(const llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution);

  void hand_over(const llvm::LoopInfo& loops, const KernelMap& kernels, Manifest& manifest) const;

 private:
  class Listener;

  std::map<const llvm::DILocation*, LoopHints> hints_;
  Listener* listener_ = nullptr;
};

}  // namespace roofline::ir
