// The one table of the instructions that reach a GPU's peaks.
#include "targets/cuda/code/instructions.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "roofline/model/error.hpp"

namespace roofline::cuda {
namespace {

using enum DType;
using enum Group;

/// Absent, or emulated by the assembler, which can overstate a rate fourfold.
constexpr Support no;

constexpr Support at(int limit) {
  return {.native = true, .limit = limit};
}

constexpr Support under(int limit) {
  return {.native = true, .limit = limit, .lower_bound = true};
}

constexpr Support upto(int limit) {
  return {.native = true, .limit = limit, .uncertain = true};
}

/// Up to CUDA 12.4 at least, ptxas sends bf16 pairs down only one of Hopper's two pipes.
constexpr Support kTwoPipes{.native = true, .limit = 512, .full_rate_driver = 12080};

// The limits are those of each architecture's fastest product: GeForce cards run tf32, and every
// matrix instruction that sums in fp32 but that of fp4, at half of them.
// They follow from NVIDIA's published throughput tables and product rates, and a test holds them
// against the datasheets. Those of `dp4a` are inferred from `mad`. Where the sources disagree,
// `upto` has the higher one, which is enforced and not reported.
// clang-format off
constexpr auto kInstructions = std::to_array<Instruction>({
  //  sm_75     sm_80     sm_86     sm_89     sm_90        sm_100        sm_120       other
  {"fma.rn.f64", fp64, fp64, thread, {1, 1, 1}, 0,
     {at(4),    at(64),   at(4),    at(4),    at(128),     at(128),      at(4),       at(0)}},
  {"fma.rn.f32", fp32, fp32, thread, {1, 1, 1}, 0,
     {at(128),  at(128),  at(256),  at(256),  at(256),     at(256),      at(256),     at(0)}},
  {"fma.rn.f16x2", fp16, fp16, thread, {1, 2, 1}, 0,
     {at(256),  at(512),  at(256),  at(256),  at(512),     upto(512),    at(256),     at(0)}},
  {"fma.rn.bf16x2", bf16, bf16, thread, {1, 2, 1}, 0,
     {no,       at(256),  at(256),  at(256),  kTwoPipes,   upto(512),    at(256),     at(0)}},
  {"mad.lo.s32", int32, int32, thread, {1, 1, 1}, 0,
     {at(128),  at(128),  at(128),  at(128),  at(128),     at(128),      upto(256),   at(0)}},
  {"dp4a.s32.s32", int8, int32, thread, {1, 1, 4}, 0,
     {at(512),  at(512),  at(512),  at(512),  at(512),     at(512),      upto(1024),  at(0)}},
  {"sin.approx.ftz.f32", fp32, fp32, thread, {1, 1, 1}, 0,
     {at(16),   at(16),   at(16),   at(16),   at(16),      at(16),       at(16),      under(0)},
     /*is_special=*/true},

  {"mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", fp64, fp64, warp, {8, 8, 4}, 0,
     {no,       at(128),  no,       no,       no,          under(128),   no,          no}},
  {"mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64", fp64, fp64, warp, {16, 8, 16}, 0,
     {no,       no,       no,       no,       at(256),     no,           no,          no}},

  {"tcgen05.mma.cta_group::1.kind::tf32", tf32, fp32, block, {128, 256, 8}, 86,
     {no,       no,       no,       no,       no,          at(4096),     no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k8.f32.tf32.tf32", tf32, fp32, warpgroup, {64, 256, 8}, 80,
     {no,       no,       no,       no,       at(2048),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", tf32, fp32, warp, {16, 8, 8}, 0,
     {no,       at(1024), at(512),  at(512),  under(2048), under(4096),  at(512),     under(0)}},

  {"tcgen05.mma.cta_group::1.kind::f16", fp16, fp32, block, {128, 256, 16}, 86,
     {no,       no,       no,       no,       no,          at(8192),     no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16", fp16, fp32, warpgroup, {64, 256, 16}, 80,
     {no,       no,       no,       no,       at(4096),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", fp16, fp32, warp, {16, 8, 16}, 0,
     {no,       at(2048), at(1024), at(1024), under(4096), under(8192),  at(1024),    under(0)}},
  {"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", fp16, fp32, warp, {16, 8, 8}, 65,
     {at(1024), no,       no,       no,       no,          no,           no,          no}},

  {"tcgen05.mma.cta_group::1.kind::f16", fp16, fp16, block, {128, 256, 16}, 86,
     {no,       no,       no,       no,       no,          at(8192),     no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k16.f16.f16.f16", fp16, fp16, warpgroup, {64, 256, 16}, 80,
     {no,       no,       no,       no,       at(4096),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16", fp16, fp16, warp, {16, 8, 16}, 0,
     {no,       at(2048), at(1024), at(1024), under(4096), under(8192),  at(1024),    under(0)}},
  {"mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16", fp16, fp16, warp, {16, 8, 8}, 65,
     {at(1024), no,       no,       no,       no,          no,           no,          no}},

  {"tcgen05.mma.cta_group::1.kind::f16", bf16, fp32, block, {128, 256, 16}, 86,
     {no,       no,       no,       no,       no,          at(8192),     no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16", bf16, fp32, warpgroup, {64, 256, 16}, 80,
     {no,       no,       no,       no,       at(4096),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", bf16, fp32, warp, {16, 8, 16}, 0,
     {no,       at(2048), at(1024), at(1024), under(4096), under(8192),  at(1024),    under(0)}},

  {"tcgen05.mma.cta_group::1.kind::f8f6f4", fp8, fp32, block, {128, 256, 32}, 86,
     {no,       no,       no,       no,       no,          at(16384),    no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k32.f32.e4m3.e4m3", fp8, fp32, warpgroup, {64, 256, 32}, 80,
     {no,       no,       no,       no,       at(8192),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32", fp8, fp32, warp, {16, 8, 32}, 84,
     {no,       no,       no,       at(2048), no,          no,           under(2048), no}},
  {"tcgen05.mma.cta_group::1.kind::f8f6f4", fp8, fp16, block, {128, 256, 32}, 86,
     {no,       no,       no,       no,       no,          at(16384),    no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k32.f16.e4m3.e4m3", fp8, fp16, warpgroup, {64, 256, 32}, 80,
     {no,       no,       no,       no,       at(8192),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16", fp8, fp16, warp, {16, 8, 32}, 87,
     {no,       no,       no,       at(2048), no,          no,           at(2048),    no}},

  {"tcgen05.mma.cta_group::1.kind::mxf4.block_scale.scale_vec::2X", fp4, fp32, block, {128, 256, 64}, 86,
     {no,       no,       no,       no,       no,          at(32768),    no,          no}},
  {"mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0",
   fp4, fp32, warp, {16, 8, 64}, 87,
     {no,       no,       no,       no,       no,          no,           at(4096),    no}},

  {"tcgen05.mma.cta_group::1.kind::i8", int8, int32, block, {128, 256, 32}, 86,
     {no,       no,       no,       no,       no,          at(16384),    no,          no}},
  {"wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8", int8, int32, warpgroup, {64, 256, 32}, 80,
     {no,       no,       no,       no,       at(8192),    no,           no,          no}},
  {"mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", int8, int32, warp, {16, 8, 32}, 0,
     {no,       at(4096), at(2048), at(2048), under(8192), under(16384), at(2048),    under(0)}},
  {"mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32", int8, int32, warp, {8, 8, 16}, 65,
     {at(2048), no,       no,       no,       no,          no,           no,          no}},

  {"mma.sync.aligned.m16n8k64.row.col.s32.s4.s4.s32", int4, int32, warp, {16, 8, 64}, 0,
     {no,       at(8192), at(4096), at(4096), no,          no,           no,          no}},
  {"mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32", int4, int32, warp, {8, 8, 32}, 65,
     {at(4096), no,       no,       no,       no,          no,           no,          no}},
});
// clang-format on

/// "wgmma.m64n256k16", or the whole of a short opcode.
std::string short_name(const Instruction& instruction) {
  const auto [m, n, k] = instruction.tile;
  return instruction.group == thread
             ? std::string(instruction.opcode)
             : fmt::format("{}.m{}n{}k{}",
                           instruction.opcode.substr(0, instruction.opcode.find('.')), m, n, k);
}

std::string_view pipe_of(const Instruction& instruction) {
  if (instruction.group != thread) {
    return "tensor";
  }
  if (!row(instruction.dtype).floating) {
    return "integer";
  }
  return instruction.tile.n > 1 ? name(fp16) : name(instruction.dtype);
}

bool is_matrix_of(const Instruction& instruction, DType dtype) {
  return instruction.group != thread && instruction.dtype == dtype;
}

ComputeCeiling shape_of(const Instruction& instruction) {
  ComputeCeiling shape{.dtype = instruction.dtype, .unit = Unit::matrix, .op = Sequence::matrix};
  shape.instruction = short_name(instruction);
  shape.pipe = pipe_of(instruction);
  if (instruction.is_special) {
    shape.unit = Unit::scalar;
    shape.op = Sequence::special;
    shape.pipe = name(Sequence::special);
  } else if (instruction.group == thread) {
    const int elements = instruction.tile.n * instruction.tile.k;
    shape.unit = elements > 1 ? Unit::vector : Unit::scalar;
    shape.op = instruction.tile.k > 1 ? Sequence::dot : Sequence::fma;
    shape.width_bits = elements > 1 ? elements * row(instruction.dtype).bits : 0;
  } else if (std::ranges::any_of(kInstructions, [&](const Instruction& other) {
               return is_matrix_of(other, instruction.dtype) &&
                      other.accumulator != instruction.accumulator;
             })) {
    shape.accumulator = instruction.accumulator;
  }
  return shape;
}

bool is_outdone(const Instruction& instruction, const Architecture& architecture) {
  return instruction.on(architecture).lower_bound &&
         std::ranges::any_of(kInstructions, [&](const Instruction& other) {
           const Support& support = other.on(architecture);
           return is_matrix_of(other, instruction.dtype) &&
                  other.accumulator == instruction.accumulator && support.native &&
                  !support.lower_bound;
         });
}

}  // namespace

std::vector<Probe> compute_probes(const Architecture& architecture, bool tensor_cores) {
  std::vector<Probe> probes;
  for (const Instruction& instruction : kInstructions) {
    const Support& support = instruction.on(architecture);
    if (support.native && (tensor_cores || instruction.group == thread)) {
      ComputeCeiling shape = shape_of(instruction);
      shape.lower_bound = support.lower_bound;
      if (support.limit > 0 && !support.uncertain) {
        shape.limit_ops_per_cycle = support.limit;
      }
      probes.push_back({shape, !is_outdone(instruction, architecture)});
    }
  }
  return probes;
}

const Instruction& instruction_of(const ComputeCeiling& shape) {
  for (const Instruction& instruction : kInstructions) {
    if (instruction.dtype == shape.dtype && short_name(instruction) == shape.instruction &&
        instruction.accumulator == shape.accumulator.value_or(instruction.accumulator)) {
      return instruction;
    }
  }
  throw Error(fmt::format("there is no GPU probe for {}", describe(shape)));
}

}  // namespace roofline::cuda
