// What is known of the whole grid, from all its blocks or a sample of them.
#include "features/ptx/interpreter/survey.hpp"

#include <cmath>

#include "features/ptx/hot_loop.hpp"
#include "features/ptx/interpreter/traffic/waits.hpp"

namespace roofline::ptx {
namespace {

// An estimate that is less sure than this is no figure.
constexpr double kLargestCountError = 0.2;

}  // namespace

Survey::Survey(const DecodedKernel& program, Memory& memory, const Budget& budget)
    : program_(&program), memory_(&memory), sample_(program, memory, budget) {
  sample_.run_in_order(budget.for_results, /*wants_results=*/true);
  const Variation variation = is_whole() ? Variation{} : variation_of(program);
  std::optional<Census> census;
  if (variation.by_global_stores) {
    sample_.run_in_order(budget.for_counts + budget.for_census, /*wants_results=*/false);
  } else if (variation.in_counts) {
    census = take_census(program, memory, budget);
    unseen_bytes_ = census ? sample_.run_heavy(census->heavy) : 0;
  }
  sample_.run_strata();
  counters_ = census ? census->counters : sample_.counters();
  is_estimated_ = variation.in_counts && !census && !is_whole();
  count_error_ = is_estimated_ ? sample_.count_error(variation) : 0;
  weigh_parts();
  accesses_ = sample_.accesses(arrays(), /*may_start_blocks=*/!variation.by_global_stores);
}

bool Survey::is_guess() const {
  return count_error_ > kLargestCountError;
}

Workload Survey::work() const {
  Workload work{.origin = is_estimated_ ? Origin::estimated : Origin::counted};
  Interpreted& found = work.interpreted.emplace(
      Interpreted{.blocks = volume(program_->launch.grid) * volume(program_->launch.cluster),
                  .blocks_run = sample_.blocks_run() * volume(program_->launch.cluster),
                  .count_error = is_guess() ? 0 : count_error_});
  work.bytes.try_emplace(Level::l1);
  for (const Step& step : program_->steps) {
    for (const CountedTally& counted : step.tallies) {
      add(work, counted.tally.item,
          counters_[counted.counter] * static_cast<double>(counted.tally.each));
    }
    if (!is_whole() && step.steers() && step.instruction->opcode == "atom" &&
        step.instruction->space() != Space::shared) {
      work.traffic_note =
          "its blocks steer each other through atomics, so a sample of them may be far off";
    }
  }
  add_service(found, requested_bytes(work) - program_->amounts_in(counters_)[kGlobalBytes]);
  if (work.bytes.contains(Level::shared)) {
    add_banks(found, work.bytes.at(Level::shared).total());
  }
  const Waits waits = waits_of(
      program_->steps, counters_,
      static_cast<double>(found.blocks) * static_cast<double>(volume(program_->launch.block)));
  found.load_rounds = waits.load_rounds;
  found.chain_steps = waits.chain_steps;
  add_footprint(work, found);
  add_code(work, found);
  return work;
}

void Survey::add_code(Workload& work, Interpreted& found) const {
  InstructionRuns runs;
  double accesses = 0;
  double bytes = 0;
  for (std::size_t i = 0; i < program_->steps.size(); ++i) {
    const Step& step = program_->steps[i];
    const Instruction& instruction = *step.instruction;
    runs[&instruction] += counters_[i];
    if (step.may_touch_global && instruction.is("ld ldu st")) {
      accesses += counters_[i];
      bytes += counters_[i] * instruction.type().bytes() * instruction.vector_length();
    }
  }
  found.access_bytes = accesses > 0 ? bytes / accesses : 0;
  work.hot_loop = hot_loop_of(*program_->module, *program_->entry, runs);
}

bool Survey::is_whole() const {
  return sample_.blocks_run() == volume(program_->launch.grid);
}

/// So that the sampled parts ask for the bytes that the grid is known to ask for.
void Survey::weigh_parts() {
  const double all = program_->amounts_in(counters_)[kGlobalBytes];
  double known = 0;
  double sampled = 0;
  for (const Part& part : sample_.parts) {
    (part.is_whole() ? known : sampled) += part.sums[kGlobalBytes] * part.weight();
  }
  const double scale = sampled > 0 ? (all - known) / sampled : 1;
  for (const Part& part : sample_.parts) {
    weights_.push_back(part.is_whole() ? 1 : part.weight() * scale);
  }
  mismatch_ = all > 0 ? std::abs(all - known - sampled) / all : 0;
}

/// Local memory interleaves the words of a warp's lanes, so it is taken to waste nothing.
void Survey::add_service(Interpreted& found, double local_bytes) const {
  double asked = local_bytes;
  double served = local_bytes;
  found.sectors = local_bytes / kSectorBytes;
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    const Counts& counts = sample_.parts[i].counts;
    asked += counts.service.asked[0] * weights_[i];
    served += counts.service.served[0] * weights_[i];
    found.sectors += static_cast<double>(counts.sectors) * weights_[i];
  }
  if (asked > 0) {
    found.served_share[Level::l1] = served / asked;
  }
  // Only the blocks that ran for their results made all their accesses to shared memory.
  if (const Service& whole = sample_.parts.front().counts.service; whole.asked[1] > 0) {
    found.served_share[Level::shared] = whole.served[1] / whole.asked[1];
  }
}

/// Each instruction is taken to go on as it did in the blocks that ran for their results. What
/// else moves through the banks, such as copies and the operands of `wgmma`, has no conflict.
void Survey::add_banks(Interpreted& found, double shared_bytes) const {
  BankUse all;
  for (const auto& [index, use] : sample_.parts.front().counts.service.banks) {
    const Step& step = program_->steps[index];
    const Instruction& instruction = *step.instruction;
    // Eight lanes give the rows of each matrix, and an atomic makes two requests.
    const double of_atomic = step.loads && step.stores ? 2 : 1;
    const double lanes_each =
        instruction.is("ldmatrix stmatrix") ? step.form.mode / 4.0 : of_atomic;
    const double times = counters_[index] * lanes_each / use.lanes;
    all.bytes += times * use.bytes;
    all.wavefronts += times * use.wavefronts;
    all.conflicts += times * use.conflicts;
  }
  const double wavefronts =
      all.wavefronts + (std::max(0.0, shared_bytes - all.bytes) / kWavefrontBytes);
  if (all.conflicts > 0 && shared_bytes > 0) {
    found.bank_ways = wavefronts / (wavefronts - all.conflicts);
    found.bank_load = wavefronts * kWavefrontBytes / shared_bytes;
  }
}

std::map<std::size_t, ArrayAccesses> Survey::arrays() const {
  const Extent& grid = program_->launch.grid;
  std::map<std::size_t, ArrayAccesses> found;
  for (std::size_t region = 0; region < memory_->regions.size(); ++region) {
    const std::optional<Footprint>& footprint = memory_->regions[region].footprint;
    if (!footprint) {
      continue;
    }
    Visits& visits = found[region].visits;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Visits& own = sample_.parts[i].counts.visits[region];
      visits.sectors += own.sectors * weights_[i];
      visits.words += own.words * weights_[i];
      for (std::size_t passage = 0; passage < own.asked.size(); ++passage) {
        visits.asked.at(passage) += own.asked.at(passage) * weights_[i];
      }
    }
    found[region].touched = footprint->estimate(
        static_cast<double>(sample_.blocks_run()), static_cast<double>(volume(grid)), visits,
        sample_.digests.empty() ? Repetition{} : repetition_in(grid, sample_.digests[region]));
  }
  return found;
}

/// The most that instructions which are not executed can have moved to or from global memory.
double Survey::unnoted_bytes() const {
  constexpr double kLargestTensorTile = 256 << 10;
  constexpr double kLargestTexels = 256;
  double bytes = 0;
  for (std::size_t i = 0; i < program_->steps.size(); ++i) {
    const Step& step = program_->steps[i];
    if (step.copies_tile) {
      bytes += counters_[step.tallies.back().counter] * kLargestTensorTile;
    } else if (step.handler == nullptr && !step.tallies.empty() &&
               step.instruction->is("cp multimem tex tld4 suld sust sured")) {
      bytes +=
          counters_[i] * (step.instruction->opcode == "cp" ? kLargestTensorTile : kLargestTexels);
    }
  }
  return bytes;
}

void Survey::add_footprint(Workload& work, Interpreted& found) const {
  Touched all;
  double room = 0;
  for (const auto& [region, array] : accesses_.arrays) {
    const Touched& own = array.touched;
    all = {all.bytes + own.bytes,     all.read + own.read,   all.written + own.written,
           all.sectors + own.sectors, all.error + own.error, all.fetched + own.fetched,
           all.stored + own.stored};
    room += static_cast<double>(memory_->regions[region].bytes.size()) - own.bytes;
  }
  const double unnoted = unnoted_bytes();
  // An unknown instruction leaves the bound open by itself. A texture's fetch is a counted one.
  if (unnoted > all.bytes && (all.bytes == 0 || work.uncounted_instructions.empty())) {
    return;
  }
  work.footprint = all.bytes;
  found.distinct_sectors = all.sectors;
  found.updated_bytes = all.read + all.written - all.bytes;
  work.bytes[Level::dram] = {all.fetched, all.stored};
  if (!is_whole() || unnoted > 0) {
    const double doubt = all.bytes > 0 ? all.error / all.bytes : 0;
    work.traffic_error[Level::dram] =
        ((all.fetched + all.stored) * (doubt + mismatch_ + found.count_error)) +
        std::min(unseen_bytes_ + unnoted, std::max(room, 0.0));
  }
  work.traffic_origin = Origin::estimated;
}

}  // namespace roofline::ptx
