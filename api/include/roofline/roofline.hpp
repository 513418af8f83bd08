// Measured peaks, least times and the analysis of kernels, for auto-tuners. C++17 or later.
//
// It wraps roofline.h, which explains the fields, so it works with any compiler's standard library.
#pragma once

#include <roofline/roofline.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace roofline {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(RooflineStatus status, const char* message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] RooflineStatus status() const { return status_; }

 private:
  RooflineStatus status_;
};

template <RooflineStatus Status>
struct ErrorOf : Error {
  explicit ErrorOf(const char* message) : Error(Status, message) {}
};

using InvalidArgument = ErrorOf<ROOFLINE_INVALID_ARGUMENT>;
using NoDevice = ErrorOf<ROOFLINE_NO_DEVICE>;
using Unsupported = ErrorOf<ROOFLINE_UNSUPPORTED>;
using NotMeasured = ErrorOf<ROOFLINE_NOT_MEASURED>;
using KernelFailed = ErrorOf<ROOFLINE_KERNEL_FAILED>;
using Cancelled = ErrorOf<ROOFLINE_CANCELLED>;

using Device = RooflineDevice;
using Event = RooflineEvent;
using Roof = RooflineRoof;
using Array = RooflineArray;

/// What it throws cancels the call, and is thrown from there.
using Hook = std::function<RooflineReply(const Event&)>;

/// A dtype, level, unit or pattern. It borrows its text.
struct Name {
  Name(const char* text = nullptr) : text(text) {}
  Name(const std::string& text) : text(text.c_str()) {}
  const char* text;
};

struct Query {
  int threads = 0;
  Name unit = {};
  Name accumulator = {};
  Name pattern = {};
  RooflineMiss miss = ROOFLINE_MISS_MEASURE;
};

struct Amount : RooflineAmount {
  template <class Number>
  Amount(Name name, Number amount) : RooflineAmount{name.text, static_cast<double>(amount)} {}
};

/// A parameter that borrows a list: `{{"fp32", 2 * n}}`, or a vector.
class Amounts {
 public:
  Amounts() = default;
  explicit Amounts(const RooflineAmount* first, std::size_t size) : first_(first), size_(size) {}
  Amounts(std::initializer_list<Amount> list) : Amounts(list.begin(), list.size()) {}
  Amounts(const std::vector<Amount>& list) : Amounts(list.data(), list.size()) {}

  [[nodiscard]] const RooflineAmount* begin() const { return first_; }
  [[nodiscard]] const RooflineAmount* end() const { return first_ + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  static_assert(sizeof(Amount) == sizeof(RooflineAmount));

  const RooflineAmount* first_ = nullptr;
  std::size_t size_ = 0;
};

namespace detail {

inline std::optional<double> known(double value) {
  // By its bits, since -ffast-math takes `std::isnan` away.
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits << 1U > 0xFFE0000000000000 ? std::nullopt : std::optional(value);
}

inline std::string_view known(const char* text) {
  return text != nullptr ? text : "";
}

inline const char* unless_empty(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

inline thread_local std::exception_ptr thrown_by_hook;

[[noreturn]] inline void fail(RooflineStatus status) {
  if (const std::exception_ptr thrown = std::exchange(thrown_by_hook, nullptr)) {
    std::rethrow_exception(thrown);
  }
  const char* message = roofline_last_error();
  switch (status) {
    case ROOFLINE_INVALID_ARGUMENT:
      throw InvalidArgument(message);
    case ROOFLINE_NO_DEVICE:
      throw NoDevice(message);
    case ROOFLINE_UNSUPPORTED:
      throw Unsupported(message);
    case ROOFLINE_NOT_MEASURED:
      throw NotMeasured(message);
    case ROOFLINE_KERNEL_FAILED:
      throw KernelFailed(message);
    case ROOFLINE_CANCELLED:
      throw Cancelled(message);
    default:
      throw Error(status, message);
  }
}

inline void check(RooflineStatus status) {
  if (status != ROOFLINE_OK) {
    fail(status);
  }
}

inline RooflineReply call_hook(const Event* event, void* hook) {
  try {
    return (*static_cast<const Hook*>(hook))(*event);
  } catch (...) {
    thrown_by_hook = std::current_exception();
    if (!thrown_by_hook) {
      throw;  // The thread is being cancelled.
    }
    return ROOFLINE_CANCEL;
  }
}

}  // namespace detail

/// Text that is unknown is empty.
struct Placement {
  explicit Placement(const RooflinePlacement& from)
      : seconds(detail::known(from.seconds)),
        min_seconds(detail::known(from.min_seconds)),
        efficiency(detail::known(from.efficiency)),
        bound(detail::known(from.bound)),
        at_least(from.at_least),
        explained(from.explained),
        ops_per_second(detail::known(from.ops_per_second)),
        intensity(detail::known(from.intensity)),
        intensity_level(detail::known(from.intensity_level)) {}

  std::optional<double> seconds;
  std::optional<double> min_seconds;
  std::optional<double> efficiency;
  std::string_view bound;
  bool at_least;
  bool explained;
  std::optional<double> ops_per_second;
  std::optional<double> intensity;
  std::string_view intensity_level;
};

struct Kernel {
  std::string spec = {};
  std::string spec_file = {};
  std::string code = {};
  std::vector<std::string> defines = {};
  std::vector<Array> arrays = {};
  bool dynamic = false;
  bool count_only = false;
  Name traffic = {};
  int threads = 0;
  int warmup_calls = 0;
  double time_limit = 0;
  bool cached_only = false;
};

/// It borrows from its analysis.
struct Call {
  explicit Call(const RooflineCall& from)
      : name(from.name),
        ops(from.work.ops, from.work.ops_count),
        bytes(from.work.bytes, from.work.bytes_count),
        footprint(detail::known(from.footprint)),
        placement(from.placement) {}

  std::string_view name;
  Amounts ops;
  Amounts bytes;
  std::optional<double> footprint;
  Placement placement;
};

class Analysis {
 public:
  explicit Analysis(const RooflineAnalysis* owned) : analysis_(owned, roofline_release) {}

  [[nodiscard]] std::size_t size() const { return analysis_->calls_count; }
  [[nodiscard]] Call at(std::size_t index) const {
    return index < size() ? Call(analysis_->calls[index])
                          : throw std::out_of_range("the analysis has no such call");
  }
  [[nodiscard]] std::string_view partial() const { return detail::known(analysis_->partial); }
  [[nodiscard]] std::string_view json() const { return analysis_->json; }

 private:
  std::shared_ptr<const RooflineAnalysis> analysis_;
};

struct Options {
  std::string target = {};
  int device = 0;
  std::string machine = {};
  std::string cache_dir = {};
  std::string preset = {};
  bool never_measure = false;
  bool refresh = false;
  bool skip_validation = false;
  Hook hook = {};
};

/// Copies share their roofs and their program cache.
class Machine {
 public:
  /// The host with the defaults, which the whole process shares.
  Machine() = default;

  explicit Machine(const Options& options) {
    const auto hook = std::make_shared<Hook>(options.hook);
    const RooflineOptions plain{detail::unless_empty(options.target),
                                options.device,
                                detail::unless_empty(options.machine),
                                detail::unless_empty(options.cache_dir),
                                detail::unless_empty(options.preset),
                                options.never_measure,
                                options.refresh,
                                options.skip_validation,
                                *hook ? detail::call_hook : nullptr,
                                hook.get(),
                                {}};
    RooflineMachine* opened = nullptr;
    detail::check(roofline_open(&plain, &opened));
    machine_.reset(opened, [hook](RooflineMachine* machine) { roofline_close(machine); });
  }

  [[nodiscard]] const Device& device() const {
    const Device* device = nullptr;
    detail::check(roofline_device(machine_.get(), &device));
    return *device;
  }

  [[nodiscard]] double peak(Name dtype, const Query& query = {}) const {
    return compute_roof(dtype, query).per_second;
  }
  [[nodiscard]] double bandwidth(Name level, const Query& query = {}) const {
    return memory_roof(level, query).per_second;
  }
  [[nodiscard]] double ridge_point(Name dtype, Name level = "dram", const Query& query = {}) const {
    return ask<double>(roofline_ridge_point, query, dtype.text, level.text);
  }
  [[nodiscard]] double min_time(Amounts ops, Amounts bytes, const Query& query = {}) const {
    const RooflineWork work{ops.begin(), ops.size(), bytes.begin(), bytes.size()};
    return ask<double>(roofline_min_time, query, &work);
  }
  [[nodiscard]] Placement place(Amounts ops, Amounts bytes, double seconds,
                                const Query& query = {}) const {
    const RooflineWork work{ops.begin(), ops.size(), bytes.begin(), bytes.size()};
    return Placement(ask<RooflinePlacement>(roofline_place, query, &work, seconds));
  }
  [[nodiscard]] const Roof& compute_roof(Name dtype, const Query& query = {}) const {
    return *ask<const Roof*>(roofline_compute_roof, query, dtype.text);
  }
  [[nodiscard]] const Roof& memory_roof(Name level, const Query& query = {}) const {
    return *ask<const Roof*>(roofline_memory_roof, query, level.text);
  }

  [[nodiscard]] Analysis analyze(const Kernel& kernel) const {
    std::vector<const char*> defines;
    defines.reserve(kernel.defines.size());
    for (const std::string& define : kernel.defines) {
      defines.push_back(define.c_str());
    }
    const RooflineKernel plain{detail::unless_empty(kernel.spec),
                               detail::unless_empty(kernel.spec_file),
                               detail::unless_empty(kernel.code),
                               kernel.code.size(),
                               defines.data(),
                               defines.size(),
                               kernel.arrays.data(),
                               kernel.arrays.size(),
                               kernel.dynamic,
                               kernel.count_only,
                               kernel.traffic.text,
                               kernel.threads,
                               kernel.warmup_calls,
                               kernel.time_limit,
                               kernel.cached_only,
                               {}};
    const RooflineAnalysis* analysis = nullptr;
    detail::check(roofline_analyze(machine_.get(), &plain, &analysis));
    return Analysis(analysis);
  }

 private:
  template <class Answer, class Function, class... Arguments>
  Answer ask(Function function, const Query& query, Arguments... arguments) const {
    const RooflineQuery plain{query.threads,      query.unit.text, query.accumulator.text,
                              query.pattern.text, query.miss,      {}};
    Answer answer;
    detail::check(function(machine_.get(), arguments..., &plain, &answer));
    return answer;
  }

  std::shared_ptr<RooflineMachine> machine_;
};

// The same of the host.

[[nodiscard]] inline double peak(Name dtype, const Query& query = {}) {
  return Machine().peak(dtype, query);
}
[[nodiscard]] inline double bandwidth(Name level, const Query& query = {}) {
  return Machine().bandwidth(level, query);
}
[[nodiscard]] inline double ridge_point(Name dtype, Name level = "dram", const Query& query = {}) {
  return Machine().ridge_point(dtype, level, query);
}
[[nodiscard]] inline double min_time(Amounts ops, Amounts bytes, const Query& query = {}) {
  return Machine().min_time(ops, bytes, query);
}
[[nodiscard]] inline Placement place(Amounts ops, Amounts bytes, double seconds,
                                     const Query& query = {}) {
  return Machine().place(ops, bytes, seconds, query);
}
[[nodiscard]] inline Analysis analyze(const Kernel& kernel) {
  return Machine().analyze(kernel);
}

}  // namespace v1
}  // namespace roofline
