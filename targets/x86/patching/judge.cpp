// Decides what is to become of hot code.
#include "targets/x86/patching/judge.hpp"

#include <algorithm>

#include "features/x86/mnemonics.hpp"
#include "targets/x86/patching/obstacles.hpp"

namespace roofline::x86 {
namespace {

using machine_code::FlowGraph;
using machine_code::HotCode;
using machine_code::Instruction;

template <class Test>
bool has_instruction(const machine_code::Block& block, const Test& test) {
  return std::ranges::any_of(block.instructions, test);
}

/// Such a function stores its kernels' ids in the marker.
bool is_counted_already(const FlowGraph& graph, const std::set<KernelId>& kernels) {
  return std::ranges::any_of(graph.blocks, [&](const machine_code::Block& block) {
    return has_instruction(block, [&](const Instruction& own) {
      const auto& constant = own.decoded.raw.imm[0];
      return constant.size == 64 && kernels.contains(constant.value.u & abi::kIdMask);
    });
  });
}

/// In a short loop that pauses or watches the clock.
bool spins(const HotCode& code, int block) {
  constexpr std::size_t kMostInstructions = 40;
  const int loop = code.nest.innermost[block];
  std::size_t instructions = 0;
  bool waits = false;
  for (const int member : loop >= 0 ? code.nest.loops[loop].blocks : std::vector<int>()) {
    instructions += code.graph.blocks[member].instructions.size();
    waits = waits || has_instruction(code.graph.blocks[member], [](const Instruction& own) {
              return own.decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE ||
                     own.decoded.mnemonic == ZYDIS_MNEMONIC_RDTSC;
            });
  }
  return waits && instructions <= kMostInstructions;
}

bool is_in(const Kernel& whole, std::string_view libraries) {
  return machine_code::starts_with_any(whole.file.substr(whole.file.rfind('/') + 1), libraries);
}

/// The share of the samples whose block passes the test.
template <class Test>
double share_of(const Evidence& evidence, const FlowGraph& graph, const Test& test) {
  const auto passing = std::ranges::count_if(evidence.samples, [&](Address address) {
    const std::optional<int> block = graph.block_with(address);
    return block && test(*block);
  });
  return static_cast<double>(passing) / static_cast<double>(evidence.samples.size());
}

/// The whole function if that is where the samples are, and else the loop around the last.
FlowGraph graph_of(const Evidence& evidence, const CodeOrigin& origin) {
  constexpr Address kLoopReach = 1 << 16;
  const Range bounds = origin.function.value_or(origin.segment.range);
  if (origin.function) {
    FlowGraph whole = explore(evidence.read, bounds.start, bounds, /*is_function=*/true);
    if (share_of(evidence, whole, [](int /*block*/) { return true; }) == 1) {
      return whole;
    }
  }
  const Address last = evidence.samples.back();
  return machine_code::loop_around(evidence.read, last,
                                   {std::max(bounds.start + kLoopReach, last) - kLoopReach,
                                    std::min(bounds.end, last + kLoopReach)});
}

}  // namespace

std::future<Verdict> Judge::consider(Evidence evidence) {
  return std::async(std::launch::async, [this, evidence = std::move(evidence)] {
    const std::scoped_lock lock(mutex_);
    return decide(evidence);
  });
}

Verdict Judge::decide(const Evidence& evidence) {
  const Address last = evidence.samples.back();
  const CodeOrigin origin(files_, evidence.process, evidence.thread,
                          *evidence.space.segment_at(last), last);
  const auto uncopied = [&](Verdict::Kind kind, const std::string& cause) {
    return Verdict{kind, cause, origin.whole()};
  };
  if (origin.segment.path == "[vdso]") {
    return uncopied(Verdict::Kind::minor, "it is the kernel's code");
  }
  if (is_in(origin.whole(), "libm. libmvec.")) {
    return uncopied(Verdict::Kind::minor, "it is a function of the math library");
  }
  FlowGraph graph = graph_of(evidence, origin);
  if (is_counted_already(graph, evidence.counted_kernels)) {
    return {Verdict::Kind::counted_already};
  }
  std::optional<HotCode> code;
  if (!graph.blocks.empty()) {
    code.emplace(std::move(graph));
    if (share_of(evidence, code->graph, [&](int block) { return spins(*code, block); }) > 0.5) {
      return {Verdict::Kind::waits};
    }
  }
  if (const auto obstacle = obstacle_to_patching(evidence.thread, evidence.space, origin, files_)) {
    return uncopied(Verdict::Kind::unsafe, *obstacle);
  }
  const std::vector<bool> worthwhile = code ? code->worthwhile_blocks() : std::vector<bool>();
  if (!code ||
      share_of(evidence, code->graph, [&](int block) { return worthwhile[block]; }) < 0.5) {
    return uncopied(Verdict::Kind::minor,
                    "its time goes to branches and calls, and not to a loop that computes");
  }
  Verdict verdict = uncopied(Verdict::Kind::copy, "");
  verdict.is_in_c_library =
      is_in(verdict.whole, "libc.") || verdict.whole.name.starts_with("__mem");
  verdict.kernels = origin.name_kernels(*code, verdict.names);
  verdict.code = std::move(code);
  return verdict;
}

}  // namespace roofline::x86
