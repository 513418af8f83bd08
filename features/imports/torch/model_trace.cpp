// Adds a trace's calls up to rows.
#include "features/imports/torch/model_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "features/imports/import.hpp"
#include "features/imports/torch/device_calls.hpp"
#include "features/operators/chains.hpp"
#include "roofline/model/limits.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/text/display.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::imports::torch {
namespace {

/// Keeps those with the most time.
template <class List, class SecondsOf>
void keep_longest(List& list, std::size_t most, const SecondsOf& seconds_of) {
  std::ranges::stable_sort(list, std::greater{}, seconds_of);
  list.resize(std::min(list.size(), most));
}

void add_call(Usage& usage, double seconds) {
  usage = {usage.calls + 1, usage.seconds + seconds};
}

/// A copy has the work of one call.
Kernel blank_of(const Stray& stray) {
  Kernel kernel{.name = stray.name, .is_loop = false, .work = {.unknown_because = stray.reason}};
  if (const std::optional<Bytes>& bytes = stray.copied) {
    kernel.work = {.origin = Origin::declared,
                   .bytes = {{Level::l1, *bytes}},
                   .traffic_origin = Origin::declared,
                   .source = WorkSource::copy};
    kernel.op = {
        .family = Family::copy,
        .tensors = {{"uint8",
                     {static_cast<std::int64_t>(std::clamp(bytes->written, 0.0, 0x1p62))}}},
        .footprint = bytes->total()};
  }
  return kernel;
}

class Rows {
 public:
  Rows(const CallTree& tree, const DeviceCalls& device) : tree_(&tree), device_(&device) {
    for (const TimedCall& call : device.calls) {
      const int number = row_of(call);
      Sums& row = rows_[number];
      const double seconds = call.duration * kMicrosecond;
      add_call(row.usage, seconds);
      row.squares += seconds * seconds;
      if (const int event = call.captured != kNone ? call.captured : call.event; event != kNone) {
        add_call(row.modules[tree.node(event).module], seconds);
        add_call(row.scopes[tree.node(event).scope], seconds);
      }
      if (call.found != kNone) {
        row.found.add(device.found->launches[call.found]);
      }
      if (const float blocks = call.blocks_per_multiprocessor; blocks > 0 && row.kernel.op) {
        row.kernel.op->wave_fill = blocks / std::ceil(blocks);
      }
      const Evaluated* own = call.is_stray ? nullptr : &tree.evaluated(call.subject);
      links_.push_back({own != nullptr ? &own->call : nullptr, row.work, seconds, number,
                        own != nullptr ? own->family : Family::unknown});
    }
    add_gaps();
    for (const auto& [work, call] : device.kernels) {
      add_call(rows_[links_[call].row].kernels[work->name], work->duration * kMicrosecond);
    }
  }

  std::vector<PlacedKernel> finish(bool is_gpu) {
    for (auto& [row, chain] : operators::find_chains(links_)) {
      rows_[row].kernel.op->chains.push_back(std::move(chain));
    }
    return mapped(rows_, [&](Sums& row) { return PlacedKernel{kernel_of(row, is_gpu)}; });
  }

  /// Empty unless the trace says when it began.
  [[nodiscard]] std::vector<operators::CallSpan> spans() const {
    std::vector<operators::CallSpan> spans;
    const std::optional<double> began_at = tree_->trace().began_at;
    for (std::size_t i = 0; began_at && !tree_->steps().empty() && i < links_.size(); ++i) {
      const HostEvent& event = tree_->event(device_->calls[i].event);
      const double start =
          *began_at + ((event.start - tree_->steps().front().start) * kMicrosecond);
      spans.push_back(
          {start, start + (event.duration * kMicrosecond), links_[i].seconds, links_[i].row});
    }
    return spans;
  }

 private:
  struct Sums {
    Kernel kernel;
    const operators::OperatorWork* work = nullptr;  ///< Of one call, if it is known.
    WorkSum found;                                  ///< It takes the place of that.
    bool is_tf32 = false;
    Usage usage;
    double squares = 0;  ///< Of the calls' seconds.
    std::map<int, Usage> modules, scopes, kernels;
  };

  void add_gaps() {
    const std::deque<TimedCall>& calls = device_->calls;
    const auto step_of = [&](const TimedCall& call) {
      const double start = call.event != kNone ? tree_->event(call.event).start : 0;
      return std::ranges::upper_bound(tree_->steps(), start, {}, &Span::start);
    };
    const auto gap_after = [&](std::size_t i) {
      return i + 1 < calls.size()
                 ? std::max(0.0, calls[i + 1].start - calls[i].start - calls[i].duration)
                 : 0;
    };
    for (std::size_t i = 0; i < calls.size(); ++i) {
      operators::Link& link = links_[i];
      link.begins_step = i > 0 && step_of(calls[i]) != step_of(calls[i - 1]);
      // To free a result takes no longer than to write it.
      link.gap_seconds = std::min((gap_after(i) + gap_after(i + 1)) * kMicrosecond,
                                  link.seconds + kSlowestLaunchSeconds);
      if (std::optional<OperatorFacts>& op = rows_[link.row].kernel.op) {
        op->gap_seconds += link.gap_seconds;
      }
    }
  }

  int row_of(const TimedCall& call) {
    const int found_row = call.found != kNone ? device_->found->launches[call.found].row : kNone;
    const auto [found, is_new] =
        by_subject_.try_emplace({call.subject, call.is_stray, call.ran_as_tf32, found_row});
    if (is_new) {
      Sums row = blank_row(call);
      // Calls that differ only in a stride or a scalar share a row, unless their work differs.
      const operators::OperatorWork work =
          row.work != nullptr ? *row.work : operators::OperatorWork{};
      const auto [same, is_first] =
          by_work_.try_emplace({row.kernel.name,
                                row.kernel.op ? row.kernel.op->tensors : std::vector<TensorShape>(),
                                work.variant + row.kernel.work.unknown_because,
                                {work.product_ops, work.read, work.written, row.is_tf32 ? 1.0 : 0,
                                 static_cast<double>(found_row)}},
                               rows_.size());
      if (is_first) {
        rows_.push_back(std::move(row));
        limits::kKernels.check(rows_.size());
      }
      found->second = same->second;
    }
    return found->second;
  }

  [[nodiscard]] Sums blank_row(const TimedCall& call) const {
    Sums row{.kernel = {.is_loop = false}};
    Kernel& kernel = row.kernel;
    const Kernel* found = call.found != kNone
                              ? &device_->found->rows[device_->found->launches[call.found].row]
                              : nullptr;
    if (call.is_stray) {
      kernel = found != nullptr ? *found : blank_of(device_->strays[call.subject]);
      return row;
    }
    kernel.launch = found != nullptr ? found->launch : std::nullopt;
    const auto& [arguments, family, evaluation] = tree_->evaluated(call.subject);
    const operators::OperatorWork& work = evaluation.work;
    kernel.name = arguments.name;
    kernel.work.unknown_because = evaluation.unknown_because;
    kernel.op = {.family = family,
                 .variant = work.variant,
                 .footprint = work.read + work.written - work.updated,
                 .aligned_sizes = work.aligned_sizes};
    for (const operators::Argument& argument :
         std::span(arguments.arguments)
             .first(arguments.arguments.size() - (work.has_out ? 1 : 0))) {
      for (const operators::Tensor& tensor : argument.tensors) {
        kernel.op->tensors.push_back(
            {std::string(tensor.type != nullptr ? tensor.type->name : ""), tensor.dims});
      }
    }
    row.work = evaluation.unknown_because.empty() ? &work : nullptr;
    row.is_tf32 = call.ran_as_tf32 && work.product_ops > 0 && work.type->name == "fp32";
    return row;
  }

  Kernel kernel_of(Sums& row, bool is_gpu) const {
    constexpr std::size_t kMostKernels = 4;
    constexpr std::size_t kMostChains = 8;
    constexpr std::size_t kLongestKernelName = 200;
    Kernel kernel = std::move(row.kernel);
    const auto [calls, seconds] = row.usage;
    kernel.calls = calls;
    const double variance =
        calls > 1 ? std::max(0.0, row.squares - (seconds * seconds / calls)) / (calls - 1) : 0;
    // The calls of one run on a CPU share its luck, so they count as one sample.
    kernel.time = {.seconds = seconds,
                   .seconds_error = std::sqrt(variance * calls),
                   .thread_seconds = seconds,
                   .samples = is_gpu ? static_cast<std::int64_t>(calls) : 1,
                   .is_clocked = true};
    if (!row.found.is_empty()) {
      kernel.work = row.found.total(device_->found->works);
    } else if (row.work != nullptr) {
      kernel.work = operators::workload_of(*row.work, row.is_tf32, calls);
      kernel.work.source = is_gpu ? std::optional(WorkSource::pytorch) : std::nullopt;
    } else if (kernel.work.source == WorkSource::copy) {
      Bytes& bytes = kernel.work.bytes[Level::l1];
      bytes = {bytes.read * calls, bytes.written * calls};
    }
    if (!kernel.op) {
      return kernel;
    }
    for (const auto& [to, from] : {std::pair(&kernel.op->modules, &row.modules),
                                   std::pair(&kernel.op->scopes, &row.scopes)}) {
      from->erase(kNone);
      for (const auto& [path, usage] : *from) {
        (*to)[tree_->path(path)] = usage;
      }
    }
    std::vector<std::pair<int, Usage>> launched(row.kernels.begin(), row.kernels.end());
    keep_longest(launched, kMostKernels, [](const auto& own) { return own.second.seconds; });
    for (const auto& [name, usage] : launched) {
      kernel.op->kernels.emplace(keep_start(tree_->trace().names[name], kLongestKernelName), usage);
    }
    keep_longest(kernel.op->chains, kMostChains,
                 [](const Chain& own) { return own.usage.seconds; });
    return kernel;
  }

  const CallTree* tree_;
  const DeviceCalls* device_;
  std::deque<Sums> rows_;
  std::map<std::tuple<int, bool, bool, int>, int> by_subject_;
  std::map<std::tuple<std::string, std::vector<TensorShape>, std::string, std::array<double, 5>>,
           int>
      by_work_;
  std::vector<operators::Link> links_;
};

Result& add_device(const CallTree& tree, DeviceCalls calls, bool is_gpu, ModelTrace& model) {
  Rows rows(tree, calls);
  if (!is_gpu) {
    model.spans = rows.spans();
  }
  Result& result = model.devices.emplace_back(
      Result{.kernels = rows.finish(is_gpu), .steps = std::move(calls.steps)});
  std::ranges::stable_sort(result.steps->transfers, std::greater{}, [](const Transfer& own) {
    return std::pair(own.is_collective, own.usage.seconds);
  });
  return result;
}

Machine gpu_of(const Trace& trace, int number) {
  // ROCm's events number the CPUs too, so where all GPUs are alike, any of them will do.
  std::map<int, TraceGpu> gpus = trace.gpus.value_or(std::map<int, TraceGpu>());
  const bool are_alike = !gpus.empty() && std::ranges::all_of(gpus, [&](const auto& own) {
    return own.second.name == gpus.begin()->second.name;
  });
  const TraceGpu gpu = are_alike ? gpus.begin()->second : gpus[number];
  Machine machine = gpu_named(gpu.name);
  machine.target = gpu.is_amd ? "hip" : machine.target;
  machine.device.index = number;
  machine.device.architecture = gpu.architecture;
  machine.device.multiprocessors = gpu.multiprocessors;
  return machine;
}

/// Without a GPU's events, the host's times of its operators are only those of their launches.
bool lacks_gpu_work(const Trace& trace) {
  return (trace.partial && (!trace.gpus || !trace.gpus->empty())) ||
         std::ranges::any_of(trace.host, [&](const HostEvent& own) {
           return own.kind == HostKind::runtime &&
                  trace.names[own.name].find("Launch") != std::string::npos;
         });
}

void drop_times(Result& result) {
  std::erase_if(result.kernels, [](const PlacedKernel& own) { return !own.kernel.op; });
  for (auto& [kernel, placement] : result.kernels) {
    kernel.time = {};
    kernel.op->chains.clear();
  }
  result.steps = {.count = result.steps->count};
  result.program.was_timed = false;
}

}  // namespace

bool is_trace(std::string_view start) {
  start = trimmed(start.substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  return start.find_first_of("{[") == 0 &&
         std::ranges::any_of(std::array{"\"traceEvents\"", "\"deviceProperties\"", "\"cpu_op\""},
                             [&](const char* key) { return start.find(key) != std::string::npos; });
}

ModelTrace read_model_trace(ByteStream& stream, const operators::OperatorTable& table,
                            const Recorded& recorded) {
  Trace trace = read_trace(stream, recorded.captures);
  const CallTree tree(trace, table);
  ModelTrace model{.rank = trace.rank,
                   .host_name = trace.host_name,
                   .threads = trace.threads,
                   .cpu_seconds = trace.cpu_seconds,
                   .cpu_wait_seconds = trace.cpu_wait_seconds,
                   .partial = trace.partial};
  for (auto& [number, calls] : calls_on_gpus(tree, recorded.launches)) {
    add_device(tree, std::move(calls), /*is_gpu=*/true, model).machine = gpu_of(trace, number);
  }
  std::ranges::stable_sort(model.devices, std::greater{},
                           [](const Result& own) { return own.steps->busy_seconds; });
  if (model.devices.empty()) {
    Result& host = add_device(tree, calls_on_cpu(tree), /*is_gpu=*/false, model);
    if (host.kernels.empty()) {
      throw Error(trace.partial ? *trace.partial + ", before any operator or kernel"
                                : "it holds no operators or kernels of torch.profiler");
    }
    if (lacks_gpu_work(trace)) {
      drop_times(host);
      host.machine = gpu_of(trace, 0);
      model.warnings.emplace_back("it has none of a GPU's kernels, so its operators have no times");
    } else if (trace.gpus && !trace.gpus->empty() && !trace.threads) {
      model.warnings.emplace_back(
          "it has none of a GPU's kernels, so its operators are taken to have run on the CPU; if "
          "they did not, record it with ProfilerActivity.CUDA too");
    }
  }
  if (std::ranges::none_of(trace.host,
                           [](const HostEvent& own) { return own.signature != kNone; })) {
    model.warnings.emplace_back(
        "it has no shapes, so no work is known; record it with torch.profiler.profile(activities="
        "[ProfilerActivity.CPU, ProfilerActivity.CUDA], record_shapes=True)");
  }
  // One file may serve many models, so only a name that looks wrong is worth a word.
  for (const std::string& name : table.custom_names()) {
    if (name.find("::") == std::string::npos &&
        std::ranges::count(trace.signatures, name,
                           [](const Signature& own) { return own.call.name; }) == 0) {
      model.warnings.push_back(fmt::format(
          "no operator has the name '{}' of a formula; names look like aten::mm", name));
    }
  }
  return model;
}

}  // namespace roofline::imports::torch
