// Turns the sampled addresses of a kernel into time by source line, and lists its hot loop.
#include "features/machine_code/address_samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <ranges>

#include "features/machine_code/assembly_text.hpp"
#include "features/machine_code/hot_code.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/text/display.hpp"

namespace roofline::machine_code {
namespace {

constexpr Address kKeptPageBytes = 4096;

using KeptPages = std::map<Address, std::vector<std::uint8_t>>;

Reader reader_of(const KeptPages& pages) {
  return [&pages](Address start, std::size_t bytes) {
    std::vector<std::uint8_t> content;
    for (Address at = start; content.size() < bytes; ++at) {
      const auto page = pages.find(at / kKeptPageBytes * kKeptPageBytes);
      if (page == pages.end() || at % kKeptPageBytes >= page->second.size()) {
        break;
      }
      content.push_back(page->second[at % kKeptPageBytes]);
    }
    return content;
  };
}

/// A function, or where its bounds are unknown, a loop.
struct Piece {
  Piece(ElfFile* file, Reader read, FlowGraph found)
      : file(file), read(std::move(read)), graph(std::move(found)), nest(graph.edges()) {}

  ElfFile* file;
  Reader read;
  FlowGraph graph;
  LoopNest nest;
};

struct Location {
  const Piece* piece = nullptr;  ///< Null if the code could not be decoded.
  int block = 0;
  Address instruction = 0;
};

/// Decodes each piece of code once.
class Pieces {
 public:
  /// An interrupt lets the instruction at work finish, so a thread stops at the one after that. At
  /// the start of a block it is not known which came before.
  Location locate(const SampledFrame& frame, const KeptPages& pages) {
    const auto find = [&](const Piece& piece) -> std::optional<Location> {
      const std::vector<Block>& blocks = piece.graph.blocks;
      const auto after = std::ranges::upper_bound(blocks, frame.address, {}, &Block::start);
      if (piece.file != frame.file || after == blocks.begin() ||
          frame.address >= std::prev(after)->last().end()) {
        return std::nullopt;
      }
      const std::vector<Instruction>& own = std::prev(after)->instructions;
      auto at = std::ranges::upper_bound(own, frame.address, {}, &Instruction::end);
      // An instruction with a `rep` is interrupted half-way.
      const bool is_repeated = (at->decoded.attributes & ZYDIS_ATTRIB_HAS_REP) != 0;
      at -= frame.is_in_call || frame.has_faulted || is_repeated || at == own.begin() ? 0 : 1;
      return Location{&piece, static_cast<int>(after - blocks.begin()) - 1, at->address};
    };
    for (const Piece& piece : pieces_) {
      if (const std::optional<Location> found = find(piece)) {
        return *found;
      }
    }
    const Piece* piece = decode_around(frame, pages);
    return (piece != nullptr ? find(*piece) : std::nullopt)
        .value_or(Location{.instruction = frame.address});
  }

  /// Another kernel's generated code may have had the same addresses.
  void forget_generated_code() {
    pieces_.remove_if([](const Piece& own) { return own.file == nullptr; });
  }

 private:
  const Piece* decode_around(const SampledFrame& frame, const KeptPages& pages) {
    // Decoding takes about a millisecond for each kilobyte.
    constexpr Address kMostBytes = 128 << 10;
    ElfFile* file = frame.file;
    const Reader read =
        file != nullptr
            ? Reader([file](Address start, std::size_t bytes) { return file->read(start, bytes); })
            : reader_of(pages);
    const std::optional<Range> function =
        file != nullptr ? file->function_at(frame.address) : std::nullopt;
    FlowGraph graph;
    if (function && function->end - function->start <= kMostBytes) {
      if (decoded_.insert({file, function->start}).second) {
        graph = explore(read, function->start, *function, /*is_function=*/true);
      }
    } else {
      const Address page = frame.address / kKeptPageBytes * kKeptPageBytes;
      const Address start = read(page - kKeptPageBytes, 1).empty() ? page : page - kKeptPageBytes;
      graph = loop_around(read, frame.address + (frame.is_in_call ? 1 : 0),
                          {start, page + (2 * kKeptPageBytes)});
    }
    return graph.blocks.empty() ? nullptr : &pieces_.emplace_back(file, read, std::move(graph));
  }

  std::list<Piece> pieces_;
  std::set<std::pair<const ElfFile*, Address>> decoded_;
};

/// Symbols, DWARF and the IR qualify the name of one function in different ways.
std::string unqualified(const std::string& function) {
  const std::string name = without_template_arguments(function);
  const std::size_t scope = name.rfind("::");
  const std::string last = name.substr(scope == std::string::npos ? 0 : scope + 2);
  return last.substr(0, last.find_first_of("<.[", 1));
}

/// The line of the kernel's function that has the address, or that calls the inlined code with it.
/// It is 0 for code that the compiler gave no line, and absent in any other function.
std::optional<int> own_line(const Kernel& kernel, ElfFile* file, Address address) {
  if (file == nullptr || kernel.line <= 0) {
    return std::nullopt;
  }
  const std::string name = unqualified(kernel.name);
  // Clang wraps a parallel region in a function of the same name, so the innermost counts, unless
  // that is an overload which stands before the kernel.
  std::optional<int> best;
  for (const InlinedPlace& place : file->inlined_places(address)) {
    if ((unqualified(place.function) == name || unqualified(place.declared_name) == name) &&
        (place.file == kernel.file || place.line == 0) &&
        (!best || place.line == 0 || place.line >= kernel.line)) {
      best = place.line;
    }
  }
  return best;
}

CodeText text_with_callee(const Instruction& instruction, const Piece& piece) {
  CodeText text = assembly_text(instruction);
  if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL && piece.file != nullptr) {
    std::string callee = function_name(imported_callee(instruction, *piece.file, 0, piece.read));
    if (const auto& offset = instruction.decoded.raw.imm[0];
        callee.empty() && offset.is_relative != 0) {
      callee = piece.file->name_at(instruction.end() + offset.value.s);
    }
    text.safe += callee.empty() ? "" : fmt::format(" <{}>", without_template_arguments(callee));
  }
  return text;
}

/// The samples of one kernel, as shares of its time.
class KernelShares {
 public:
  KernelShares(const Kernel& kernel, Pieces& pieces, const KeptPages& pages)
      : kernel_(&kernel), pieces_(&pieces), pages_(&pages) {}

  void add(const AddressSample& sample, double share) {
    // In its own code, a thread is at most in a small function that the loop counts as its work.
    const auto frames = sample.frames | std::views::take(sample.first_is_own ? 2 : PTRDIFF_MAX);
    for (const SampledFrame& frame : frames) {
      const bool is_own = sample.first_is_own && &frame == sample.frames.data();
      // Other functions need not be decoded.
      if (!is_own && !line_at(frame.file, frame.address)) {
        continue;
      }
      const Location at = pieces_->locate(frame, *pages_);
      const std::optional<int> line = line_at(frame.file, at.instruction);
      if (line || (is_own && !is_called_by_own(sample))) {
        by_line_[line.value_or(0)] += share;
        if (at.piece != nullptr) {
          const auto loop = std::pair(at.piece, at.piece->nest.innermost[at.block]);
          by_loop_[loop] += share;
          by_instruction_[{at.piece, at.instruction}] += share;
        }
        return;
      }
    }
  }

  /// Empty unless most of its time has a line.
  [[nodiscard]] LineProfile lines(double samples) const {
    LineProfile profile{samples};
    double known = 0;
    for (const auto& [line, share] : by_line_) {
      if (line > 0) {
        profile.lines.push_back({line, share});
        known += share;
      }
    }
    keep_hottest_lines(profile);
    return known > 0.5 ? profile : LineProfile{};
  }

  std::shared_ptr<const HotLoop> hot_loop(double samples) {
    const double least_share = samples >= kLeastCodeSamples ? 0.1 : 0.75;
    const auto hottest =
        std::ranges::max_element(by_loop_, {}, [](const auto& own) { return own.second; });
    if (hottest == by_loop_.end() || hottest->second < least_share) {
      return nullptr;
    }
    const auto [piece, number] = hottest->first;
    std::vector<const Instruction*> body;
    std::vector<double> shares;
    for (std::size_t block = 0; block < piece->graph.blocks.size(); ++block) {
      for (const Instruction& own : piece->graph.blocks[block].instructions) {
        if (piece->nest.innermost[block] == number) {
          const auto sampled = by_instruction_.find({piece, own.address});
          body.push_back(&own);
          shares.push_back(sampled != by_instruction_.end() ? sampled->second : 0);
        }
      }
    }
    const auto [start, end] = stretch_to_list(shares);
    HotLoop loop{.is_loop = number >= 0,
                 .share = hottest->second,
                 .samples = samples,
                 .left_out = body.size() - (end - start)};
    for (std::size_t i = start; i < end; ++i) {
      loop.instructions.push_back({fmt::format("{:#x}", body[i]->address),
                                   text_with_callee(*body[i], *piece),
                                   line_at(piece->file, body[i]->address).value_or(0), shares[i]});
    }
    return std::make_shared<HotLoop>(std::move(loop));
  }

 private:
  bool is_called_by_own(const AddressSample& sample) {
    return sample.frames.size() > 1 && line_at(sample.frames[1].file, sample.frames[1].address);
  }

  std::optional<int> line_at(ElfFile* file, Address address) {
    const auto [entry, is_new] = lines_.try_emplace({file, address});
    if (is_new) {
      entry->second = own_line(*kernel_, file, address);
    }
    return entry->second;
  }

  const Kernel* kernel_;
  Pieces* pieces_;
  const KeptPages* pages_;
  std::map<std::pair<const ElfFile*, Address>, std::optional<int>> lines_;
  std::map<int, double> by_line_;
  std::map<std::pair<const Piece*, int>, double> by_loop_;
  std::map<std::pair<const Piece*, Address>, double> by_instruction_;
};

}  // namespace

void AddressSamples::add(std::uint64_t kernel, AddressSample sample, double seconds) {
  Weight& weight = accounts_[kernel].samples[std::move(sample)];
  weight.seconds += seconds;
  weight.squares += seconds * seconds;
}

void AddressSamples::keep_generated_code(std::uint64_t kernel, Address address,
                                         const Reader& read) {
  constexpr std::size_t kMostPages = 64;
  KeptPages& pages = accounts_[kernel].pages;
  const Address own = address / kKeptPageBytes * kKeptPageBytes;
  for (const Address page : {own, own - kKeptPageBytes, own + kKeptPageBytes}) {
    if (pages.size() < kMostPages && !pages.contains(page)) {
      pages[page] = read(page, kKeptPageBytes);
    }
  }
}

void AddressSamples::describe(std::map<std::uint64_t, Kernel>& kernels,
                              const std::set<std::uint64_t>& small_functions) const {
  // So few tell which loop is hot if they nearly agree, but give no shares.
  constexpr double kLeastForListing = 5;
  double all_seconds = 0;
  for (const auto& [id, kernel] : kernels) {
    all_seconds += kernel.time.seconds;
  }
  Pieces pieces;
  for (const auto& [id, account] : accounts_) {
    const auto kernel = kernels.find(id);
    auto own = account.samples | std::views::filter([&](const auto& entry) {
                 return entry.first.callee == 0 || small_functions.contains(entry.first.callee);
               });
    Weight all;
    for (const auto& [sample, weight] : own) {
      all = {all.seconds + weight.seconds, all.squares + weight.squares};
    }
    // Samples come ever more seldom, so they differ in weight. This is Kish's effective number.
    const double samples =
        all.squares > 0 ? std::round(all.seconds * all.seconds / all.squares) : 0;
    if (kernel == kernels.end() || samples < kLeastForListing ||
        all.seconds < kLeastListedShare * all_seconds) {
      continue;
    }
    pieces.forget_generated_code();
    KernelShares shares(kernel->second, pieces, account.pages);
    for (const auto& [sample, weight] : own) {
      shares.add(sample, weight.seconds / all.seconds);
    }
    kernel->second.by_line = samples >= kLeastCodeSamples ? shares.lines(samples) : LineProfile{};
    kernel->second.work.hot_loop = shares.hot_loop(samples);
  }
}

}  // namespace roofline::machine_code
