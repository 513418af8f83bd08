// Everything that one analysis found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "roofline/model/machine.hpp"
#include "roofline/model/workload.hpp"
#include "roofline/placement/placement.hpp"
#include "roofline/placement/sweep.hpp"

namespace roofline {

struct Program {
  std::vector<std::string> sources;  ///< If roofline compiled it.
  std::string command;               ///< If it did not.
  std::string spec;      ///< The file of a kernel spec. Its kernels are then single calls.
  std::string imported;  ///< The file of another tool that it was read from.
  bool cold_caches = false;
  bool was_timed = true;
  std::string device;     ///< The name of what it ran on.
  std::string device_id;  ///< Tells GPUs apart, whatever their numbers. It is not saved.
  std::string compiler;
  std::vector<std::string> flags;
  std::vector<std::string> headers;  ///< Those that a spec's source includes, but the system's.
  std::vector<std::string> arguments;
  double seconds = 0;          ///< From start to end of the counted run.
  double waiting_seconds = 0;  ///< Thread time at barriers, joins and sleeps.
  double outside_seconds = 0;  ///< During which no thread was in counted code, nor called from it.
  std::map<std::string, double> seconds_by_callee;  ///< Thread time in calls that are not counted.
  std::optional<double> traffic_seconds;            ///< Of the second run, with its simulation.
  std::optional<double> window_seconds;  ///< What trace windows added. No other time includes it.
  int runs = 1;
  std::vector<double> run_seconds;  ///< Of each, if there were several.
  std::optional<double> clock_hz;   ///< The host's highest between those runs.
  int warm_up_calls = 0;
  std::string traffic_remedy;  ///< What would find the bytes beyond L1, if that was not asked for.
  int exit_status = 0;         ///< 128 plus the signal's number, if one ended it.
  std::optional<std::string> partial;  ///< Why the counts may stop short of the program's work.
};

struct PlacedKernel {
  Kernel kernel;
  Placement placement;
};

struct PlacedRegion {
  Region region;
  Placement placement;
};

/// One process of a parallel job.
struct Rank {
  int number = 0;
  std::string host;
  double seconds = 0;
  int exit_status = 0;
  std::optional<std::string> partial;
  std::vector<Kernel> kernels;
};

/// `loop` and `shapes` both leave the rows as they are.
enum class Grouping : std::uint8_t { loop, function, file, shapes, op, module, scope };

inline constexpr auto kGroupings = std::to_array<Named<Grouping>>({
    {Grouping::loop, "loop"},
    {Grouping::function, "function"},
    {Grouping::file, "file"},
    {Grouping::shapes, "shapes"},
    {Grouping::op, "operator"},
    {Grouping::module, "module"},
    {Grouping::scope, "scope"},
});

constexpr const auto& table_of(Grouping /*tag*/) {
  return kGroupings;
}

/// Sums over all of a device's kernels.
struct Totals {
  double seconds = 0;
  double placed_seconds = 0;     ///< Of those that have a bound.
  double explained_seconds = 0;  ///< Of those whose limiter accounts for most of their time.
  std::map<Cause, double> seconds_by_limiter;      ///< The parts of `explained_seconds`.
  std::map<std::string, double> unplaced_seconds;  ///< By reason.
  double least_seconds = 0;                        ///< Of those that have a bound.
  double product_seconds = 0;  ///< The least time of the operators' products of matrices.
  /// Of a projection: what the placed operators gain if each keeps its share of its roof, and if
  /// each keeps the time that it loses against that roof.
  std::optional<std::array<double, 2>> projected_gain_seconds;
};

struct Result {
  Program program;
  Roofs roofs = Roofs::selected;
  Machine machine;                    ///< The roofs that were used.
  std::vector<PlacedKernel> kernels;  ///< Longest first.
  std::vector<PlacedRegion> regions;  ///< Each after its parent.
  std::vector<Rank> ranks;            ///< If any, the kernels and regions are sums over them.
  std::vector<CallNode> call_tree;    ///< Each after its caller, and the longest callee first.
  std::optional<SweepFit> fit;
  std::optional<Steps> steps;           ///< Set if its kernels are the operators of a model.
  std::optional<GpuActivity> activity;  ///< Of a GPU whose kernels are no operators.
  std::optional<Totals> whole_totals;   ///< From before its kernels were grouped or left out.
  std::vector<std::string> warnings;
  Grouping grouping = Grouping::loop;
  /// The kernels that its functions or files are sums of, for advice. They are not saved.
  std::vector<PlacedKernel> ungrouped;
  std::optional<std::size_t> kernels_left_out;  ///< Set if the user chose among them.
  /// Those besides the main one. They have no warnings, arguments or other devices of their own.
  std::vector<Result> other_devices;
};

/// Of a result or a plot, with the main one first.
template <class Whole>
std::vector<Whole*> devices_of(Whole& whole) {
  std::vector<Whole*> devices = {&whole};
  for (Whole& other : whole.other_devices) {
    devices.push_back(&other);
  }
  return devices;
}

/// In the same order, a short name for each: "CPU", "GPU 1", or where those are alike, its own.
/// The only device of a result has an empty one.
std::vector<std::string> device_labels(const Result& result);

/// One result of those of several devices, the first of which becomes the main one.
Result joined(std::vector<Result> devices);

/// Calls `visit(kernel, placement)` for each kernel and region of the main device.
template <class AnyResult, class Visit>
void for_each_placed(AnyResult& result, const Visit& visit) {
  for (auto& [kernel, placement] : result.kernels) {
    visit(kernel, placement);
  }
  for (auto& [region, placement] : result.regions) {
    visit(region.whole, placement);
  }
}

/// Places those on its machine.
void place_all(Result& result);

/// Absent if some of its kernels are gone.
std::optional<Totals> totals_of(const Result& result);

/// What a kernel's share is taken of: the run, or a model's steps. For a GPU's kernels, and where
/// the run was not timed, it is the time of all kernels. 0 if it is unknown.
double whole_seconds(const Result& result);

/// Absent for a kernel with no time of its own.
std::optional<double> share_of_run(const Kernel& kernel, double whole_seconds);

std::vector<Kernel*> kernels_of(Result& result);

}  // namespace roofline
