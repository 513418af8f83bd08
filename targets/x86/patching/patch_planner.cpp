// Decides what is to become of hot code.
#include "targets/x86/patching/patch_planner.hpp"

#include <algorithm>

#include "features/machine_code/math_functions.hpp"
#include "features/machine_code/mnemonics.hpp"
#include "system/proc_files.hpp"
#include "targets/x86/patching/obstacles.hpp"
#include "targets/x86/patching/runtimes.hpp"

namespace roofline::x86 {
namespace {

using machine_code::FlowGraph;
using machine_code::HotCode;
using machine_code::Instruction;

/// Such a function stores its kernels' ids in the marker.
bool is_counted_already(const FlowGraph& graph, const std::set<KernelId>& kernels) {
  return std::ranges::any_of(graph.blocks, [&](const machine_code::Block& block) {
    return std::ranges::any_of(block.instructions, [&](const Instruction& own) {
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
    const std::vector<Instruction>& body = code.graph.blocks[member].instructions;
    instructions += body.size();
    waits = waits || std::ranges::any_of(body, [](const Instruction& own) {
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

/// Its functions save R12 to R15 in that order, where compilers have the opposite one.
bool starts_as_onednn(const machine_code::Reader& read, Address start) {
  constexpr auto kSaves =
      std::to_array<std::uint8_t>({0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57});
  constexpr std::size_t kPrologueBytes = 20;
  const std::vector<std::uint8_t> prologue = read(start, kPrologueBytes);
  return start % kPageBytes == 0 && !std::ranges::search(prologue, kSaves).empty();
}

/// oneDNN starts each function on a page, in memory that it leaves zeroed.
FlowGraph onednn_function(const Evidence& evidence, Range bounds) {
  constexpr Address kMostBytes = 256 << 10;
  constexpr std::size_t kGapBytes = 32;
  const Address last = evidence.samples.back();
  Address start = last / kPageBytes * kPageBytes;
  while (start > bounds.start && last - start < kMostBytes &&
         std::ranges::count(evidence.read(start - kGapBytes, kGapBytes), 0) <
             std::ptrdiff_t{kGapBytes}) {
    start -= kPageBytes;
  }
  if (last - start >= kMostBytes || !starts_as_onednn(evidence.read, start)) {
    return {};
  }
  FlowGraph graph =
      machine_code::explore(evidence.read, start, {start, std::min(bounds.end, start + kMostBytes)},
                            /*is_function=*/true);
  return graph.block_with(last) ? std::move(graph) : FlowGraph();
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
  } else if (origin.is_in_large_buffer()) {
    if (FlowGraph whole = onednn_function(evidence, bounds); !whole.blocks.empty()) {
      return whole;
    }
  }
  const Address last = evidence.samples.back();
  return machine_code::loop_around(evidence.read, last,
                                   {std::max(bounds.start + kLoopReach, last) - kLoopReach,
                                    std::min(bounds.end, last + kLoopReach)});
}

Verdict copy_of(HotCode code, const CodeOrigin& origin, const machine_code::Reader& read) {
  if (origin.file != nullptr) {
    code.find_math_calls(*origin.file, origin.bias, read);
  }
  Verdict verdict{Verdict::Kind::copy, "", origin.whole()};
  verdict.is_in_c_library =
      is_in(verdict.whole, "libc.") || verdict.whole.name.starts_with("__mem");
  verdict.kernels = origin.name_kernels(code, verdict.names);
  verdict.code = std::make_shared<HotCode>(std::move(code));
  return verdict;
}

/// Whether code in it may be copied before it is hot. That of our compilers is only known once it
/// has run, and a large library's neighbouring kernels are for other types and CPUs.
bool allows_guesses(const CodeOrigin& origin) {
  constexpr Address kMostBytes = 2 << 20;
  return origin.file != nullptr &&
         origin.segment.range.end - origin.segment.range.start <= kMostBytes &&
         !is_in(origin.whole(), "libc.") && !origin.file->has_text(abi::kMappingVariable);
}

}  // namespace

std::future<std::vector<Verdict>> PatchPlanner::consider(Evidence evidence) {
  return std::async(std::launch::async, [this, evidence = std::move(evidence)] {
    const std::scoped_lock lock(mutex_);
    const Address last = evidence.samples.back();
    const CodeOrigin origin(files_, evidence.process, evidence.thread, evidence.space.code_at(last),
                            last);
    std::vector<Verdict> verdicts;
    verdicts.push_back(evidence.is_marked ? decide_for_windows(evidence, origin)
                                          : decide(evidence, origin));
    if (verdicts[0].kind == Verdict::Kind::copy && verdicts[0].code->has_numeric_loop() &&
        allows_guesses(origin)) {
      add_neighbours(evidence, origin, verdicts);
    }
    return verdicts;
  });
}

void PatchPlanner::add_neighbours(const Evidence& evidence, const CodeOrigin& origin,
                                  std::vector<Verdict>& verdicts) {
  // Decoding takes about a millisecond for each kilobyte.
  constexpr Address kMostBytes = 24 << 10;
  constexpr Address kMostBytesOfOne = 4 << 10;
  const Range hot = verdicts[0].code->graph.span();
  std::vector<Range> functions;
  for (const auto& [start, end] : origin.file->functions()) {
    const Range own = {start + origin.bias, end + origin.bias};
    const auto overlaps = [&](Range other) { return own.overlaps(other); };
    if (end - start <= kMostBytesOfOne && origin.segment.range.contains(own.start) &&
        !overlaps(hot) && std::ranges::none_of(evidence.copied, overlaps)) {
      functions.push_back(own);
    }
  }
  std::ranges::sort(functions, {}, [&](Range own) {
    return std::max(own.start, hot.start) - std::min(own.start, hot.start);
  });
  Address bytes = 0;
  for (const Range& function : functions) {
    bytes += function.end - function.start;
    if (bytes > kMostBytes) {
      return;
    }
    if (FlowGraph graph = explore(evidence.read, function.start, function, /*is_function=*/true);
        !graph.blocks.empty() && !roofline::LoopNest(graph.edges()).loops.empty()) {
      if (HotCode code(std::move(graph)); code.has_numeric_loop() && !code.calls_in_a_loop()) {
        verdicts.push_back(
            copy_of(std::move(code),
                    {files_, evidence.process, evidence.thread, origin.segment, function.start},
                    evidence.read));
      }
    }
  }
}

std::optional<std::string> PatchPlanner::file_obstacle(const Evidence& evidence,
                                                       const CodeOrigin& origin) {
  if (origin.file == nullptr) {
    return std::nullopt;
  }
  if (!obstacles_.contains(origin.file)) {
    const bool is_program = origin.segment.path == program_of(evidence.thread);
    std::optional<std::string> obstacle = obstacle_in_file(origin, is_program, evidence.read);
    // A process that has ended meanwhile had no code to search.
    if (evidence.read(origin.segment.range.start, 1).empty()) {
      return obstacle;
    }
    obstacles_[origin.file] = std::move(obstacle);
  }
  return obstacles_[origin.file];
}

Verdict PatchPlanner::decide_for_windows(const Evidence& evidence, const CodeOrigin& origin) {
  if (origin.file == nullptr || evidence.ban ||
      machine_code::is_math_library(origin.segment.path) ||
      (evidence.is_likely_caller &&
       !is_counted_already(graph_of(evidence, origin), evidence.counted_kernels)) ||
      obstacle_to_patching(evidence.thread, evidence.space, origin, files_, evidence.own_filters) ||
      file_obstacle(evidence, origin)) {
    return {Verdict::Kind::counted_already};
  }
  // The program stands still while the copy is written, so of a large function only the loop gets
  // one.
  constexpr Address kMostBytes = 16 << 10;
  const Range function = origin.function.value_or(Range{});
  FlowGraph graph =
      function.end - function.start > kMostBytes
          ? machine_code::loop_around(evidence.read, evidence.samples.back(), function)
          : graph_of(evidence, origin);
  if (graph.blocks.empty()) {
    return {Verdict::Kind::counted_already};
  }
  return {.kind = Verdict::Kind::copy_for_windows,
          .code = std::make_shared<HotCode>(std::move(graph))};
}

Verdict PatchPlanner::decide(const Evidence& evidence, const CodeOrigin& origin) {
  if (evidence.is_early && !allows_guesses(origin)) {
    return {Verdict::Kind::too_early};
  }
  const auto uncopied = [&](Verdict::Kind kind, const std::string& cause) {
    return Verdict{kind, cause, origin.whole()};
  };
  if (origin.segment.path == "[vdso]") {
    return uncopied(Verdict::Kind::minor, "it is the kernel's code");
  }
  if (is_in(origin.whole(), evidence.device_libraries) ||
      is_parallel_runtime(origin.segment.path)) {
    return {Verdict::Kind::waits};
  }
  if (machine_code::is_math_library(origin.segment.path)) {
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
  const std::vector<bool> worthwhile = code ? code->worthwhile_blocks() : std::vector<bool>();
  // An interpreter's loops over its own tables, and what other runtimes generate, compute nothing.
  const bool must_compute =
      interpreter_in(origin.segment.path) || origin.segment.permissions[1] == 'w';
  const bool is_worthwhile =
      code && (!must_compute || code->has_numeric_loop() || code->nest.loops.empty()) &&
      share_of(evidence, code->graph, [&](int block) { return worthwhile[block]; }) >= 0.5;
  if (evidence.is_early && !(is_worthwhile && code->has_numeric_loop())) {
    return {Verdict::Kind::too_early};
  }
  if (const auto obstacle = obstacle_to_patching(evidence.thread, evidence.space, origin, files_,
                                                 evidence.own_filters)) {
    return uncopied(Verdict::Kind::unsafe, *obstacle);
  }
  if (!is_worthwhile) {
    return uncopied(Verdict::Kind::minor,
                    "its time goes to branches and calls, and not to a loop that computes");
  }
  *evidence.is_promising = !evidence.ban && code->has_numeric_loop();
  if (const auto obstacle = evidence.ban ? evidence.ban : file_obstacle(evidence, origin)) {
    return uncopied(Verdict::Kind::unsafe, *obstacle);
  }
  Verdict verdict = copy_of(std::move(*code), origin, evidence.read);
  verdict.is_written_once = origin.is_in_large_buffer() &&
                            starts_as_onednn(evidence.read, verdict.code->graph.span().start) &&
                            has_onednn(evidence.thread, evidence.space, files_);
  return verdict;
}

}  // namespace roofline::x86
