// The table of compute probes.
#include "targets/x86/probes/recipes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "targets/x86/probes/instructions.hpp"

namespace roofline::x86 {
namespace {

using enum DType;
using S = Sequence;
using namespace cap;

// The rows of a dtype start with the one that is usually its roof. The emulated fp16 and bf16 rows
// widen an input once for about a hundred FMAs. For bf16 that competes with `vdpbf16ps`, which is
// slow on Sapphire Rapids.
constexpr auto kRecipes = std::to_array<Recipe>({
    {fp64, S::fma, "fmadd231p? c a b", 2, kFma},
    {fp64, S::mul_add, "mulp? t a b; addp? c c t", 2},
    {fp64, S::add, "addp? c c b", 1},
    {fp64, S::mul, "mulp? t a b", 1},
    {fp64, S::div, "divp? t a b", 1},
    {fp64, S::sqrt, "sqrtp? t a b", 1},
    {fp64, S::estimate, "rsqrt14p? t a b", 1, kAvx512},
    {fp64, S::fma_chain, "fmadd231p? c a b", 2, kFma, 0, 0, 0},
    {fp64, S::add_chain, "addp? c c b", 1, kSse2, 0, 0, 0},

    {fp32, S::fma, "fmadd231p? c a b", 2, kFma},
    {fp32, S::mul_add, "mulp? t a b; addp? c c t", 2},
    {fp32, S::add, "addp? c c b", 1},
    {fp32, S::mul, "mulp? t a b", 1},
    {fp32, S::div, "divp? t a b", 1},
    {fp32, S::sqrt, "sqrtp? t a b", 1},
    {fp32, S::estimate, "rsqrt14p? t a b", 1, kAvx512},
    {fp32, S::estimate, "rsqrtp? t a b", 1, kSse2, kAvx512, 0, 256},
    {fp32, S::fma_chain, "fmadd231p? c a b", 2, kFma, 0, 0, 0},
    {fp32, S::add_chain, "addp? c c b", 1, kSse2, 0, 0, 0},

    {fp16, S::fma, "fmadd231p? c a b", 2, kAvx512Fp16},
    {fp16, S::fma, "cvtph2ps t a a; fmadd231ps c t b", 2, kF16c | kFma, 0, 256, 512,
     "computes in fp32, and reuses a converted input as a matrix product does", 32, 1},
    {fp16, S::estimate, "rsqrtp? t a b", 1, kAvx512Fp16},
    {fp16, S::matrix, "tdpfp16ps", 2, kAmxFp16, 0, 0, 0},

    {bf16, S::dot, "dpbf16ps c a b", 2, kAvx512Bf16, 0, 128},
    {bf16, S::fma, "pslld t a a; fmadd231ps c t b", 2, kAvx2 | kFma, 0, 256, 512,
     "computes in fp32, and reuses a widened input as a matrix product does", 32, 1},
    {bf16, S::matrix, "tdpbf16ps", 2, kAmxBf16, 0, 0, 0},

    {int64, S::mul_add, "pmullq t a b; paddq c c t", 2, kAvx512, 0, 128},
    {int64, S::mul_add,
     "psrlq t a a; pmuludq t t b; psrlq u b b; pmuludq u u a; paddq t t u; psllq t t t; "
     "pmuludq u a b; paddq t t u; paddq c c t",
     2, kSse2, kAvx512, 128, 256, "builds each product from three 32-bit ones"},
    {int64, S::mul_add, "imulq t a b; addq c c t", 2, kSse2, 0, 0, 0},
    {int64, S::add, "paddq c c b", 1, kSse2, 0, 128},
    {int64, S::add, "addq c c b", 1, kSse2, 0, 0, 0},
    {int64, S::fma, "pmadd52luq c a b", 2, kAvx512Ifma, 0, 128},

    {int32, S::mul_add, "pmulld t a b; paddd c c t", 2, kSse41, 0, 128},
    {int32, S::mul_add, "imull t a b; addl c c t", 2, kSse2, 0, 0, 0},
    {int32, S::add, "paddd c c b", 1, kSse2, 0, 128},
    {int32, S::add, "addl c c b", 1, kSse2, 0, 0, 0},

    {int16, S::dot, "pdpwssd c a b", 2, kAvx512Vnni, 0, 128},
    {int16, S::dot, "pdpwssd c a b", 2, kAvxVnni, kAvx512Vnni, 128, 256},
    {int16, S::dot, "pmaddwd t a b", 2, kSse2, 0, 128},
    {int16, S::add, "paddw c c b", 1, kSse2, 0, 128},

    {int8, S::dot, "pdpbusd c a b", 2, kAvx512Vnni, 0, 128},
    {int8, S::dot, "pdpbusd c a b", 2, kAvxVnni, kAvx512Vnni, 128, 256},
    {int8, S::dot, "pmaddubsw t a b", 2, kSse41, kAvxVnni | kAvx512Vnni, 128, 512,
     "without VNNI, each pair of products saturates at 16 bits"},
    {int8, S::add, "paddb c c b", 1, kSse2, 0, 128},
    {int8, S::matrix, "tdpbssd", 2, kAmxInt8, 0, 0, 0},
    {int8, S::matrix, "tdpbusd", 2, kAmxInt8, 0, 0, 0},
});

Capabilities width_needs(const Recipe& recipe, int width_bits) {
  if (width_bits == 256) {
    return row(recipe.dtype).floating ? kAvx : kAvx2;
  }
  return width_bits == 512 ? kAvx512 : kSse2;
}

char suffix_letter(DType dtype) {
  return row(dtype).bits == 64 ? 'd' : std::string_view("hs").at(row(dtype).bits / 32);
}

}  // namespace

std::span<const Recipe> recipes() {
  return kRecipes;
}

std::vector<Form> forms_for(Capabilities capabilities) {
  std::vector<Form> forms;
  for (const Recipe& recipe : kRecipes) {
    for (const int width : {512, 256, 128, 0}) {
      if (width >= recipe.narrowest_bits && width <= recipe.widest_bits &&
          has(capabilities, recipe.needs | width_needs(recipe, width)) &&
          (capabilities & recipe.unless) == 0) {
        forms.push_back({&recipe, width});
      }
    }
  }
  return forms;
}

// Multiply-adds are the roof of a floating-point dtype. Integer adds have more pipes than
// multiplies, so they compete. So does half the widest vector, which some cores run faster.
bool may_be_roof(const Form& form, const std::vector<Form>& all) {
  const Recipe& recipe = *form.recipe;
  int widest = 0;
  bool has_fused = false;
  for (const Form& other : all) {
    if (other.recipe->dtype == recipe.dtype) {
      widest = std::max(widest, other.width_bits);
      has_fused = has_fused || other.recipe->op == Sequence::fma;
    }
  }
  const bool multiplies_and_adds = recipe.op == Sequence::fma || recipe.op == Sequence::dot ||
                                   (recipe.op == Sequence::mul_add && !has_fused);
  const bool integer_add = recipe.op == Sequence::add && !row(recipe.dtype).floating;
  return recipe.op == Sequence::matrix ||
         ((multiplies_and_adds || integer_add) && 2 * form.width_bits >= widest);
}

std::vector<RecipeStep> steps_of(const Form& form) {
  std::vector<RecipeStep> steps;
  std::istringstream text{std::string(form.recipe->steps)};
  for (RecipeStep step; text >> step.instruction >> step.destination >> step.first >> step.second;
       text.ignore()) {
    if (step.instruction.ends_with("p?")) {
      step.instruction.replace(
          step.instruction.size() - 2, 2,
          {form.width_bits == 0 ? 's' : 'p', suffix_letter(form.recipe->dtype)});
    }
    steps.push_back(step);
  }
  return steps;
}

int ops_of(const Form& form) {
  const Recipe& recipe = *form.recipe;
  const int lane_bits = std::max(recipe.lane_bits, row(recipe.dtype).bits);
  return std::max(1, form.width_bits / lane_bits) * recipe.ops_per_lane;
}

ComputeCeiling shape_of(const Form& form, Capabilities capabilities) {
  const Recipe& recipe = *form.recipe;
  ComputeCeiling shape{.dtype = recipe.dtype,
                       .unit = form.width_bits == 0 ? Unit::scalar : Unit::vector,
                       .op = recipe.op,
                       .width_bits = form.width_bits,
                       .pipe = row(recipe.dtype).floating ? "float" : "integer",
                       .emulated = !recipe.emulation.empty(),
                       .note = std::string(recipe.emulation)};
  if (recipe.op == S::matrix) {
    shape.unit = Unit::matrix;
    shape.pipe = "matrix";
    shape.instruction = recipe.steps;
    return shape;
  }
  std::vector<std::string> mnemonics;
  for (const RecipeStep& step : steps_of(form)) {
    const std::string text = mnemonic(instruction(step.instruction), has(capabilities, kAvx));
    if (std::ranges::count(mnemonics, text) == 0) {
      mnemonics.push_back(text);
    }
  }
  shape.instruction = fmt::format("{}", fmt::join(mnemonics, "+"));
  return shape;
}

}  // namespace roofline::x86
