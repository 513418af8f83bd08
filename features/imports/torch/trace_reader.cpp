// Reads a trace as a stream. Keys that are not named here are skipped, since they may hold secrets.
#include <fmt/format.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "features/imports/torch/signature.hpp"
#include "roofline/model/limits.hpp"

namespace roofline::imports::torch {
namespace {

/// A ByteStream as RapidJSON reads one.
class JsonInput {
 public:
  using Ch = char;

  explicit JsonInput(ByteStream& stream) : stream_(&stream) {
    begin_piece();
    next_ += stream.piece().starts_with("\xEF\xBB\xBF") ? 3 : 0;
  }

  // NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
  [[nodiscard]] char Peek() const { return *next_; }
  char Take() {
    const char letter = *next_;
    if (next_ == end_) {
      return letter;
    }
    if (++next_ == end_) {
      before_ += stream_->piece().size();
      stream_->advance();
      begin_piece();
    }
    return letter;
  }
  [[nodiscard]] std::size_t Tell() const { return before_ + (next_ - stream_->piece().data()); }
  char* PutBegin() { return nullptr; }
  void Put(char /*letter*/) {}
  std::size_t PutEnd(char* /*begin*/) { return 0; }
  // NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

  [[nodiscard]] bool is_near_end() const {
    return end_ - next_ < 8 && stream_->piece().size() < limits::kMiB;
  }

 private:
  void begin_piece() {
    next_ = stream_->piece().data();
    end_ = next_ + stream_->piece().size();
  }

  ByteStream* stream_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::size_t before_ = 0;
};

constexpr auto kFieldKeys = std::to_array<std::pair<std::string_view, Field>>({
    {"ph", Field::phase},
    {"cat", Field::category},
    {"name", Field::name},
    {"pid", Field::process},
    {"tid", Field::thread},
    {"ts", Field::start},
    {"dur", Field::duration},
    // The rest are in "args".
    {"External id", Field::external_id},
    {"correlation", Field::correlation},
    {"Input Dims", Field::dims},
    {"Input Strides", Field::strides},
    {"Input type", Field::types},
    {"Concrete Inputs", Field::values},
    {"Sequence number", Field::sequence},
    {"device", Field::device},
    {"bytes", Field::bytes},
    {"blocks per SM", Field::blocks_per_multiprocessor},
    {"grid", Field::grid},
    {"block", Field::block},
    {"registers per thread", Field::registers},
    {"shared memory", Field::shared_bytes},
    {"Collective name", Field::collective},
    {"dtype", Field::collective_type},
    {"In msg nelems", Field::elements_in},
    {"Out msg nelems", Field::elements_out},
    {"kernel_flop", Field::stated_ops},
    {"external id", Field::external_id},
});
constexpr std::size_t kOuterKeys = 7;

/// Gathers the fields of each event, and files it.
class TraceHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TraceHandler> {
 public:
  explicit TraceHandler(Trace& trace) : trace_(&trace) {}

  /// Of what is read from now on, it keeps only the host events that come before all so far.
  void begin_capture() {
    if (!captures_end_) {
      captures_end_ =
          trace_->host.empty() ? 0 : std::ranges::min(trace_->host, {}, &HostEvent::start).start;
    }
    depth_ = 0;
    field_ = nullptr;
  }

  // NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)
  bool StartObject() { return open(/*is_list=*/false); }
  bool StartArray() { return open(/*is_list=*/true); }
  bool EndObject(rapidjson::SizeType /*members*/) { return close(/*is_list=*/false); }
  bool EndArray(rapidjson::SizeType /*members*/) { return close(/*is_list=*/true); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return value({text, size});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return value({text, size});
  }
  bool Default() { return value(""); }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view key(text, size);
    if (depth_ == 1) {
      section_ = captures_end_ ? "" : key;
      is_in_events_ = key == "traceEvents";
    } else if (!is_in_events_) {
      key_ = key;
    } else if (depth_ == 3 || (depth_ == 4 && is_in_args_)) {
      is_in_args_ = depth_ == 4 || key == "args";
      const std::span keys(kFieldKeys);
      const auto known = depth_ == 3 ? keys.first(kOuterKeys) : keys.subspan(kOuterKeys);
      const auto found = std::ranges::find(known, key, &std::pair<std::string_view, Field>::first);
      field_ = found != known.end() ? &fields_[found->second] : nullptr;
    }
    return true;
  }
  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

 private:
  bool open(bool is_list) {
    // The oldest traces are a bare list of events.
    if (depth_ == 0 && is_list) {
      is_in_events_ = true;
      ++depth_;
    }
    if (++depth_ == 2 && section_ == "deviceProperties") {
      trace_->gpus.emplace();
    } else if (is_in_events_ && depth_ == 3) {
      fields_.clear();
      field_ = nullptr;
    } else if (field_ != nullptr && is_list) {
      *field_ += kListStart;
    }
    return depth_ <= static_cast<int>(limits::kNesting.count());
  }

  bool close(bool is_list) {
    if (depth_-- == 3 && !is_list) {
      if (is_in_events_) {
        add_event();
      } else if (section_ == "deviceProperties") {
        add_gpu();
      }
      field_ = nullptr;
    } else if (field_ != nullptr && is_list) {
      *field_ += kListEnd;
    }
    return true;
  }

  bool value(std::string_view text) {
    if (field_ != nullptr) {
      field_->append(text).append(depth_ > 4 ? 1 : 0, kValueEnd);
    } else if (depth_ == 1 && section_ == "host_name") {
      trace_->host_name = text;
    } else if (depth_ == 2 && (section_ == "distributedInfo" || section_ == "roofline") &&
               key_ == "rank") {
      trace_->rank = number_in<int>(text);
    } else if (depth_ == 2 && section_ == "roofline") {
      take_recorders_fact(text);
    } else if (depth_ == 3 && !is_in_events_ && section_ == "deviceProperties") {
      properties_[key_] = text;
    }
    return true;
  }

  void take_recorders_fact(std::string_view text) {
    if (key_ == "steps" || key_ == "threads") {
      (key_ == "steps" ? trace_->whole_steps : trace_->threads) = number_in<int>(text);
    } else if (key_ == "began_at") {
      trace_->began_at = number_in<double>(text);
    } else if (key_ == "cpu_seconds" || key_ == "cpu_wait_seconds") {
      (key_ == "cpu_seconds" ? trace_->cpu_seconds : trace_->cpu_wait_seconds) =
          std::max(0.0, number_in<double>(text).value_or(0));
    }
  }

  void add_gpu() {
    std::map<std::string, std::string> own = std::exchange(properties_, {});
    if (!trace_->gpus) {
      return;
    }
    TraceGpu& gpu = (*trace_->gpus)[number_in<int>(own["id"]).value_or(0)];
    gpu.name = own["name"];
    gpu.multiprocessors = number_in<int>(own["numSms"]);
    gpu.is_amd = own["warpSize"] == "64" || own.contains("maxSharedMemoryPerMultiProcessor");
    if (!gpu.is_amd && own.contains("computeMajor")) {
      gpu.architecture = fmt::format("sm_{}{}", own["computeMajor"], own["computeMinor"]);
    }
  }

  void add_event() {
    // Thirty years in microseconds. No sum of such times overflows.
    constexpr double kLongest = 1e15;
    const std::optional<double> start = fields_.number<double>(Field::start);
    const double duration = fields_.number<double>(Field::duration).value_or(-1);
    if (fields_[Field::phase] != "X" || !start || !(std::abs(*start) < 1e4 * kLongest) ||
        !(duration >= 0 && duration < kLongest)) {
      return;
    }
    const std::string& category = fields_[Field::category];
    const auto is = [&](auto... names) { return ((category == names) || ...); };
    if (captures_end_ && (*start >= *captures_end_ || category.starts_with("gpu_") ||
                          is("kernel") || fields_[Field::name].starts_with("ProfilerStep#"))) {
      return;
    }
    if (is("cpu_op", "Operator")) {
      add_host_event(HostKind::op, *start, duration);
    } else if (is("python_function")) {
      if (fields_[Field::name].starts_with(kModulePrefix)) {
        add_host_event(HostKind::module, *start, duration);
      }
    } else if (is("cuda_runtime", "cuda_driver", "Runtime")) {
      add_host_event(HostKind::runtime, *start, duration);
    } else if (is("user_annotation")) {
      add_host_event(HostKind::annotation, *start, duration);
    } else if (is("kernel", "Kernel")) {
      add_device_event(DeviceWork::kernel, *start, duration);
    } else if (is("gpu_memcpy", "Memcpy")) {
      add_device_event(DeviceWork::copy, *start, duration);
    } else if (is("gpu_memset", "Memset")) {
      add_device_event(DeviceWork::fill, *start, duration);
    }
  }

  void add_host_event(HostKind kind, double start, double duration) {
    std::string_view name = fields_[Field::name];
    if (kind == HostKind::module) {
      // "nn.Module: Linear_12" is the thirteenth of its class.
      name = name.substr(0, name.rfind('_')).substr(kModulePrefix.size());
    }
    const Field id = kind == HostKind::runtime ? Field::correlation : Field::external_id;
    HostEvent event{
        .start = start,
        .duration = duration,
        .id = fields_.number<std::int64_t>(id).value_or(0),
        .sequence = fields_.number<std::int32_t>(Field::sequence).value_or(kNone),
        .name = trace_->names.number_of(name),
        .thread = threads_.number_of(fields_[Field::process] += '/' + fields_[Field::thread]),
        .kind = kind};
    if (!fields_[Field::dims].empty() || !fields_[Field::collective].empty()) {
      event.signature = signatures_.number_of(fields_.signature_key());
      if (std::cmp_equal(event.signature, trace_->signatures.size())) {
        trace_->signatures.push_back(signature_of(fields_));
      }
    }
    trace_->host.push_back(event);
  }

  Extent extent(Field field) {
    Extent own = {1, 1, 1};
    std::string_view rest = fields_[field];
    rest.remove_prefix(rest.starts_with(kListStart) ? 1 : 0);
    for (std::int64_t& length : own) {
      const std::string_view text = rest.substr(0, rest.find(kValueEnd));
      length = number_in<std::int32_t>(text).value_or(1);
      rest.remove_prefix(std::min(rest.size(), text.size() + 1));
    }
    return own;
  }

  int launch_number() {
    const LaunchFacts facts{{extent(Field::grid), extent(Field::block)},
                            fields_.number<std::int32_t>(Field::shared_bytes).value_or(0),
                            fields_.number<int>(Field::registers)};
    const auto [found, is_new] = launches_.try_emplace(facts, trace_->launches.size());
    if (is_new) {
      trace_->launches.push_back(facts);
    }
    return found->second;
  }

  void add_device_event(DeviceWork kind, double start, double duration) {
    trace_->device.push_back(
        {.start = start,
         .duration = duration,
         .external_id = fields_.number<std::int64_t>(Field::external_id).value_or(0),
         .correlation = fields_.number<std::int64_t>(Field::correlation).value_or(0),
         .bytes = static_cast<double>(fields_.number<std::int64_t>(Field::bytes).value_or(kNone)),
         .blocks_per_multiprocessor =
             fields_.number<float>(Field::blocks_per_multiprocessor).value_or(0),
         .launch = kind == DeviceWork::kernel ? launch_number() : kNone,
         .name = trace_->names.number_of(fields_[Field::name]),
         .device = fields_.number<std::uint8_t>(Field::device).value_or(0),
         .kind = kind});
  }

  static constexpr std::string_view kModulePrefix = "nn.Module: ";

  Trace* trace_;
  int depth_ = 0;
  std::string section_;  ///< The key at the top.
  std::string key_;      ///< The latest one outside the events.
  bool is_in_events_ = false;
  bool is_in_args_ = false;
  EventFields fields_;
  std::string* field_ = nullptr;  ///< The one that values go to.
  std::map<std::string, std::string> properties_;
  Names threads_;
  Names signatures_;
  std::map<LaunchFacts, int> launches_;
  std::optional<double> captures_end_;
};

}  // namespace

int Names::number_of(std::string_view text) {
  if (const auto found = numbers_.find(text); found != numbers_.end()) {
    return found->second;
  }
  const int number = static_cast<int>(texts_.size());
  numbers_.emplace(texts_.emplace_back(text), number);
  return number;
}

Trace read_trace(ByteStream& stream, const std::vector<std::string>& captures) {
  Trace trace;
  TraceHandler handler(trace);
  JsonInput input(stream);
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag |
                              rapidjson::kParseTrailingCommasFlag | rapidjson::kParseNanAndInfFlag;
  if (const rapidjson::ParseResult parsed = rapidjson::Reader().Parse<kFlags>(input, handler);
      !parsed) {
    trace.partial =
        input.is_near_end()
            ? fmt::format("the trace is cut short after {} bytes", input.Tell())
            : fmt::format("the trace is no valid JSON from byte {} on", parsed.Offset());
  }
  for (const std::string& path : captures) {
    ByteStream earlier(path);
    JsonInput own(earlier);
    handler.begin_capture();
    rapidjson::Reader().Parse<kFlags>(own, handler);
  }
  return trace;
}

}  // namespace roofline::imports::torch
