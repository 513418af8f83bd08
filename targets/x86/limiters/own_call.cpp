// Takes excerpts of a call of a function in this process.
#include "targets/x86/limiters/own_call.hpp"

#include <asm/prctl.h>
#include <fmt/format.h>
#include <sys/syscall.h>

#include "features/machine_code/assembly_text.hpp"
#include "features/machine_code/hot_code.hpp"
#include "features/machine_code/math_functions.hpp"
#include "host/tracing/address_space.hpp"
#include "targets/x86/limiters/excerpt_taker.hpp"

namespace roofline::x86 {
namespace {

/// The innermost loop around the instruction of `code` that the trace ran most often.
std::vector<std::array<std::string, 3>> busiest_loop(const Trace& trace,
                                                     const host::Segment& code) {
  using machine_code::Address;
  constexpr Address kLoopReach = 8 << 10;
  std::vector<std::size_t> runs(trace.forms.size());
  std::size_t returns = 0;
  for (const TraceStep& step : trace.steps) {
    if (const InstructionForm& form = trace.form_of(step);
        code.range.contains(form.instruction.address)) {
      ++runs[step.site];
      returns += form.kind == InstructionForm::Kind::ret ? 1 : 0;
    }
  }
  const auto most = std::ranges::max_element(runs);
  // What runs once for each call may be the loop that repeats the kernel.
  if (most == runs.end() || *most <= returns + 1) {
    return {};
  }
  const Address bias = code.range.start - code.offset;
  const Address hot = trace.forms[most - runs.begin()]->instruction.address;
  const machine_code::FlowGraph graph = machine_code::loop_around(
      [&](Address start, std::size_t bytes) {
        return host::Memory(getpid()).read(start + bias, bytes);
      },
      hot - bias,
      {std::max(code.range.start, hot - kLoopReach) - bias,
       std::min(code.range.end, hot + kLoopReach) - bias});
  const std::optional<int> root = graph.block_with(hot - bias);
  const LoopNest nest(graph.edges());
  std::vector<std::array<std::string, 3>> listing;
  for (std::size_t block = 0; root && block < graph.blocks.size(); ++block) {
    for (const machine_code::Instruction& own : graph.blocks[block].instructions) {
      if (nest.innermost[block] == nest.innermost[*root]) {
        const CodeText text = machine_code::assembly_text(own);
        listing.push_back({fmt::format("{:#x}", own.address), text.safe, text.whole});
      }
    }
  }
  return listing;
}

}  // namespace

std::vector<limiters::Excerpt> excerpts_of_call(const void* function, const void* arguments,
                                                std::uint64_t times) {
  using machine_code::Address;
  constexpr int kTraces = 4;
  constexpr std::size_t kStackWords = 1 << 17;
  constexpr int kRsi = 6;
  constexpr int kRdi = 7;
  // It returns to the address 0, where the trace ends.
  const std::vector<std::uint64_t> stack(kStackWords);
  CpuState state{.rip = std::bit_cast<Address>(function)};
  state.general[CpuState::kStackPointer] = std::bit_cast<Address>(&stack.back()) / 16 * 16 - 8;
  state.general[kRdi] = std::bit_cast<Address>(arguments);
  state.general[kRsi] = times;
  syscall(SYS_arch_prctl, ARCH_GET_FS, &state.fs_base);

  Ownership owners{.kernel = 1, .is_compiled = true};
  const host::AddressSpace space = host::AddressSpace::of(getpid());
  // Other libraries' work is not counted.
  owners.kernel_at = [own = space.code_at(state.rip).range](Address address) {
    return own.contains(address) ? 1 : 0;
  };
  for (const host::Segment& segment : space.segments()) {
    if (machine_code::is_math_library(segment.path)) {
      owners.math_code.push_back(segment.range);
    }
  }
  std::vector<limiters::Excerpt> excerpts;
  try {
    Emulator emulator;
    limiters::BranchPredictor predictor;
    emulator.start(state, getpid(), [](Address start, std::size_t bytes) {
      return host::Memory(getpid()).read(start, bytes);
    });
    for (int i = 0; i < kTraces; ++i) {
      const Trace trace = emulator.run(kStepsOfTrace);
      if (std::optional<limiters::Excerpt> own = digest(trace, owners, predictor)) {
        own->listing = busiest_loop(trace, space.code_at(state.rip));
        excerpts.push_back(std::move(*own));
      }
    }
  } catch (const std::exception&) {
    // The kernel is left with the causes that its roofs give.
    return {};
  }
  const bool is_huge = has_huge_pages(getpid());
  for (limiters::Excerpt& excerpt : excerpts) {
    excerpt.has_huge_pages = is_huge;
  }
  return excerpts;
}

}  // namespace roofline::x86
