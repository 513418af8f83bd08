// Counts AMX instructions, whose shapes are only known at run time.
#include "features/ir/amx.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "features/ir/accesses.hpp"
#include "features/x86/mnemonics.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

// The layout of a tile configuration: Intel SDM volume 2, LDTILECFG.
constexpr unsigned kConfigurationBytes = 64;
constexpr unsigned kRowBytesOffset = 16;
constexpr unsigned kRowsOffset = 48;
constexpr unsigned kMostRows = 16;

Value* configuration(IRBuilder<>& builder) {
  constexpr const char* kName = "roofline_rt_tile_configuration";
  Module& module = *builder.GetInsertBlock()->getModule();
  GlobalVariable* copy = module.getNamedGlobal(kName);
  if (copy == nullptr) {
    auto* type = ArrayType::get(builder.getInt8Ty(), kConfigurationBytes);
    copy = new GlobalVariable(module, type, false, GlobalValue::WeakAnyLinkage,
                              Constant::getNullValue(type), kName, nullptr,
                              GlobalValue::GeneralDynamicTLSModel);
  }
  return builder.CreateThreadLocalAddress(copy);
}

enum class Extent : std::uint8_t { rows, row_bytes };

/// The ".internal" intrinsics carry their shapes as operands; the others name a tile register.
struct Shape {
  CallBase* call;
  Extent extent;
  unsigned tile_operand;
  unsigned internal_operand;

  Value* operator()(IRBuilder<>& builder) const {
    if (call->getCalledFunction()->getName().ends_with(".internal")) {
      return builder.CreateZExt(call->getArgOperand(internal_operand), builder.getInt64Ty());
    }
    const auto tile = cast<ConstantInt>(call->getArgOperand(tile_operand))->getZExtValue();
    const bool rows = extent == Extent::rows;
    Value* address = builder.CreatePtrAdd(
        configuration(builder),
        builder.getInt64(rows ? kRowsOffset + tile : kRowBytesOffset + (2 * tile)));
    return builder.CreateZExt(
        builder.CreateAlignedLoad(builder.getIntNTy(rows ? 8 : 16), address, Align(1)),
        builder.getInt64Ty());
  }
};

void add_product(Effect& effect, CallBase& call, const OpKind& product) {
  const Shape rows{&call, Extent::rows, 0, 0};
  const Shape result_bytes{&call, Extent::row_bytes, 0, 1};
  const Shape depth_bytes{&call, Extent::row_bytes, 1, 2};
  const unsigned input_bytes = row(product.dtype).bits / 8;
  const unsigned result_lane_bytes = row(*product.accumulator).bits / 8;
  effect.add_operation(product, 2, [=](IRBuilder<>& builder) {
    Value* bytes = builder.CreateMul(result_bytes(builder), depth_bytes(builder));
    return builder.CreateUDiv(builder.CreateMul(rows(builder), bytes),
                              builder.getInt64(std::uint64_t{input_bytes} * result_lane_bytes));
  });
}

void add_tile_access(Effect& effect, CallBase& call, bool is_write) {
  const Shape rows{&call, Extent::rows, 0, 0};
  const Shape row_bytes{&call, Extent::row_bytes, 0, 1};
  const unsigned base = call.getArgOperand(1)->getType()->isPointerTy() ? 1 : 2;
  const auto ranges = [=, &call](IRBuilder<>& builder) {
    Value* row_count = rows(builder);
    Value* bytes = row_bytes(builder);
    std::vector<Range> each_row;
    for (unsigned index = 0; index < kMostRows; ++index) {
      Value* number = builder.getInt64(index);
      Value* offset = builder.CreateMul(number, call.getArgOperand(base + 1));
      each_row.push_back({builder.CreatePtrAdd(call.getArgOperand(base), offset),
                          builder.CreateSelect(builder.CreateICmpULT(number, row_count), bytes,
                                               builder.getInt64(0))});
    }
    return each_row;
  };
  add_access(effect, {is_write, ranges}, 1, [=](IRBuilder<>& builder) {
    return builder.CreateMul(rows(builder), row_bytes(builder));
  });
}

}  // namespace

bool add_amx_effect(Effect& effect, CallBase& call) {
  const StringRef name = call.getCalledFunction()->getName();
  if (StringRef mnemonic = name; mnemonic.consume_front("llvm.x86.")) {
    if (const std::optional<OpKind> product = machine_code::tile_product(mnemonic)) {
      add_product(effect, call, *product);
      return true;
    }
  }
  const bool stores = name.starts_with("llvm.x86.tilestored");
  if (stores || name.starts_with("llvm.x86.tileloadd")) {
    add_tile_access(effect, call, stores);
    return true;
  }
  if (name.starts_with("llvm.x86.tdp") || name.starts_with("llvm.x86.tcmm") ||
      name.starts_with("llvm.x86.tmmul")) {
    effect.add_named(Item::Kind::uncounted, name.str());
    return true;
  }
  return name.starts_with("llvm.x86.cast.");
}

void copy_tile_configurations(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (call != nullptr && call->getCalledFunction()->getName() == "llvm.x86.ldtilecfg") {
      IRBuilder<> builder(call);
      builder.CreateMemCpy(configuration(builder), Align(1), call->getArgOperand(0), Align(1),
                           kConfigurationBytes);
    }
  }
}

}  // namespace roofline::ir
