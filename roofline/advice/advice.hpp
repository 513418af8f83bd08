// What would help a kernel: the next steps, each with its evidence and its gain.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "roofline/placement/result.hpp"

namespace roofline {

enum class Change : std::uint8_t {
  vectorise,
  widen,
  break_chain,
  interchange,
  block,
  fuse,
  narrow,
  avoid_division,
  use_matrix_unit,
  coalesce,
  batch_calls,
  balance,
  vector_math,
  huge_pages,
  keep_memory,
  use_threads,
  call_blas,
  prefetch,
  remove_branch,
  launch_less,
  fuse_operators,
  fuse_attention,
  use_tensor_cores,
  pad_sizes,
  fill_waves,
  avoid_conflicts,
  raise_occupancy,
  avoid_copies,
  avoid_waits,
  pin_memory,
  batch_copies,
  count_more,
  investigate,
  stop
};

struct ChangeRow {
  Change id;
  std::string_view name;
  std::string_view action;       ///< For people.
  bool changes_results = false;  ///< By more than another order of rounding does.
};

inline constexpr auto kChanges = std::to_array<ChangeRow>({
    {Change::vectorise, "vectorise", "vectorise"},
    {Change::widen, "widen", "use wider vectors"},
    {Change::break_chain, "break_chain", "break the dependency chain"},
    {Change::interchange, "interchange", "interchange the loops"},
    {Change::block, "block", "block for the cache"},
    {Change::fuse, "fuse", "fuse the loops"},
    {Change::narrow, "narrow", "narrow the dtype", /*changes_results=*/true},
    {Change::avoid_division, "avoid_division", "divide less"},
    {Change::use_matrix_unit, "use_matrix_unit", "use the faster unit"},
    {Change::coalesce, "coalesce", "coalesce the accesses"},
    {Change::batch_calls, "batch_calls", "do more in each call"},
    {Change::balance, "balance", "balance the threads"},
    {Change::vector_math, "vector_math", "use vector math"},
    {Change::huge_pages, "huge_pages", "use huge pages"},
    {Change::keep_memory, "keep_memory", "keep the memory"},
    {Change::use_threads, "use_threads", "use the idle cores"},
    {Change::call_blas, "call_blas", "call BLAS"},
    {Change::prefetch, "prefetch", "prefetch or reorder the accesses"},
    {Change::remove_branch, "remove_branch", "remove the branch"},
    {Change::launch_less, "launch_less", "use graphs or larger batches"},
    {Change::fuse_operators, "fuse_operators", "fuse the operators, as torch.compile does"},
    {Change::fuse_attention, "fuse_attention",
     "use fused attention (scaled_dot_product_attention)"},
    {Change::use_tensor_cores, "use_tensor_cores", "use tensor cores, with tf32 or bf16"},
    {Change::pad_sizes, "pad_sizes", "pad the sizes"},
    {Change::fill_waves, "fill_waves", "choose sizes that fill the GPU"},
    {Change::avoid_conflicts, "avoid_conflicts", "avoid the bank conflicts"},
    {Change::raise_occupancy, "raise_occupancy", "keep more work under way"},
    {Change::avoid_copies, "avoid_copies", "avoid the copies and casts"},
    {Change::avoid_waits, "avoid_waits", "keep the host from waiting for the device"},
    {Change::pin_memory, "pin_memory", "pin the host's memory"},
    {Change::batch_copies, "batch_copies", "join the small copies"},
    {Change::count_more, "count_more", "find what is unknown"},
    {Change::investigate, "investigate", "look closer"},
    {Change::stop, "stop", "stop"},
});

constexpr const auto& table_of(Change /*tag*/) {
  return kChanges;
}

struct AdviceStep {
  Change change = Change::stop;
  std::string evidence;
  /// The most that this step alone could speed the kernel up. Absent for a verdict.
  std::optional<double> gain;
  double saved_seconds = 0;  ///< At that gain. For a kernel that was not timed, of its least time.
  /// What it gains if it is done as well as is usual. Absent where only the most is known.
  std::optional<double> expected_gain;
  std::optional<double> expected_saved_seconds;
  /// The kernel was not timed. Its real time may be far longer, and so gain more than `gain`.
  bool is_of_estimate = false;
  /// Of `use_threads`: the expected saving on each of several numbers of cores.
  std::map<int, double> saved_by_cores;
};

/// The expected saving, or else the most.
double likely_saving(const AdviceStep& step);

/// The order of advice: the larger likely saving first, but steps that change results last.
bool comes_before(const AdviceStep& one, const AdviceStep& other);

/// The steps of one change for several kernels, as one for their `seconds` together.
AdviceStep sum_of(std::span<const AdviceStep> steps, double seconds);

/// For each of a result's kernels: its steps in that order. One that has none but `use_threads`
/// starts with a verdict.
using Advice = std::vector<std::vector<AdviceStep>>;

Advice advise(const Result& result);

struct Scaling {
  int cores = 1;
  double seconds = 0;
  double speedup = 1;
};

/// What takes `seconds` now, if each `use_threads` among the steps is done and the rest stays as it
/// is. It starts with one core, and is empty if there is no such step.
std::vector<Scaling> projected_scaling(std::span<const std::vector<AdviceStep>> steps,
                                       double seconds);

/// "vectorise, for about 3.0x (at most 4.0x)".
std::string headline(const AdviceStep& step);

/// "vectorise, for about 3.0x (at most 4.0x): scalar fp64; ...".
std::string describe(const AdviceStep& step);

}  // namespace roofline
