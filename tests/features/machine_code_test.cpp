// What single x86 instructions and small loops count as, and how their time is shared out.
#include <xbyak/xbyak.h>

#include "features/machine_code/hot_code.hpp"
#include "features/machine_code/strides.hpp"
#include "features/profile/cpu_shares.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

using namespace Xbyak::util;
using machine_code::Address;
using machine_code::HotCode;
using Assembler = Xbyak::CodeGenerator;

HotCode assembled(const std::function<void(Assembler&)>& write) {
  Assembler code;
  write(code);
  code.ret();
  const auto read = [&](Address start, std::size_t bytes) {
    return std::vector(code.getCode() + start, code.getCode() + start + bytes);
  };
  return HotCode(machine_code::explore(read, 0, {0, code.getSize()}, /*is_function=*/true));
}

Workload work_of(const std::function<void(Assembler&)>& write) {
  const HotCode code = assembled(write);
  Workload sum;
  for (int block = 0; block < std::ssize(code.effects); ++block) {
    add_counts(sum, code.work_of(block));
  }
  return sum;
}

// The bytes are llvm-mc's.
TEST(MachineCode, InstructionsThatZydisLacksAreDecoded) {
  struct Case {
    std::vector<std::uint8_t> bytes;
    std::string_view mnemonic;
    double ops;
    double bytes_read;
  };
  const std::vector<Case> cases = {
      {{0xC4, 0xE2, 0x6F, 0x50, 0x48, 0x40}, "vpdpbssd", 64, 32},
      {{0xC4, 0xE2, 0x69, 0xD3, 0xCB}, "vpdpwusds", 16, 0},
      {{0xC4, 0xE2, 0xED, 0xB4, 0xCB}, "vpmadd52luq", 8, 0},
      {{0xC4, 0xE2, 0x63, 0x5C, 0xCA}, "tdpfp16ps", 0, 0},
      {{0xC4, 0xE2, 0x60, 0x6C, 0xCA}, "tcmmrlfp16ps", 0, 0},
      {{0xC4, 0xE2, 0x7E, 0xB0, 0x0D, 8, 0, 0, 0}, "vcvtneebf162ps", 0, 32},
      {{0xC4, 0xE2, 0x7D, 0xB1, 0x08}, "vbcstnesh2ps", 0, 2},
      {{0xC4, 0xE2, 0x7E, 0x72, 0xCA}, "vcvtneps2bf16", 0, 0}};
  for (const auto& [bytes, mnemonic, ops, bytes_read] : cases) {
    SCOPED_TRACE(mnemonic);
    const machine_code::Instruction instruction = machine_code::decode(0, bytes);
    EXPECT_EQ(instruction.mnemonic(), mnemonic);
    EXPECT_TRUE(std::ranges::equal(instruction.bytes(), bytes));
    const machine_code::Effect effect = effect_of(instruction, /*works_on_data=*/false);
    Workload work;
    effect.once.add_to(work);
    EXPECT_EQ(total_ops(work), ops);
    EXPECT_EQ(requested_bytes(work), bytes_read);
    EXPECT_THAT(work.uncounted_instructions, IsEmpty());
    EXPECT_EQ(effect.each.kind.op == Op::matrix, mnemonic.starts_with('t'));
  }
}

TEST(MachineCode, StridesTellWhetherTheLoopAroundWouldSkipLess) {
  // Two streams start at RDI and RSI, and move by these steps in the inner loop and the outer one.
  const auto helps = [](std::array<int, 2> inner, std::array<int, 2> outer) {
    const HotCode code = assembled([&](Assembler& a) {
      a.L("outer");
      a.mov(rax, rdi);
      a.lea(rdx, ptr[rsi + 16]);
      a.L("inner");
      a.movsd(xmm0, ptr[rax]);
      a.movsd(ptr[rdx], xmm0);
      a.add(rax, inner[0]);
      a.add(rdx, inner[1]);
      a.cmp(rax, r8);
      a.jne("inner");
      a.add(rdi, outer[0]);
      a.add(rsi, outer[1]);
      a.dec(ecx);
      a.jne("outer");
    });
    return interchange_helps(code, code.nest.loops.back());
  };
  EXPECT_EQ(helps({8, 8}, {8000, 8000}), std::nullopt);
  EXPECT_EQ(helps({8000, 8000}, {8, 8}), true);
  EXPECT_EQ(helps({-8000, 8}, {8, 0}), true);
  EXPECT_EQ(helps({8000, 8}, {8, 8000}), false);
}

TEST(MachineCode, EachKindOfInstructionHasItsCount) {
  struct Case {
    std::function<void(Assembler&)> write;
    OpKind kind;
    double ops;
    Bytes bytes;
  };
  const std::vector<Case> cases = {
      {[](Assembler& a) { a.addsd(xmm0, ptr[rax]); }, {DType::fp64, Op::add}, 1, {8, 0}},
      {[](Assembler& a) { a.mulps(xmm0, xmm1); }, {DType::fp32, Op::mul, 128}, 4, {}},
      {[](Assembler& a) { a.vdivpd(ymm0, ymm1, ymm2); }, {DType::fp64, Op::div, 256}, 4, {}},
      {[](Assembler& a) { a.vsqrtss(xmm0, xmm1, xmm2); }, {DType::fp32, Op::sqrt}, 1, {}},
      {[](Assembler& a) { a.vrsqrt14ps(zmm0, zmm1); }, {DType::fp32, Op::estimate, 512}, 16, {}},
      {[](Assembler& a) { a.rcpss(xmm0, xmm1); }, {DType::fp32, Op::estimate}, 1, {}},
      {[](Assembler& a) { a.vdpps(ymm0, ymm1, ymm2, 0x71); }, {DType::fp32, Op::dot, 256}, 12, {}},
      {[](Assembler& a) { a.dppd(xmm0, xmm1, 0xF1); }, {DType::fp64, Op::dot, 128}, 4, {}},
      {[](Assembler& a) { a.vfnmsub132sd(xmm0, xmm1, xmm2); }, {DType::fp64, Op::fma}, 2, {}},
      {[](Assembler& a) { a.vfmadd231ps(zmm0, zmm1, ptr_b[rax]); },
       {DType::fp32, Op::fma, 512},
       32,
       {4, 0}},
      {[](Assembler& a) { a.vfmadd231ph(zmm0, zmm1, ptr[rax]); },
       {DType::fp16, Op::fma, 512},
       64,
       {64, 0}},
      {[](Assembler& a) { a.vaddsh(xmm0, xmm1, xmm2); }, {DType::fp16, Op::add}, 1, {}},
      {[](Assembler& a) { a.vdpbf16ps(zmm0, zmm1, zmm2); },
       {DType::bf16, Op::dot, 512, DType::fp32},
       64,
       {}},
      {[](Assembler& a) { a.vpdpbusd(zmm0, zmm1, zmm2); },
       {DType::int8, Op::dot, 512, DType::int32},
       128,
       {}},
      {[](Assembler& a) { a.vpdpwssd(ymm0, ymm1, ymm2, Xbyak::VexEncoding); },
       {DType::int16, Op::dot, 256, DType::int32},
       32,
       {}},
      {[](Assembler& a) { a.pmaddubsw(xmm0, xmm1); },
       {DType::int8, Op::dot, 128, DType::int16},
       32,
       {}},
      {[](Assembler& a) { a.vpaddsw(ymm0, ymm1, ymm2); }, {DType::int16, Op::add, 256}, 16, {}},
      {[](Assembler& a) { a.vpmulld(ymm0, ymm1, ymm2); }, {DType::int32, Op::mul, 256}, 8, {}},
      {[](Assembler& a) { a.pmuludq(xmm0, xmm1); }, {DType::int64, Op::mul, 128}, 2, {}},
      {[](Assembler& a) { a.pminsd(xmm0, xmm1); }, {DType::int32, Op::compare, 128}, 4, {}},
      {[](Assembler& a) { a.vcvtps2pd(ymm0, ptr[rax]); },
       {DType::fp64, Op::convert, 256},
       4,
       {16, 0}},
      {[](Assembler& a) { a.add(ptr[rax], ecx); }, {DType::int32, Op::add}, 1, {4, 4}},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Workload work = work_of(cases[i].write);
    EXPECT_THAT(work.operations, ElementsAre(Pair(cases[i].kind, cases[i].ops))) << i;
    EXPECT_EQ(work.bytes[Level::l1], cases[i].bytes) << i;
    EXPECT_THAT(work.uncounted_instructions, IsEmpty()) << i;
  }
}

TEST(MachineCode, MovesHintsAndZeroingAreNoOperationsAndTheUnknownIsNamed) {
  const Workload work = work_of([](Assembler& a) {
    a.vxorps(ymm0, ymm0, ymm0);
    a.vpsubd(xmm1, xmm2, xmm2);
    a.vbroadcastsd(zmm1, ptr[rax]);
    a.vmovntpd(ptr[rax], ymm1);
    a.prefetcht0(ptr[rax]);
    a.nop(8);
    a.lea(rax, ptr[rax + 8]);
    a.push(rbx);
    a.aesenc(xmm0, xmm1);
    a.vfmaddcph(xmm0, xmm1, xmm2);
    a.fmulp();
    a.fsin();
    a.crc32(eax, ecx);
  });
  EXPECT_THAT(work.operations, IsEmpty());
  EXPECT_EQ(work.bytes.at(Level::l1), (Bytes{8, 40}));
  EXPECT_THAT(work.uncounted_instructions,
              ElementsAre(Pair("aesenc", 1), Pair("crc32", 1), Pair("long double arithmetic", 2),
                          Pair("vfmaddcph", 1)));
}

TEST(MachineCode, ScalarIntegersCountOnlyOnData) {
  const Workload work = work_of([](Assembler& a) {
    a.L("again");
    a.mov(r8d, ptr[rsi + (rcx * 4)]);
    a.add(r8, r9);  // Loaded, but an address.
    a.mov(edx, ptr[rdi + (r8 * 4)]);
    a.imul(edx, edx);
    a.add(eax, edx);
    a.sub(edx, 7);  // It only feeds a branch.
    a.jz("done");
    a.add(rcx, 1);
    a.add(qword[rsp + 8], 1);
    a.cmp(rcx, r10);
    a.jne("again");
    a.L("done");
  });
  EXPECT_THAT(work.operations, ElementsAre(Pair(OpKind{DType::int32, Op::add}, 1),
                                           Pair(OpKind{DType::int32, Op::mul}, 1)));
}

TEST(MachineCode, WhatTheDecoderCannotReadIsNamed) {
  const Workload work = work_of([](Assembler& a) {
    a.addsd(xmm0, xmm1);
    a.db(0x06);
  });
  EXPECT_THAT(work.uncounted_instructions, ElementsAre(Pair(HasSubstr("decoder"), 1)));
}

TEST(MachineCode, AGeneratorNeedsNoInputFromMemory) {
  const Workload work = work_of([](Assembler& a) {
    a.L("again");
    a.imul(eax, eax, 69069);
    a.add(eax, 1);
    a.imul(edx, ecx, 3);  // Of the loop's counter, and not of itself.
    a.mov(ptr[rdi + (rcx * 4)], edx);
    a.dec(ecx);
    a.jne("again");
  });
  EXPECT_THAT(work.operations, ElementsAre(Pair(OpKind{DType::int32, Op::add}, 1),
                                           Pair(OpKind{DType::int32, Op::mul}, 1)));
}

TEST(MachineCode, TheLongestChainOfALoopIsFound) {
  const Workload work = work_of([](Assembler& a) {
    a.L("again");
    a.movsd(xmm1, ptr[rax]);
    a.mulsd(xmm1, xmm2);
    a.addsd(xmm0, xmm1);
    a.vaddsd(xmm3, xmm0, xmm1);
    a.movaps(xmm0, xmm3);
    a.addsd(xmm4, xmm1);
    a.jne("again");
  });
  EXPECT_THAT(work.chained_steps, ElementsAre(Pair(OpKind{DType::fp64, Op::add}, 2)));
}

TEST(MachineCode, ALoopOfSeveralIsSplitAndACompilersCopiesAreNot) {
  const HotCode code = assembled([](Assembler& a) {
    a.L("outer");
    for (const char* inner : {"first", "second"}) {
      a.nop();
      a.L(inner);
      a.jne(inner);
    }
    a.jne("outer");
  });
  const auto lines_with = [&](std::map<Address, int> lines) {
    std::vector<int> found;
    for (const auto& place : source_loops(code, [&](Address address) {
           return lines.empty() ? std::nullopt
                                : std::optional(machine_code::SourcePlace{.line = lines[address]});
         })) {
      found.push_back(place ? place->line : 0);
    }
    return found;
  };
  EXPECT_THAT(lines_with({{1, 11}, {4, 12}, {6, 10}}), ElementsAre(0, 11, 0, 12, 0, 0));
  EXPECT_THAT(lines_with({{1, 11}, {4, 11}, {6, 10}}), ElementsAre(10, 10, 10, 10, 10, 0));
  EXPECT_THAT(lines_with({}), Each(0));
}

TEST(MachineCode, NamesLoseTheirParametersAndClones) {
  EXPECT_EQ(function_name("dgemm_kernel.constprop.0"), "dgemm_kernel");
  EXPECT_EQ(function_name("main._omp_fn.2"), "main");
  EXPECT_EQ(function_name("_ZN12_GLOBAL__N_14Grid4stepEPFviE"), "Grid::step");
  EXPECT_EQ(function_name("_Z3sumIdLi4EET_PKS0_"), "sum<double, 4>");
  EXPECT_EQ(function_name("_ZZ4mainENKUliE_clEi"), "main::{lambda(int)#1}::operator()");
}

constexpr profile::KernelId kLibrary = 0x10000;

/// Stays of so many samples, each of one second and of `cpu_seconds`. The copy counted 600.
Kernel extrapolated(const std::vector<std::pair<profile::CodeSample, int>>& stays) {
  profile::CodeTally tally;
  profile::TimeTally times;
  tally.begin_moment(1, times);
  for (const auto& [sample, length] : stays) {
    if (sample.is_counted) {
      tally.note_copies({kLibrary});
    }
    for (int i = 0; i < length; ++i) {
      tally.begin_moment(1, times);
      tally.add(sample);
    }
  }
  tally.begin_moment(1, times);
  tally.revise(
      [&](profile::CodeSample& own) { own.kernel = own.address == 1 ? kLibrary : own.kernel; });
  tally.flush(times);
  Kernel kernel{.time = times.timings()[kLibrary]};
  kernel.work.operations[{}] = 600;
  tally.extrapolate(kLibrary, 1, 1, kernel);
  return kernel;
}

constexpr profile::CodeSample kInCopy{.kernel = kLibrary, .is_counted = true, .cpu_seconds = 1};

TEST(CodeTally, WorkIsExtendedToTheKernelsOwnCpuTime) {
  const Kernel late = extrapolated({{{.address = 1, .cpu_seconds = 1}, 10}, {kInCopy, 100}});
  EXPECT_EQ(late.time.seconds, 110);
  EXPECT_DOUBLE_EQ(total_ops(late.work), 660);
  EXPECT_EQ(late.work.counted_share, 100.0 / 110);
  EXPECT_EQ(late.work.origin, Origin::estimated);
  // Its two ends, a stride that may be missed, its pace, and the rate from 100 samples.
  EXPECT_DOUBLE_EQ(late.work.extrapolation_error, std::sqrt(1 + 1 + 2.5 * 2.5 + 1) / 110);

  // A thread that waits for a CPU does no work.
  const Kernel stalled = extrapolated({{{.address = 1, .cpu_seconds = 0.125}, 80}, {kInCopy, 100}});
  EXPECT_EQ(stalled.time.seconds, 180);
  EXPECT_DOUBLE_EQ(total_ops(stalled.work), 660);
}

TEST(CodeTally, CallsThatCountedCodeHasAccountedForAreNotCountedTwice) {
  constexpr profile::KernelId kCaller = 0x20000;
  profile::CodeSample claimed = kInCopy;
  profile::CodeSample open = kInCopy;
  claimed.marker = kCaller;
  open.marker = kCaller | abi::kInUncountedCall;
  const Kernel shared = extrapolated({{claimed, 30}, {open, 30}});
  EXPECT_EQ(shared.time.seconds, 30);
  EXPECT_EQ(total_ops(shared.work), 300);
}

TEST(CodeTally, ACountWithALargeErrorIsUnknown) {
  using Stay = std::pair<profile::CodeSample, int>;
  for (const Stay& before :
       {Stay{{.address = 1, .cpu_seconds = 1}, 40},
        // One late sample, of other code or of its own.
        Stay{{.address = 2, .cpu_seconds = 20}, 1}, Stay{{.address = 1, .cpu_seconds = 10}, 1},
        Stay{{.address = 2, .cpu_seconds = 1, .unseen_seconds = 0.9}, 20}}) {
    const Kernel missed = extrapolated({before, {kInCopy, 100}});
    EXPECT_THAT(missed.work.operations, IsEmpty());
    EXPECT_THAT(missed.work.unknown_because, HasSubstr("counting starts only once it is hot"));
  }
}

TEST(CpuShares, UnseenUserTimeGoesToTheSamplesOutsideSystemCalls) {
  profile::CodeTally tally;
  profile::TimeTally times;
  profile::CpuShares shares(tally);
  tally.begin_moment(1, times);
  const std::array tickets = {tally.add({}), tally.add({}), tally.add({.is_in_system_call = true})};
  shares.add(1, tickets[0], 1);
  shares.add(1, tickets[1], 3);
  shares.add(2, tickets[2], 1);
  shares.settle(1, 8);
  shares.settle(2, 1);
  shares.close({.seconds = 15, .system_seconds = 3});
  EXPECT_DOUBLE_EQ(tally.find(tickets[0])->cpu_seconds, 2 + 1);
  EXPECT_DOUBLE_EQ(tally.find(tickets[1])->cpu_seconds, 6 + 3);
  EXPECT_DOUBLE_EQ(tally.find(tickets[1])->unseen_seconds, 3);
  EXPECT_DOUBLE_EQ(tally.find(tickets[2])->cpu_seconds, 1);
}

}  // namespace
}  // namespace roofline::testing
