// The emulator against the CPU itself, and the probes that are made of its traces.
#include "targets/x86/limiters/emulator.hpp"

#include <asm/prctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cmath>
#include <cstring>

#include "host/tracing/address_space.hpp"
#include "targets/x86/limiters/digest.hpp"
#include "tests/support/harness.hpp"
#include "tests/targets/x86/random_code.hpp"

namespace roofline::testing {
namespace {

using limiters::Variant;
using machine_code::Address;

enum GeneralRegister : std::uint8_t { kRsi = 6, kRdi = 7, kR13 = 13, kR14 = 14, kR15 = 15 };

std::optional<limiters::Excerpt> excerpt_of(const x86::Trace& trace) {
  limiters::BranchPredictor predictor;
  return x86::digest(trace, {.kernel = 1, .kernel_at = [](Address) { return 1; }}, predictor);
}

/// Emulates a function of this process, which returns to the address 0.
class EmulatedCall {
 public:
  explicit EmulatedCall(Address function) {
    state.rip = function;
    state.general[x86::CpuState::kStackPointer] = stack_pointer();
    syscall(SYS_arch_prctl, ARCH_GET_FS, &state.fs_base);
  }

  [[nodiscard]] Address stack_pointer() const { return std::bit_cast<Address>(&stack_[4001]); }
  /// Where the function finds it.
  std::uint64_t& below_stack(std::size_t words) { return stack_.at(4001 - words); }

  x86::Trace run(std::size_t most_steps = 100'000) {
    emulator.start(state, getpid(), [](Address start, std::size_t bytes) {
      return host::Memory(getpid()).read(start, bytes);
    });
    return emulator.run(most_steps);
  }

  limiters::Excerpt excerpt() { return excerpt_of(run(20'000)).value(); }

  x86::CpuState state;
  x86::Emulator emulator;

 private:
  alignas(16) std::array<std::uint64_t, 4096> stack_{};
};

void run_probes(const limiters::Excerpt& excerpt) {
  constexpr std::size_t kBytes = 1 << 20;
  void* room =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (const limiters::Stretch& stretch : excerpt.stretches) {
    for (const std::string& code : stretch.code.values) {
      if (!code.empty()) {
        std::memcpy(room, code.data(), code.size());
        reinterpret_cast<void (*)(std::uint64_t)>(room)(3);
      }
    }
  }
  munmap(room, kBytes);
}

/// How often the instruction stands in a probe.
int count_in(const std::string& code, std::string_view mnemonic) {
  int count = 0;
  for (std::span rest(reinterpret_cast<const std::uint8_t*>(code.data()), code.size());
       !rest.empty();) {
    const machine_code::Instruction own = machine_code::decode(0, rest);
    count += own.mnemonic() == mnemonic ? 1 : 0;
    rest = rest.subspan(own.decoded.length);
  }
  return count;
}

TEST(Emulator, RandomCodeEndsAsOnTheCpuAndItsProbesRun) {
  int with_probes = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    RandomCode code(seed);
    const MachineState before = code.random_state();
    MachineState after = before;
    code.run(after);

    MachineState& in_use = RandomCode::state_in_use() = before;
    EmulatedCall call(code.function().start);
    std::ranges::copy(before.registers, call.state.general.begin());
    call.state.general[x86::CpuState::kStackPointer] = call.stack_pointer();
    call.state.general[kR13] = call.state.general[kR14] = 0;
    call.state.general[kR15] = std::bit_cast<Address>(in_use.memory.data());
    for (std::size_t i = 0; i < before.red_zone.size(); ++i) {
      call.below_stack(i + 1) = before.red_zone[i];
    }
    call.state.flags = before.flags;
    std::memcpy(call.state.vectors.data(), before.vectors.data(), sizeof before.vectors);
    std::ranges::copy(before.masks, call.state.masks.begin());
    const x86::Trace trace = call.run();
    ASSERT_EQ(call.emulator.state().rip, 0U);
    MachineState emulated{};
    call.emulator.memory().read(std::bit_cast<Address>(in_use.memory.data()), emulated.memory);
    EXPECT_EQ(emulated.memory, after.memory);
    for (const int number : {0, 1, 2, 3, 6, 7, 8, 9, 10, 11}) {
      EXPECT_EQ(call.emulator.state().general.at(number), after.registers.at(number));
    }
    for (std::size_t number = 0; number < 6; ++number) {
      EXPECT_EQ(
          std::memcmp(&call.emulator.state().vectors.at(number), &after.vectors.at(number), 16), 0);
    }
    EXPECT_EQ(in_use, before);
    if (const std::optional<limiters::Excerpt> excerpt = excerpt_of(trace)) {
      run_probes(*excerpt);
      ++with_probes;
    }
  }
  EXPECT_GE(with_probes, 15);
}

TEST(Emulator, TheMathLibraryGivesItsOwnResults) {
  using Function = double (*)(double);
  for (const Function function : std::array<Function, 5>{exp, log, sin, cbrt, erf}) {
    for (const double argument : {0.001, 0.7, 31.5, 600.0}) {
      const double wanted = function(argument);
      EmulatedCall call(std::bit_cast<Address>(function));
      std::memcpy(call.state.vectors[0].data(), &argument, sizeof argument);
      call.run();
      double found = 0;
      std::memcpy(&found, call.emulator.state().vectors[0].data(), sizeof found);
      EXPECT_EQ(call.emulator.state().rip, 0U);
      EXPECT_EQ(found, wanted);
    }
  }
}

/// An endless loop with that body. RDI points to 16 MiB.
class Endless : public Xbyak::CodeGenerator {
 public:
  template <class Body>
  explicit Endless(const Body& body) {
    Xbyak::Label again;
    L(again);
    body(*this);
    jmp(again);
  }

  limiters::Excerpt excerpt() {
    EmulatedCall call(getCode<Address>());
    call.state.general[kRdi] = call.state.general[kRsi] = std::bit_cast<Address>(data.data());
    const limiters::Excerpt own = call.excerpt();
    run_probes(own);
    return own;
  }

  std::vector<std::uint64_t> data = std::vector<std::uint64_t>(1 << 21);
};

TEST(Emulator, ItStopsBeforeWhatWouldFaultOrLeaveTheProcess) {
  using Writer = void (*)(Xbyak::CodeGenerator&);
  for (const Writer write :
       std::array<Writer, 8>{[](auto& own) { own.div(own.rcx); },
                             [](auto& own) { own.mov(own.rax, own.ptr[own.rcx]); },
                             [](auto& own) { own.syscall(); }, [](auto& own) { own.ud2(); },
                             [](auto& own) { own.cli(); }, [](auto& own) { own.in_(own.al, 1); },
                             [](auto& own) { own.std(); }, [](auto& own) { own.fld1(); }}) {
    const Endless code([&](Xbyak::CodeGenerator& own) {
      own.inc(own.eax);
      write(own);
    });
    EXPECT_EQ(EmulatedCall(code.getCode<Address>()).run().steps.size(), 1U);
  }
}

TEST(Emulator, AWildJumpEndsTheTrace) {
  for (const std::uint64_t target :
       {~std::uint64_t{0}, std::uint64_t{1} << 63U, std::uint64_t{8}}) {
    const Endless code([&](Xbyak::CodeGenerator& own) {
      own.mov(own.rax, target);
      own.jmp(own.rax);
    });
    EXPECT_EQ(EmulatedCall(code.getCode<Address>()).run().steps.size(), 2U);
  }
}

TEST(Emulator, NoBytesMakeItOrItsProbesFault) {
  constexpr std::array<std::uint8_t, 16> kStarts = {0x0F, 0x0F, 0x66, 0xF2, 0xF3, 0x48, 0x4D, 0xC4,
                                                    0xC5, 0x62, 0x62, 0x2E, 0x67, 0x64, 0xF0, 0x41};
  std::mt19937 random(7);
  std::vector<std::uint64_t> data(1 << 16);
  std::array<std::uint8_t, 64> code{};
  EmulatedCall call(std::bit_cast<Address>(code.data()));
  int looped = 0;
  for (int round = 0; round < 4000; ++round) {
    std::ranges::generate(code, std::ref(random));
    std::generate_n(code.begin(), random() % 4,
                    [&] { return kStarts.at(random() % kStarts.size()); });
    const machine_code::Instruction own = machine_code::decode(0, code);
    code.at(own.decoded.length) = 0xEB;  // A jump back.
    code.at(own.decoded.length + 1) = 254 - own.decoded.length;
    for (std::uint64_t& value : call.state.general) {
      value = random() % 3 == 0 ? random() % 3
                                : std::bit_cast<Address>(&data[30'000]) + (random() % 64);
    }
    if (own.flow == machine_code::Flow::stop) {
      continue;
    }
    if (const std::optional<limiters::Excerpt> excerpt = excerpt_of(call.run(620))) {
      SCOPED_TRACE(own.mnemonic());
      run_probes(*excerpt);
      ++looped;
    }
  }
  EXPECT_GT(looped, 500);
}

TEST(Excerpt, PaddedAndAlignedInstructionsAndStringsKeepTheirProbesSafe) {
  Endless padded([](Xbyak::CodeGenerator& own) {
    for (int i = 0; i < 5; ++i) {
      own.db(0x2E);
    }
    own.mov(own.qword[own.rdi], 7);
  });
  EXPECT_EQ(padded.excerpt().amounts.requested_bytes, 8 * 10'000);

  Endless lanes([](Xbyak::CodeGenerator& own) {
    own.movaps(own.xmm0, own.ptr[own.rdi]);
    own.add(own.ecx, 4);
    own.and_(own.ecx, 12);
    own.movss(own.ptr[own.rdi + own.rcx], own.xmm0);
  });
  EXPECT_EQ(lanes.excerpt().amounts.requested_bytes, 20 * 4000);

  Endless list([](Xbyak::CodeGenerator& own) {
    own.mov(own.rsi, own.ptr[own.rsi]);
    own.lea(own.rdi, own.ptr[own.rsi + 8]);
    own.mov(own.ecx, 40);
    own.rep();
    own.stosq();
  });
  list.data[0] = std::bit_cast<Address>(list.data.data());
  EXPECT_EQ(list.excerpt().amounts.requested_bytes, 328 * 4000);
}

TEST(Excerpt, AChainThroughMemoryIsFoundAndItsDivisionsAreApart) {
  const limiters::Excerpt excerpt = Endless([](Xbyak::CodeGenerator& own) {
                                      own.movsd(own.xmm0, own.ptr[own.rdi]);
                                      own.addsd(own.xmm0, own.xmm1);
                                      own.divsd(own.xmm0, own.xmm2);
                                      own.movsd(own.ptr[own.rdi + 8], own.xmm0);
                                      own.add(own.rdi, 8);
                                    }).excerpt();
  EXPECT_EQ(excerpt.instructions, 20'000);
  EXPECT_EQ(excerpt.amounts.floating_ops, (2 * 3333) + 1);
  EXPECT_EQ(excerpt.amounts.requested_bytes, (16 * 3333) + 8);
  EXPECT_EQ(excerpt.missed_branches, 0);
  EXPECT_EQ(excerpt.misses.pattern, MissPattern::sequential);
  const limiters::Stretch& stretch = excerpt.stretches.at(1);
  EXPECT_EQ(stretch.instructions, 300);
  EXPECT_EQ(stretch.chain_step, Op::div);
  EXPECT_TRUE(stretch.chain_is_through_memory);
  EXPECT_TRUE(stretch.chain_is_mixed);
  EXPECT_EQ(count_in(stretch.code[Variant::whole], "divsd"), 50);
  EXPECT_EQ(count_in(stretch.code[Variant::plain], "divsd"), 0);
  EXPECT_EQ(count_in(stretch.code[Variant::plain], "addsd"), 50);
  EXPECT_EQ(count_in(stretch.code[Variant::divider], "divsd"), 50);
  EXPECT_EQ(count_in(stretch.code[Variant::divider], "addsd"), 0);
}

TEST(Excerpt, ALongPassThatHandsNothingOnHasNoCarriedChain) {
  const limiters::Excerpt excerpt = Endless([](Xbyak::CodeGenerator& own) {
                                      own.movsd(own.xmm0, own.ptr[own.rdi]);
                                      for (int i = 0; i < 20; ++i) {
                                        own.divsd(own.xmm0, own.xmm1);
                                      }
                                      own.movsd(own.ptr[own.rdi], own.xmm0);
                                      own.add(own.rdi, 8);
                                    }).excerpt();
  for (const limiters::Stretch& stretch : excerpt.stretches) {
    EXPECT_FALSE(stretch.has_carried_chain);
  }
}

TEST(Excerpt, TheCutProbeClearsASumEveryFewSteps) {
  const limiters::Stretch stretch =
      Endless([](Xbyak::CodeGenerator& own) { own.addsd(own.xmm0, own.ptr[own.rdi]); })
          .excerpt()
          .stretches.at(0);
  EXPECT_EQ(stretch.chain_step, Op::add);
  EXPECT_FALSE(stretch.chain_is_through_memory);
  EXPECT_FALSE(stretch.chain_is_mixed);
  EXPECT_EQ(count_in(stretch.code[Variant::whole], "xorps"), 0);
  EXPECT_EQ(count_in(stretch.code[Variant::cut], "xorps"), 150 / 7);
}

TEST(Excerpt, AListIsDependentAndAColumnIsStrided) {
  Endless list([](Xbyak::CodeGenerator& own) { own.mov(own.rdi, own.ptr[own.rdi]); });
  // A permutation of the first 2^16 lines with one cycle.
  for (std::uint64_t line = 0; line < 1 << 16; ++line) {
    list.data[8 * line] =
        std::bit_cast<Address>(&list.data[8 * (((line * 20'077) + 12'345) % (1 << 16))]);
  }
  const limiters::Misses chased = list.excerpt().misses;
  EXPECT_EQ(chased.pattern, MissPattern::dependent);
  EXPECT_EQ(chased.dependence_distance, 1);
  EXPECT_NEAR(chased.dependent_share, 1, 0.01);

  const limiters::Excerpt column = Endless([](Xbyak::CodeGenerator& own) {
                                     own.addsd(own.xmm0, own.ptr[own.rdi]);
                                     own.add(own.rdi, 1600);
                                   }).excerpt();
  EXPECT_EQ(column.misses.pattern, MissPattern::strided);
  EXPECT_EQ(column.misses.dependent_share, 0);
  EXPECT_EQ(column.distinct_lines, 6667);
}

}  // namespace
}  // namespace roofline::testing
