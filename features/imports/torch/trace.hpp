// The events of a trace of torch.profiler, with only the fields that we know.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "features/imports/byte_stream.hpp"
#include "features/operators/arguments.hpp"
#include "roofline/model/launch.hpp"

namespace roofline::imports::torch {

inline constexpr int kNone = -1;

/// Gives each distinct text a number.
class Names {
 public:
  int number_of(std::string_view text);
  [[nodiscard]] const std::string& operator[](int number) const { return texts_[number]; }
  [[nodiscard]] std::size_t size() const { return texts_.size(); }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, int> numbers_;
};

enum class HostKind : std::uint8_t {
  op,
  annotation,  ///< Of `record_function`.
  module,
  runtime  ///< A call of the GPU's runtime or driver.
};

/// Times are in microseconds.
struct HostEvent {
  double start = 0;
  double duration = 0;
  /// An operator's "External id", or the "correlation" of a call of the runtime.
  std::int64_t id = 0;
  std::int32_t sequence = kNone;  ///< Ties a backward operator to its forward one.
  std::int32_t name = 0;
  std::int32_t signature = kNone;
  std::int32_t thread = 0;
  std::int32_t parent = kNone;  ///< The event around it, once they are nested.
  HostKind kind = HostKind::op;

  [[nodiscard]] double end() const { return start + duration; }
};

enum class DeviceWork : std::uint8_t { kernel, copy, fill };

struct DeviceEvent {
  double start = 0;
  double duration = 0;
  std::int64_t external_id = 0;
  std::int64_t correlation = 0;
  double bytes = kNone;
  float blocks_per_multiprocessor = 0;
  std::int32_t launch = kNone;  ///< Of a kernel, in the trace's.
  std::int32_t name = 0;
  std::uint8_t device = 0;
  DeviceWork kind = DeviceWork::kernel;

  [[nodiscard]] double end() const { return start + duration; }
};

/// An operator with one set of arguments.
struct Signature {
  operators::Call call;
  std::string collective;  ///< Its name, if it is one.
  std::optional<double> collective_bytes;
};

struct TraceGpu {
  std::string name;
  std::string architecture;
  std::optional<int> multiprocessors;
  bool is_amd = false;
};

struct Trace {
  Names names;
  std::deque<HostEvent> host;
  std::deque<DeviceEvent> device;
  std::deque<Signature> signatures;
  /// Distinct ones. Their static shared memory includes the dynamic.
  std::vector<LaunchFacts> launches;
  std::optional<std::map<int, TraceGpu>> gpus;  ///< Absent unless it has that list.
  std::optional<int> rank;
  std::string host_name;
  /// What roofline's recorder adds: how many steps are whole, and the threads of an operator.
  std::optional<int> whole_steps;
  std::optional<int> threads;
  /// Also from the recorder, if machine code was counted meanwhile: the start of the first step, in
  /// seconds of the monotonic clock.
  std::optional<double> began_at;
  /// Also from the recorder: for how long the process's threads had a CPU, and waited for one.
  double cpu_seconds = 0;
  double cpu_wait_seconds = 0;
  std::optional<std::string> partial;
};

/// What is cut short or damaged gives the events before, and `partial`.
/// `captures` are traces of the same process, whose host events are added if they came earlier.
Trace read_trace(ByteStream& stream, const std::vector<std::string>& captures = {});

}  // namespace roofline::imports::torch
