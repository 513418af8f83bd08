// Records the operators of a program that uses PyTorch.
#include "analysis/models/operator_collector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/models/model_result.hpp"
#include "roofline/files/files.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/placement/ranks.hpp"
#include "roofline/text/parse.hpp"
#include "system/temporary_folder.hpp"

namespace roofline::analysis {
namespace {

namespace fs = std::filesystem;

/// With the median of its runs in place of the last one's time.
void take_median(double& seconds, const std::vector<double>& runs,
                 std::optional<double>* spread = nullptr) {
  std::vector<double> sorted = runs;
  std::ranges::sort(sorted);
  seconds = sorted[(sorted.size() - 1) / 2];
  if (spread != nullptr && seconds > 0) {
    *spread = (sorted.back() - sorted.front()) / seconds;
  }
}

/// `runs` are the same device in each run, and `last` is one of them.
void add_repeats(Result& last, std::vector<Result> runs) {
  std::map<std::string, std::vector<double>> seconds_of_a_call;
  for (Result& run : runs) {
    scale_to_steps(run, last.steps->count);
    last.steps->runs.push_back(run.steps->seconds);
    for (const auto& [kernel, placement] : run.kernels) {
      seconds_of_a_call[key_of(kernel)].push_back(kernel.time.seconds / kernel.calls.value_or(1));
    }
  }
  take_median(last.steps->seconds, last.steps->runs);
  for (auto& [kernel, placement] : last.kernels) {
    if (const std::vector<double>& all = seconds_of_a_call[key_of(kernel)];
        all.size() == runs.size()) {
      for (const double seconds : all) {
        kernel.time.runs.push_back(seconds * kernel.calls.value_or(1));
      }
      take_median(kernel.time.seconds, kernel.time.runs, &kernel.time.spread);
    }
  }
}

/// The trace is named after its process, and is of later steps than the model's rows.
void add_code_inside(const fs::path& trace, const operators::OperatorTable& table,
                     const CodeTimeline& timeline, Result& model) {
  if (timeline.moments.empty()) {
    return;
  }
  imports::ByteStream stream(trace);
  const ModelTrace counted = imports::torch::read_model_trace(stream, table);
  const auto key = [](const Kernel& kernel) {
    return std::pair(key_of(kernel),
                     std::llround(total_ops(kernel.work) / kernel.calls.value_or(1)));
  };
  std::map<std::pair<std::string, long long>, CodeInside> found;
  for (auto& [row, code] :
       operators::code_inside(counted.spans, std::stoi(trace.stem()), timeline)) {
    found[key(counted.devices.front().kernels[row].kernel)] = std::move(code);
  }
  for (auto& [kernel, placement] : model.kernels) {
    if (const auto code = found.find(key(kernel)); kernel.op && code != found.end()) {
      kernel.op->code = code->second;
    }
  }
}

// features/operators/recorder/ has the other side: the variables, and the files in the folder.
class OperatorCollector final : public Collector {
 public:
  OperatorCollector(const RunRequest& request, const Context& context, OtherCollectors others)
      : request_(&request), context_(&context), others_(std::move(others)) {
    operator_table(request.formula_files);  // A fault in one must not cost the user a run.
  }

  /// A program that does not import PyTorch never notices.
  void prepare(Command& command) override {
    const fs::path folder = folder_.emplace().path();
    load_recorder(command, context_->installation);
    command.environment["ROOFLINE_TORCH_FOLDER"] = folder;
    command.environment["ROOFLINE_TORCH_WARMUP"] = std::to_string(request_->warm_up_calls);
    command.environment["ROOFLINE_TORCH_COUNTS"] = request_->patches ? "1" : "";
    command.stops_watching_at = folder / "recording";
  }

  void keep(const ProgramRun& /*run*/) override {
    std::map<std::string, std::vector<std::string>> by_suffix;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_->path())) {
      by_suffix[entry.path().extension()].push_back(entry.path());
    }
    for (const std::string& path : by_suffix[".warning"]) {
      context_->observer.warning(read_file(path));
    }
    std::vector<std::string> formulas = by_suffix[".formulas"];
    formulas.insert(formulas.end(), request_->formula_files.begin(), request_->formula_files.end());
    std::vector<ModelTrace> traces;
    std::ranges::sort(by_suffix[".trace"]);
    for (const std::string& path : by_suffix[".trace"]) {
      try {
        imports::ByteStream stream(path);
        const operators::OperatorTable table = operator_table(formulas);
        const std::string process = fs::path(path).stem();
        imports::torch::Recorded recorded{.launches = others_.launches_of(std::stoi(process))};
        std::ranges::copy_if(by_suffix[".capture"], std::back_inserter(recorded.captures),
                             [&](const fs::path& own) {
                               return own.filename().string().starts_with(process + "-");
                             });
        traces.push_back(imports::torch::read_model_trace(stream, table, recorded));
        if (const fs::path counted = fs::path(path).replace_extension(".counted");
            fs::exists(counted)) {
          add_code_inside(counted, table, others_.timeline(), traces.back().devices.front());
        }
      } catch (const Error& error) {
        context_->observer.warning(
            fmt::format("the trace of its operators is lost: {}", error.what()));
      }
    }
    if (!traces.empty()) {
      runs_.push_back(std::move(traces));
    }
  }

  Presence finish() override { return runs_.empty() ? Presence::none : Presence::clear; }

  std::vector<Result> refine(Replayer& /*replayer*/, const Result& blank,
                             bool /*is_main*/) override {
    warn_of_cpu_waits(runs_, *context_);
    std::vector<Result> devices;
    std::vector<Result> mains;
    for (std::vector<ModelTrace>& traces : runs_) {
      devices = devices_of_model(std::move(traces), blank, *context_);
      mains.push_back(devices.front());
    }
    if (mains.size() > 1) {
      add_repeats(devices.front(), std::move(mains));
    }
    return devices;
  }

 private:
  const RunRequest* request_;
  const Context* context_;
  OtherCollectors others_;
  std::optional<TemporaryFolder> folder_;
  std::vector<std::vector<ModelTrace>> runs_;
};

}  // namespace

std::unique_ptr<Collector> make_operator_collector(const RunRequest& request,
                                                   const Context& context, OtherCollectors others) {
  return std::make_unique<OperatorCollector>(request, context, std::move(others));
}

}  // namespace roofline::analysis
