// Random code against its counted copy, in this process. The trap flag shows what the original
// runs.
#include "targets/x86/patching/copies/counted_copy.hpp"

#include <asm/prctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <bit>
#include <csignal>

#include "targets/x86/patching/copies/access_tracer.hpp"
#include "targets/x86/patching/copies/entries.hpp"
#include "tests/support/harness.hpp"
#include "tests/targets/x86/random_code.hpp"

namespace roofline::testing {
namespace {

using machine_code::Address;
using machine_code::HotCode;

constexpr std::uint64_t kTrapFlag = 0x100;
constexpr std::uint64_t kKernel = 0x1234'0000;

std::vector<std::uint8_t> read_here(Address start, std::size_t bytes) {
  return x86::Memory(getpid()).read(start, bytes);
}

bool map_code(Address start, std::size_t bytes) {
  return mmap(std::bit_cast<void*>(start), bytes, PROT_READ | PROT_WRITE | PROT_EXEC,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED;
}

void write_here(Address start, const std::vector<std::uint8_t>& bytes) {
  std::ranges::copy(bytes, std::bit_cast<std::uint8_t*>(start));
}

/// Calls `visit` after each instruction, until that returns false.
MachineState run_in_steps(const RandomCode& code, MachineState state,
                          const std::function<bool(x86::Registers&)>& visit) {
  static const std::function<bool(x86::Registers&)>* visitor = nullptr;
  visitor = &visit;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    greg_t* saved = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    x86::Registers registers{};
    const std::array fields = {
        std::pair(REG_RAX, &registers.rax), std::pair(REG_RCX, &registers.rcx),
        std::pair(REG_RDX, &registers.rdx), std::pair(REG_RSI, &registers.rsi),
        std::pair(REG_RDI, &registers.rdi), std::pair(REG_R11, &registers.r11),
        std::pair(REG_RIP, &registers.rip), std::pair(REG_EFL, &registers.eflags)};
    for (const auto& [index, field] : fields) {
      *field = saved[index];
    }
    registers.eflags &= (*visitor)(registers) ? ~0ULL : ~kTrapFlag;
    for (const auto& [index, field] : fields) {
      saved[index] = static_cast<greg_t>(*field);
    }
  };
  static std::vector<char> stack(1 << 20);
  const stack_t own = {stack.data(), 0, stack.size()};
  sigaltstack(&own, nullptr);
  sigaction(SIGTRAP, &action, nullptr);
  state.flags |= kTrapFlag;
  code.run(state);
  return state;
}

/// Its function is patched for as long as this lives.
class Patched {
 public:
  Patched(const HotCode& code, bool traces, bool is_for_windows = false)
      : area(std::make_unique<x86::ThreadArea>()) {
    static x86::EntryChooser chooser;
    x86::AddressSpace space = x86::AddressSpace::of(getpid());
    patches = chooser.choose(code, read_here, space,
                             [](Address page) { return map_code(page, x86::kPageBytes); });
    std::vector<x86::Entry> entries(patches.size());
    std::ranges::transform(patches, entries.begin(), &x86::Patch::entry);
    x86::CopySettings settings{.is_for_windows = is_for_windows};
    for (std::size_t block = 0; block < code.graph.blocks.size(); ++block) {
      settings.places.push_back(1 + code.nest.depth_of(static_cast<int>(block)));
    }
    settings.traced_kernels.resize(traces ? settings.places.size() : 0, kKernel);
    copy.emplace(code, entries, settings);
    const Address start = *x86::AddressSpace::of(getpid()).room_for(
        copy->size(), copy->possible_starts(), code.graph.span().start);
    EXPECT_TRUE(map_code(start, copy->size()));
    write_here(start, copy->settle_at(start));
    for (std::size_t i = 0; i < patches.size(); ++i) {
      patches[i].lead_to(copy->entry(i));
      if (patches[i].trampoline != 0) {
        write_here(patches[i].trampoline, patches[i].trampoline_to(copy->entry(i)));
      }
      write_here(patches[i].site, patches[i].jump);
      chooser.release(patches[i]);
    }
    x86::prepare_for_tracing(*area, std::bit_cast<Address>(area.get()), ~std::uint64_t{0});
    syscall(SYS_arch_prctl, ARCH_SET_GS, area.get());
  }
  Patched(const Patched&) = delete;
  Patched& operator=(const Patched&) = delete;
  ~Patched() {
    for (const x86::Patch& patch : patches) {
      write_here(patch.site, patch.original);
    }
    syscall(SYS_arch_prctl, ARCH_SET_GS, 0);
    munmap(std::bit_cast<void*>(copy->range().start), copy->size());
  }

  [[nodiscard]] Workload work() const {
    x86::CountsByPlace by_place;
    copy->add_work(*area, arrivals, by_place);
    Workload sum;
    for (const auto& [place, own] : by_place) {
      add_counts(sum, own.work);
    }
    return sum;
  }

  std::unique_ptr<x86::ThreadArea> area;
  std::vector<x86::Patch> patches;
  std::optional<x86::CountedCopy> copy;
  x86::Arrivals arrivals;
};

HotCode hot_code_of(const RandomCode& code) {
  return HotCode(explore(read_here, code.function().start, code.function(), /*is_function=*/true));
}

/// Scalar additions and unmasked packed multiplications, whose count needs no register.
std::pair<double, double> plain_ops(const Workload& work) {
  const auto count = [&](const OpKind& kind) {
    return work.operations.contains(kind) ? work.operations.at(kind) : 0;
  };
  return {count({DType::fp64, Op::add}), count({DType::fp32, Op::mul, 128})};
}

/// For totals that show how much the random code has exercised.
auto is_between(int least, int most) {
  return ::testing::AllOf(::testing::Gt(least), ::testing::Lt(most));
}

TEST(CountedCopy, LeavesRegistersFlagsAndMemoryAsTheOriginalDoes) {
  int puns = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    RandomCode code(seed);
    const HotCode hot = hot_code_of(code);
    const MachineState before = code.random_state();
    MachineState expected = before;
    code.run(expected);
    for (const bool traces : {false, true}) {
      const Patched patched(hot, traces, /*is_for_windows=*/traces && seed % 2 == 0);
      MachineState found = before;
      code.run(found);
      ASSERT_TRUE(found == expected) << "seed " << seed << ", tracing " << traces;
      ASSERT_EQ(patched.area->marker, x86::kInNoCopy);
      puns += std::ranges::count_if(patched.patches, &x86::Patch::trampoline);
    }
  }
  EXPECT_THAT(puns, is_between(20, 2000));
}

TEST(CountedCopy, CountsWhatSingleStepsShow) {
  double all = 0;
  for (unsigned seed = 0; seed < 250; ++seed) {
    RandomCode code(seed);
    const HotCode hot = hot_code_of(code);
    const MachineState before = code.random_state();
    std::map<Address, int> steps;
    run_in_steps(code, before, [&](x86::Registers& registers) { return ++steps[registers.rip]; });

    // A block with no room for a jump runs where it is, and is not counted.
    const Patched patched(hot, /*traces=*/false);
    run_in_steps(code, before, [&](x86::Registers& registers) {
      const std::optional<int> block = hot.graph.block_with(registers.rip);
      if (block && std::ranges::none_of(patched.patches, [&](const x86::Patch& patch) {
            return patch.entry.block == *block && registers.rip <= patch.site;
          })) {
        --steps[registers.rip];
      }
      return true;
    });
    std::pair<double, double> expected;
    for (const auto& [address, count] : steps) {
      const std::optional<int> block = hot.graph.block_with(address);
      const auto& instructions = hot.graph.blocks[block.value_or(0)].instructions;
      const auto own =
          std::ranges::find(instructions, address, &machine_code::Instruction::address);
      expected.first += block && own->mnemonic() == "addsd" ? count : 0;
      expected.second += block && own->mnemonic() == "mulps" ? 4 * count : 0;
    }
    ASSERT_EQ(plain_ops(patched.work()), expected) << "seed " << seed;
    all += expected.first;
  }
  EXPECT_THAT(all, is_between(500, 50000));
}

TEST(CountedCopy, AThreadCanBeMovedOutAndInAtAnyInstruction) {
  int moves = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    RandomCode code(seed);
    const HotCode hot = hot_code_of(code);
    const MachineState before = code.random_state();
    MachineState expected = before;
    code.run(expected);
    Patched patched(hot, /*traces=*/seed % 3 != 0, /*is_for_windows=*/seed % 3 == 1);
    for (int stop = 1; stop < 300; stop += 1 + (stop / 60)) {
      int step = 0;
      const MachineState found = run_in_steps(code, before, [&](x86::Registers& registers) {
        if (++step == stop && patched.copy->range().contains(registers.rip)) {
          patched.copy->move_out(registers, *patched.area, patched.arrivals);
          EXPECT_TRUE(code.function().contains(registers.rip));
          ++moves;
        } else if (step == stop + 2) {
          patched.copy->move_in(registers, *patched.area, patched.arrivals);
        }
        return step < stop + 2;
      });
      ASSERT_TRUE(found == expected) << "seed " << seed << ", step " << stop;
      patched.area->ring.read = patched.area->ring.written.load();
    }
  }
  EXPECT_THAT(moves, is_between(2000, 6000));
}

TEST(CountedCopy, TheCensusGoesOnWhereverAThreadIsMovedOut) {
  int moves = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    RandomCode code(seed);
    const MachineState before = code.random_state();
    Patched patched(hot_code_of(code), /*traces=*/true, /*is_for_windows=*/seed % 2 == 0);
    for (int stop = 1; stop < 150; ++stop) {
      std::ranges::fill(patched.area->until_census, 0);
      int step = 0;
      run_in_steps(code, before, [&](x86::Registers& registers) {
        if (++step == stop && patched.copy->range().contains(registers.rip)) {
          patched.copy->move_out(registers, *patched.area, patched.arrivals);
          EXPECT_LT(std::ranges::max(patched.area->until_census), 2 * abi::kCopyCensusGap)
              << "seed " << seed << ", step " << stop;
          ++moves;
        }
        return step < stop;
      });
      patched.area->ring.read = patched.area->ring.written.load();
    }
  }
  EXPECT_THAT(moves, is_between(1000, 3000));
}

/// `void (void* memory, uint64_t mask)`
struct Handwritten : Xbyak::CodeGenerator {
  [[nodiscard]] HotCode hot_code() const {
    const machine_code::Range range = {getCode<Address>(), getCurr<Address>()};
    return HotCode(explore(read_here, range.start, range, /*is_function=*/true));
  }
  void operator()(void* memory, std::uint64_t mask) const {
    getCode<void (*)(void*, std::uint64_t)>()(memory, mask);
  }
};

TEST(CountedCopy, InAWindowItGoesOnWhenNobodyReadsItsRing) {
  Handwritten code;
  using namespace Xbyak::util;
  code.L("again");
  code.add(qword[rdi], 1);
  code.sub(rsi, 1);
  code.jnz("again", Xbyak::CodeGenerator::T_NEAR);
  code.ret();
  const Patched patched(code.hot_code(), /*traces=*/true, /*is_for_windows=*/true);
  std::uint64_t sum = 0;
  code(&sum, 3 * abi::kRingAccesses);
  EXPECT_EQ(sum, 3 * abi::kRingAccesses);
  EXPECT_TRUE(patched.area->ring.is_overrun);
}

TEST(CountedCopy, MasksAndRepeatsAreCountedAsTheyRun) {
  if (__builtin_cpu_supports("avx512vl") == 0) {
    GTEST_SKIP() << "this CPU has no AVX-512";
  }
  using namespace Xbyak::util;
  Handwritten code;
  code.mov(ecx, 5);
  code.kmovw(k1, esi);
  code.vfmadd231pd(zmm0 | k1, zmm1, ptr[rdi]);
  code.vaddps(xmm0 | k1, xmm1, ptr_b[rdi]);
  code.knotw(k1, k1);
  code.vmovups(ptr[rdi] | k1, zmm0);
  code.vpxord(zmm2, zmm2, zmm2);
  code.vgatherdps(zmm0 | k1, ptr[rdi + (zmm2 * 4) + 128]);
  code.rep();
  code.stosq();
  code.vzeroupper();
  code.ret();
  const Patched patched(code.hot_code(), /*traces=*/true);
  std::array<float, 64> memory{};
  code(memory.data(), 0b1'0110'0101);
  const Workload work = patched.work();
  EXPECT_THAT(ops_by_dtype(work), ElementsAre(Pair(DType::fp64, 2 * 4), Pair(DType::fp32, 2)));
  EXPECT_EQ(work.bytes.at(Level::l1), (Bytes{(8 * 4) + 4 + (4 * 11), (4 * 11) + (8 * 5)}));

  const auto start = std::bit_cast<Address>(memory.data());
  const abi::Ring& ring = patched.area->ring;
  ASSERT_EQ(ring.written, 3 + 11 + 4);
  EXPECT_EQ(ring.accesses[2].tag, kKernel | abi::kWrite | 64);
  EXPECT_EQ(ring.accesses[13].address, start + 128);
  EXPECT_EQ(ring.accesses[13].tag, kKernel | 4);
  EXPECT_EQ(ring.accesses[14].tag, abi::kLoopTag);
  EXPECT_EQ(ring.accesses[14].address, 1);
  EXPECT_EQ(ring.accesses[16].address, start);
  EXPECT_EQ(ring.accesses[17].address, 64);
}

TEST(CountedCopy, TileProductsFollowTheConfiguration) {
  using namespace Xbyak::util;
  Handwritten code;
  const Xbyak::Tmm tmm0(0);
  const Xbyak::Tmm tmm1(1);
  const Xbyak::Tmm tmm2(2);
  code.mov(eax, 64);
  code.tileloadd(tmm1, ptr[rdi + rax]);
  code.tdpbf16ps(tmm0, tmm1, tmm2);
  code.tdpbusd(tmm0, tmm1, tmm2);
  code.ret();
  const Patched patched(code.hot_code(), /*traces=*/true);
  // Few CPUs have AMX, so its instructions give way to NOPs, and the configuration is planted.
  for (Address at = patched.copy->range().start; at < patched.copy->range().end;) {
    const machine_code::Instruction own = machine_code::decode(at, read_here(at, 15));
    if (own.decoded.meta.category == ZYDIS_CATEGORY_AMX_TILE) {
      write_here(at, std::vector<std::uint8_t>(own.decoded.length, 0x90));
    }
    at = own.end();
  }
  std::uint8_t* configuration = patched.area->tile_configuration;
  configuration[48] = configuration[49] = 10;  // Rows.
  configuration[16] = 48;                      // 12 columns of the result.
  configuration[18] = 32;                      // 16 bf16 or 32 int8 to a row.
  code(nullptr, 0);
  EXPECT_THAT(ops_by_dtype(patched.work()), ElementsAre(Pair(DType::bf16, 2 * 10 * 12 * 16),
                                                        Pair(DType::int8, 2 * 10 * 12 * 32)));
  EXPECT_EQ(requested_bytes(patched.work()), 10 * 32);
  EXPECT_EQ(patched.area->ring.accesses[0].address, 10);
  EXPECT_EQ(patched.area->ring.accesses[3].address, 64);
}

TEST(AddressSpace, LeavesTheHeapAndTheStackRoomToGrow) {
  const x86::AddressSpace space(
      "00400000-00500000 r-xp 00001000 08:01 77   /a folder/a.out\n"
      "00600000-00700000 rw-p 00000000 00:00 0    [heap]\n"
      "7ffe00000000-7ffe00021000 rw-p 00000000 00:00 0 [stack]\n",
      0x600000, 1 << 30);
  EXPECT_EQ(space.segment_at(0x4FFFFF)->path, "/a folder/a.out");
  EXPECT_EQ(space.segment_at(0x500000), nullptr);
  const machine_code::Range near = {0, 0x80000000};
  EXPECT_EQ(space.room_for(0x1000, near, 0x4F0000), 0x500000);
  EXPECT_EQ(space.room_for(0x200000, near, 0x4F0000), 0x200000);
  EXPECT_EQ(space.room_for(0x400000, near, 0x4F0000), std::nullopt);
  EXPECT_EQ(space.room_for(0x1000, {0x7FFDC1000000, 0x7FFE00000000}, 0), std::nullopt);
}

}  // namespace
}  // namespace roofline::testing
