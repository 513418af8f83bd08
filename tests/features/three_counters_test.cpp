// One corpus of closed forms through the counters of IR, of machine code and of PTX.
#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <ucontext.h>

#include <bit>
#include <csignal>

#include "features/machine_code/hot_code.hpp"
#include "tests/support/cuda_code.hpp"

namespace roofline::testing {
namespace {

using enum DType;

constexpr double kElements = 96;

struct ClosedForm {
  std::string function;
  std::map<DType, double> ops;
  Bytes bytes;
};

const std::vector<ClosedForm> kCorpus = {
    {"copy", {}, {8 * kElements, 8 * kElements}},
    {"multiply_add", {{fp64, 2 * kElements}}, {24 * kElements, 8 * kElements}},
    {"dot", {{fp32, 2 * kElements}}, {8 * kElements, 4}},
    {"horner", {{fp64, 4 * kElements}}, {16 * kElements, 8 * kElements}},
    {"divide", {{fp32, kElements}}, {8 * kElements, 4 * kElements}},
    {"roots", {{fp64, kElements}}, {8 * kElements, 8 * kElements}},
    {"larger", {}, {8 * kElements, 4 * kElements}},
    {"mixed", {{fp64, kElements}, {fp32, kElements}}, {16 * kElements, 8 * kElements}},
    {"gather", {}, {16 * kElements, 8 * kElements}},
    {"integers", {{int32, 2 * kElements}}, {12 * kElements, 4 * kElements}},
    {"wide_integers", {{int64, kElements}}, {16 * kElements, 8 * kElements}},
    {"quotients", {{int32, kElements}}, {8 * kElements, 4 * kElements}},
    {"bits", {}, {8 * kElements, 4 * kElements}},
    {"count_up", {}, {0, 4 * kElements}},
    {"generator", {{int32, 2 * kElements}}, {0, 4}},
    {"constant", {{fp64, kElements}}, {8 * kElements, 8 * kElements}},
    {"dot_int8", {{int8, 2 * kElements}}, {(2 * kElements) + 4, 4}},
    {"by_a_constant", {{int32, kElements}}, {4 * kElements, 4 * kElements}}};

enum class CounterOf : std::uint8_t { ir, machine_code, ptx };

/// The intended differences, which docs/binaries.md lists too. PTX has the same counts in other
/// kinds: an int32 division by a constant is a multiply, and `rcp` and `rsqrt` are no estimates.
const std::vector<std::pair<CounterOf, ClosedForm>> kDifferences = {
    // Only machine code shows that a constant is loaded.
    {CounterOf::machine_code,
     {"constant", {{fp64, kElements}}, {(8 * kElements) + 8, 8 * kElements}}},
    // Without a dot instruction, machine code does not show that the inputs were widened.
    {CounterOf::machine_code, {"dot_int8", {{int32, 2 * kElements}}, {(2 * kElements) + 4, 4}}},
    // After IR, a division by a constant is a wider multiplication.
    {CounterOf::machine_code,
     {"by_a_constant", {{int64, kElements}}, {4 * kElements, 4 * kElements}}},
};

void expect_corpus(CounterOf counter, const std::function<Workload(const std::string&)>& count) {
  for (ClosedForm form : kCorpus) {
    SCOPED_TRACE(form.function);
    for (const auto& [own_counter, own] : kDifferences) {
      form = own_counter == counter && own.function == form.function ? own : form;
    }
    Workload work = count(form.function);
    EXPECT_EQ(ops_by_dtype(work), form.ops);
    EXPECT_EQ(work.bytes[Level::l1].read, form.bytes.read);
    EXPECT_EQ(work.bytes[Level::l1].written, form.bytes.written);
    EXPECT_THAT(work.uncounted_instructions, IsEmpty());
  }
}

std::string corpus_path() {
  return source_path("tests/features/programs/corpus.cpp");
}

TEST(ThreeCounters, Ir) {
  std::string calls;
  for (const ClosedForm& form : kCorpus) {
    calls += fmt::format("void {0}(int, void*, void*, void*); {0}({1}, a, b, c);\n", form.function,
                         kElements);
  }
  Sandbox sandbox;
  const auto main = sandbox.write(
      "main.c",
      fmt::format("long a[{0}], b[{0}], c[{0}];\nint main(void) {{ {1} }}", 2 * kElements, calls));
  const Result result = sandbox.analyze({.sources = {corpus_path(), main},
                                         .flags = {"-O2", "-fno-math-errno", "-fno-vectorize"},
                                         .traffic = Traffic::off});
  expect_corpus(CounterOf::ir, [&](const std::string& name) { return work_in(result, name); });
}

/// The address of each instruction that one call runs, as the trap flag shows them.
std::span<const machine_code::Address> addresses_run(void* function) {
  static std::array<machine_code::Address, 8192> addresses;
  static std::size_t count;
  static volatile bool is_over;
  count = 0;
  is_over = false;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    constexpr greg_t kTrapFlag = 0x100;
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    addresses.at(count++) = registers[REG_RIP];
    registers[REG_EFL] = is_over ? registers[REG_EFL] & ~kTrapFlag : registers[REG_EFL] | kTrapFlag;
  };
  sigaction(SIGTRAP, &action, nullptr);
  std::array<std::array<std::int64_t, 2 * static_cast<std::size_t>(kElements)>, 3> arrays{};
  __asm__ volatile("int3" ::: "memory");
  reinterpret_cast<void (*)(int, void*, void*, void*)>(function)(
      static_cast<int>(kElements), arrays[0].data(), arrays[1].data(), arrays[2].data());
  is_over = true;
  __asm__ volatile("nop" ::: "memory");
  return {addresses.data(), count};
}

Workload machine_code_work(void* function) {
  Dl_info place;
  void* symbol = nullptr;
  dladdr1(function, &place, &symbol, RTLD_DL_SYMENT);
  const auto start = std::bit_cast<machine_code::Address>(function);
  const auto read = [](machine_code::Address at, std::size_t bytes) {
    return std::vector(std::bit_cast<std::uint8_t*>(at), std::bit_cast<std::uint8_t*>(at + bytes));
  };
  const machine_code::HotCode code(
      machine_code::explore(read, start, {start, start + static_cast<Elf64_Sym*>(symbol)->st_size},
                            /*is_function=*/true));
  Workload sum;
  for (const machine_code::Address address : addresses_run(function)) {
    if (const std::optional<int> block = code.graph.block_at(address)) {
      add_counts(sum, code.work_of(*block));
    }
  }
  return sum;
}

TEST(ThreeCounters, MachineCode) {
  const Sandbox sandbox;
  const Output built = sandbox.run({"gcc", "-O2", "-fno-math-errno", "-fno-tree-vectorize",
                                    "-shared", "-fPIC", corpus_path(), "-o", "corpus.so"});
  ASSERT_EQ(built.status, 0) << built.err;
  void* library = dlopen(sandbox.path("corpus.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr);
  expect_corpus(CounterOf::machine_code, [&](const std::string& name) {
    return machine_code_work(dlsym(library, name.c_str()));
  });
  dlclose(library);
}

TEST(ThreeCounters, Ptx) {
  REQUIRE_NVCC();
  const Sandbox sandbox;
  const Output built = sandbox.run({toolkit_path() / "bin/nvcc", "-ptx", "-arch=sm_80", "-x", "cu",
                                    corpus_path(), "-o", "k.ptx"});
  ASSERT_EQ(built.status, 0) << built.err;
  const std::string array = fmt::format("type: int64, shape: {}, fill: 0", 2 * kElements);
  const std::string launch = fmt::format(
      "launch: {{grid: 1, block: 1}}\nargs: [{{name: n, type: int32, value: {0}}}, "
      "{{name: a, {1}}}, {{name: b, {1}}}, {{name: c, {1}}}]\n",
      kElements, array);
  expect_corpus(CounterOf::ptx, [&](const std::string& name) {
    return Launched(sandbox.path("k.ptx"), name, launch).run();
  });
}

}  // namespace
}  // namespace roofline::testing
