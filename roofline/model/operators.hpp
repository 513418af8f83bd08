// What is known of a framework's operators and steps, beyond their work and their time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "roofline/model/timeline.hpp"
#include "roofline/model/vocabulary.hpp"

namespace roofline {

enum class Family : std::uint8_t {
  product,
  attention,
  convolution,
  norm,
  softmax,
  loss,
  reduction,
  pooling,
  gather,
  copy,
  elementwise,
  optimizer,
  compiled,  ///< A kernel that Inductor generated.
  custom,    ///< The user gave its formula.
  unknown
};

inline constexpr auto kFamilies = std::to_array<Named<Family>>({
    {Family::product, "product"},
    {Family::attention, "attention"},
    {Family::convolution, "convolution"},
    {Family::norm, "norm"},
    {Family::softmax, "softmax"},
    {Family::loss, "loss"},
    {Family::reduction, "reduction"},
    {Family::pooling, "pooling"},
    {Family::gather, "gather"},
    {Family::copy, "copy"},
    {Family::elementwise, "elementwise"},
    {Family::optimizer, "optimizer"},
    {Family::compiled, "compiled"},
    {Family::custom, "custom"},
    {Family::unknown, "unknown"},
});

constexpr const auto& table_of(Family /*tag*/) {
  return kFamilies;
}

/// Whether all its operations are those of products of matrices.
constexpr bool multiplies_matrices(Family family) {
  return family <= Family::convolution;
}

/// The name of the row for a GPU's work that belongs to an earlier step.
inline constexpr const char* kBeforeTheTrace = "(launched before the trace)";

/// A host that takes longer than this for each launch is doing something else.
inline constexpr double kSlowestLaunchSeconds = 100e-6;

using Dims = std::vector<std::int64_t>;

struct TensorShape {
  std::string dtype;  ///< Also one that has no roof, such as "bool". Empty if it is unknown.
  Dims dims;

  auto operator<=>(const TensorShape&) const = default;
};

struct Usage {
  double calls = 0;
  double seconds = 0;
};

/// Operators that follow each other, each on what the one before wrote. Sums over its occurrences.
struct Chain {
  std::vector<std::string> operators;
  bool is_attention = false;  ///< A product, a softmax, and a product of the scores.
  Usage usage;
  double gap_seconds = 0;  ///< As an operator's.
  double bytes = 0;
  double fused_bytes = 0;  ///< The least that one kernel would move in their place.
  double product_ops = 0;
  DType dtype = DType::fp32;  ///< Of those.
};

/// The machine code inside an operator on a CPU. It is a detail of the row, and adds no work.
struct CodeInside {
  std::map<std::string, double> shares;  ///< Of its threads' time, by name. Only the largest.
  std::optional<double> ops_per_call;    ///< As counted, where enough of that code was.
  double ops_error = 0;                  ///< One standard error, as a share.
};

struct OperatorFacts {
  Family family = Family::unknown;
  std::vector<TensorShape> tensors;      ///< Its arguments, with those in lists.
  std::string variant;                   ///< What tells it from others of its shapes: "causal".
  double footprint = 0;                  ///< The distinct bytes of one call.
  bool is_group = false;                 ///< It is the sum of operators with different shapes.
  std::map<std::string, Usage> modules;  ///< By path, such as "DecoderLayer/MLP/Linear".
  std::map<std::string, Usage> scopes;   ///< By path of `record_function` names.
  std::map<std::string, Usage> kernels;  ///< Those that it launched on a GPU.
  std::optional<CodeInside> code;
  Dims aligned_sizes;  ///< Those that a GPU's tensor cores need to be multiples of 16 bytes.
  /// The share of a GPU's multiprocessors that the waves of its longest kernel keep busy.
  std::optional<double> wave_fill;
  /// The idle time after its calls and after the next ones, in which the host launches operators
  /// and frees their results. It may go with them.
  double gap_seconds = 0;
  std::vector<Chain> chains;  ///< Those in which it takes the longest.
  /// On the device that it ran on, where it is placed on another.
  std::optional<double> own_least_seconds;
};

/// "bf16 8944x1024, 1024x2816", or for three alike, "bf16 16x8x512x64 (3); causal".
std::string describe(const OperatorFacts& facts);

/// Copies between the host and a device, or one kind of collective. No roof of ours applies.
struct Transfer {
  std::string name;
  bool is_collective = false;
  Usage usage;
  std::optional<double> bytes;
};

/// A call in which the host waited for the device.
struct HostWait {
  Usage usage;
  double idle_seconds = 0;  ///< Of the device, straight after.
};

/// The recorded steps of a model. Its times, like those of the operators, are sums over them.
struct Steps {
  int count = 0;  ///< 0 if the trace marks none. All of it is then taken as one.
  double seconds = 0;
  double busy_seconds = 0;  ///< In which the device ran operators, copies or collectives.
  double launches = 0;      ///< Of a GPU's kernels and copies, or of a CPU's operators.
  int devices = 1;          ///< Over which the operators' work is summed.
  /// Of a GPU: from its first work to its last, and the part of that in which it did nothing.
  std::optional<double> active_span_seconds;
  std::optional<double> idle_seconds;
  std::map<std::string, double> idle_by_host_call;  ///< What the host did meanwhile.
  std::map<std::string, HostWait> host_waits;       ///< By the operator that waited.
  std::vector<Transfer> transfers;                  ///< Collectives first, and then the longest.
  std::vector<double> runs;                         ///< `seconds` in each run of `--repeat`.
  Timeline timeline;                                ///< Of one step on a GPU, and so no sum.

  [[nodiscard]] double each(double sum) const { return sum / (count > 0 ? count : 1); }
};

}  // namespace roofline
