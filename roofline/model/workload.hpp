// A kernel's features: the work that it did and the time that it took.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "roofline/model/causes.hpp"
#include "roofline/model/code_profile.hpp"
#include "roofline/model/launch.hpp"
#include "roofline/model/note.hpp"
#include "roofline/model/operators.hpp"

namespace roofline {

struct OpKind {
  DType dtype = DType::fp64;  ///< Of the inputs.
  Op op = Op::add;
  int width_bits = 0;                ///< Of the vector; 0 for scalar and matrix instructions.
  std::optional<DType> accumulator;  ///< Where it differs from the inputs.

  auto operator<=>(const OpKind&) const = default;
};

Unit unit_of(const OpKind& kind);

/// A GPU's special-function unit takes as long for any dtype, so all its results are of this kind.
inline constexpr OpKind kSpecialFunction{DType::fp32, Op::special};

/// At a level that moves lines, `read` is fills and write-allocates, and `written` is write-backs.
struct Bytes {
  double read = 0;
  double written = 0;

  [[nodiscard]] double total() const { return read + written; }
  bool operator==(const Bytes&) const = default;
};

/// What the interpreter saw of a CUDA launch.
struct Interpreted {
  std::int64_t blocks = 0;
  std::int64_t blocks_run = 0;
  double count_error = 0;  ///< Of counts that are extended from those blocks, as a share of them.
  double sectors = 0;      ///< Of 32 bytes, summed over the warps' requests to global memory.
  double distinct_sectors = 0;
  /// Of the bytes asked of L1 and shared memory, the share left when lanes that load one address
  /// count once. They are served at once.
  std::map<Level, double> served_share;
  double updated_bytes = 0;      ///< Of the footprint, those that are both read and written.
  bool stands_for_dram = false;  ///< Whether the DRAM bytes are the footprint, as in old files.
  /// The wavefronts of shared memory, over those that it would need without bank conflicts.
  double bank_ways = 1;
  /// If there are conflicts: what those wavefronts could carry, over the bytes that are asked for.
  double bank_load = 0;
  /// What the mean thread waits for, one after another: round trips to global memory,
  double load_rounds = 0;
  double chain_steps = 0;   ///< and arithmetic instructions that each need the one before.
  double access_bytes = 0;  ///< Of a thread's mean load or store in global memory, or 0.
};

struct Workload {
  Origin origin = Origin::counted;  ///< Of the operations, and of the bytes asked for.
  std::string unknown_because;      ///< If none of its work is known.
  /// Of machine code: the share of its time in which it was counted. The rest is extrapolated.
  std::optional<double> counted_share;
  double extrapolation_error = 0;       ///< One standard error of those counts, as a share of them.
  std::map<OpKind, double> operations;  ///< Times active lanes; a multiply-add is 2.
  std::map<Level, Bytes> bytes;         ///< A level that is absent is unknown.
  std::optional<double> footprint;      ///< Distinct bytes touched.
  Origin traffic_origin = Origin::simulated;  ///< Of the footprint and the levels beyond L1.
  std::map<Level, double> traffic_error;      ///< In bytes, where those levels were sampled.
  Note traffic_note;  ///< Why they are scaled, or unknown though they were asked for.
  std::map<std::string, double> math_calls;  ///< Elements computed, by function.
  /// Executions of what could not be counted, by name. The time of calls is sampled apart.
  std::map<std::string, double> uncounted_calls;
  std::map<std::string, double> uncounted_instructions;
  /// What the user says that it does besides. That names no share of writes.
  std::map<DType, double> declared_ops;
  std::map<Level, double> declared_bytes;
  std::optional<Unit> declared_unit;    ///< Else it is held to the fastest.
  std::optional<int> declared_threads;  ///< Else it is held to all.
  /// The operations that multiply two loaded values, by the dtype that those have in memory.
  std::map<DType, double> product_ops;
  /// Instructions on the longest chain that an innermost loop carries from pass to pass.
  std::map<OpKind, double> chained_steps;
  std::optional<Interpreted> interpreted;
  std::optional<WorkSource> source;  ///< Of a GPU's kernel.
  std::shared_ptr<const HotLoop> hot_loop;
};

/// Adds all that was counted, and so nothing beyond L1.
void add_counts(Workload& sum, const Workload& more, double share = 1);

/// Adds a share of the levels beyond L1.
void add_traffic(Workload& sum, const Workload& more, double share);

bool has_declared(const Workload& work);

/// Whether its declared work leaves its unit, its threads or its share of writes open.
bool is_assumed(const Workload& work);

/// Arithmetic only, counted and declared.
std::map<DType, double> ops_by_dtype(const Workload& work);
double total_ops(const Workload& work);
std::optional<DType> dominant_dtype(const Workload& work);

/// What loads and stores asked for.
double requested_bytes(const Workload& work);

/// The share of a level's bytes that take up its bandwidth.
double served_share(const Workload& work, Level level);

/// Counted or simulated, and declared.
std::map<Level, double> bytes_by_level(const Workload& work);

/// Operations and bytes pooled, to tell large kernels from small ones.
double size_of(const Workload& work);

struct Timing {
  double seconds = 0;            ///< During which any thread was in the kernel.
  double seconds_error = 0;      ///< One standard error of the sampling.
  double thread_seconds = 0;     ///< Summed over threads.
  double uncounted_seconds = 0;  ///< The part of `thread_seconds` inside calls to uncounted code.
  std::int64_t samples = 0;
  int threads = 1;          ///< How many shared its work.
  bool is_clocked = false;  ///< By a clock in the program, so that it needs no samples.
  std::map<std::string, double> seconds_by_callee;  ///< The parts of `uncounted_seconds`.
  std::optional<double> spread;  ///< The range over repeated runs, as a share of their median.
  /// How far the mean thread's work falls short of the busiest one's, as a share of that.
  std::optional<double> imbalance;
  /// The share of `seconds` that goes to other kernels if each moment is split evenly among the
  /// threads at work.
  double overlap = 0;
  std::vector<double> runs;  ///< The seconds of each repeated run, scaled to this one's work.
  Origin origin = Origin::measured;
  bool is_nominal = false;  ///< Only rates are known, so the work is that of one second.
};

/// Ten scattered samples leave an error of about a third; more than that says nothing.
inline constexpr std::int64_t kLeastTimeSamples = 10;

/// Whether there are too few samples to base a rate on.
bool too_short(const Timing& time);

/// Unlike `seconds`, these add up over all kernels to no more than the run.
double exclusive_seconds(const Timing& time);

/// Makes `sum` the time of both kernels, with that share of `part`. What they ran at once counts
/// once.
void add_time(Timing& sum, const Timing& part, double share = 1);

/// The share of its time that was spent in calls to code that is not counted.
double uncounted_share(const Timing& time);

/// The values of a kernel spec's sizes, in its order.
using Sizes = std::vector<std::pair<std::string, std::int64_t>>;

/// "m=64 n=128".
std::string describe(const Sizes& sizes);

struct Kernel {
  std::string name;  ///< The source function that holds it.
  std::string file;
  int line = 0;
  bool is_loop = true;     ///< Otherwise it is the work of a function outside its loop kernels.
  bool cut_short = false;  ///< The program ended inside it, so its last loop may be uncounted.
  Workload work;
  Timing time;
  std::optional<double> calls;  ///< Summed over threads.
  /// Of host code: the passes that its busiest innermost loop makes each time it is entered.
  std::optional<double> trips;
  Sizes sizes;
  std::optional<double> fixed_seconds;     ///< What its calls cost whatever their work.
  std::optional<double> dispatch_seconds;  ///< The host's time for one launch.
  /// Set if its innermost loop skips through memory: whether the loop around it would do so less.
  std::optional<bool> interchange_helps;
  /// The bytes of its footprint that the next loop of its function touches too.
  std::optional<double> shared_with_next;
  std::vector<std::string> remarks;  ///< The compiler's reasons for leaving it scalar.
  std::vector<std::string> source;   ///< Its text, from `line` on.
  LineProfile by_line;
  std::vector<Stride> strides;
  std::optional<LaunchFacts> launch;  ///< Of a GPU's kernel, if all its calls have one shape.
  std::optional<OperatorFacts> op;    ///< Set if it is a framework's operator.
  Causes causes;
};

/// A part of a program that it marks itself. It includes the regions inside it.
struct Region {
  std::vector<std::string> path;  ///< The names of those around it, and then its own.
  Kernel whole;
  double marker_seconds = 0;  ///< What its own markers cost. Its time is without that.
};

/// A function on one path of calls, with all that it calls; or a kernel at the end of a path.
struct CallNode {
  int depth = 0;
  std::string name;
  bool is_kernel = false;
  double seconds = 0;
  double ops = 0;
  double requested_bytes = 0;
};

std::optional<double> seconds_per_call(const Region& region);

/// As people see it: "main:345", "saxpy n=1024", or "aten::relu fp32 64x128".
std::string label_of(const Kernel& kernel);

}  // namespace roofline
