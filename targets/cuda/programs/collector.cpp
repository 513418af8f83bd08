// Times the CUDA kernels of a program and finds their work, in further runs if that is asked for.
#include "targets/cuda/programs/collector.hpp"

#include <algorithm>
#include <deque>

#include "roofline/model/lists.hpp"
#include "roofline/text/parse.hpp"
#include "system/temporary_folder.hpp"
#include "targets/cuda/driver/gpu.hpp"
#include "targets/cuda/programs/card_counts.hpp"
#include "targets/cuda/toolkit/program_counters.hpp"
#include "targets/cuda/toolkit/search.hpp"

namespace roofline::cuda {
namespace {

namespace fs = std::filesystem;

class GpuCollector final : public Collector {
 public:
  explicit GpuCollector(RunSetup setup) : setup_(std::move(setup)) {
    // A GPU that is not there is refused before the program runs.
    if (context_.device != 0) {
      std::ignore = context_.target(setup_.backend).device();
    }
  }

  /// A program without CUDA never notices.
  void prepare(Command& command) override {
    command.device_libraries +=
        "libcuda. libcudart. libcupti. libnvidia- libroofline_activity_hook ";
    inject(command, folders_.emplace_back().path());
  }

  LaunchWorkFinder launches_of(int process) override {
    const std::vector<ProcessRecords>& all = records_of(folders_.back());
    const auto own = std::ranges::find(all, process, &ProcessRecords::process);
    if (own == all.end()) {
      return nullptr;
    }
    std::ranges::for_each(own->problems, context_.observer.warning);
    return [this, records = &*own](std::span<const TimedLaunch> timed) -> LaunchWork {
      return find_work(
          mapped(timed, [&](const TimedLaunch& one) { return ProcessLaunch{records, one}; }),
          counting());
    };
  }

  Presence finish() override {
    records_ = records_of(folders_.front());
    if (const std::string kept = variable(kKeptRecordsVariable); !kept.empty()) {
      std::error_code ignored;
      fs::copy(folders_.front().path(), kept,
               fs::copy_options::overwrite_existing | fs::copy_options::recursive, ignored);
    }
    for (const ProcessRecords& process : records_) {
      std::ranges::for_each(process.problems, context_.observer.warning);
    }
    const auto used_a_gpu = [](const ProcessRecords& own) {
      return !own.kernels.empty() || !own.copies.empty();
    };
    return std::ranges::any_of(records_, used_a_gpu) ? Presence::clear : Presence::none;
  }

  std::vector<Result> refine(Replayer& replayer, const Result& blank, bool is_main) override {
    std::set<std::string> problems;
    if (blank.program.runs > 1) {
      problems.insert("of the runs of --repeat, only the first one's CUDA kernels are timed");
    }
    if (std::ranges::any_of(records_, &ProcessRecords::lent_its_timing)) {
      problems.insert("another profiler took CUPTI over, so the later kernels are missing");
    }
    devices_ = rows_of(records_, request_.warm_up_calls, counting(), problems);
    std::ranges::for_each(problems, context_.observer.warning);
    if (devices_.empty()) {
      context_.observer.warning("no launch of a CUDA kernel was seen");
      devices_[context_.device];
    } else {
      run_again(replayer, request_.counts_gpu_work || (is_main && may_run_again(request_)));
    }
    if (context_.device != 0 && devices_.try_emplace(context_.device).second) {
      context_.observer.warning(fmt::format("no kernel ran on GPU {}", context_.device));
    }
    std::vector<Result> results;
    for (auto& [gpu, device] : devices_) {
      Result& result =
          *results.insert(gpu == context_.device ? results.begin() : results.end(), blank);
      result.machine.device.index = gpu;
      result.activity = std::move(device.activity);
      result.program.runs = 1;
      result.program.run_seconds.clear();
      result.program.traffic_remedy =
          request_.uses_counters ? "" : "--counters measures it, where Nsight Compute is allowed";
      if (setup_.share_of_caches) {
        result.program.device_id = find_gpu(Driver(), gpu).uuid;
      }
      result.kernels = mapped(
          device.rows, [](DeviceRows::Row& own) { return PlacedKernel{std::move(own.kernel)}; });
      result.regions =
          mapped(device.regions, [](Region& own) { return PlacedRegion{std::move(own)}; });
    }
    return results;
  }

 private:
  const std::vector<ProcessRecords>& records_of(const TemporaryFolder& folder) {
    const auto [own, is_new] = by_folder_.try_emplace(folder.path());
    return is_new ? own->second = read_records(folder.path()) : own->second;
  }

  /// Each variable takes one library, so the user's stays in place.
  void inject(Command& command, const fs::path& folder) const {
    if (std::getenv(kInjectionVariable) != nullptr) {
      return;
    }
    const fs::path hook = context_.installation.parts / kActivityHook;
    command.environment[kInjectionVariable] = hook;
    if (std::getenv(kNvtxVariable) == nullptr) {
      command.environment[kNvtxVariable] = hook;
    }
    command.environment[kGpuFolderVariable] = folder;
    if (const auto cupti = find_cupti(context_.installation)) {
      command.environment[kCuptiVariable] = *cupti;
    }
    load_recorder(command, context_.installation);
  }

  /// A GPU that cannot be asked has no caches and no multiprocessors.
  [[nodiscard]] CountingSetup counting() const {
    const auto device = [this](int gpu) {
      try {
        return context_.target(setup_.backend, gpu).device();
      } catch (const Error&) {
        return Device{.kind = DeviceKind::gpu};
      }
    };
    return {device, Seconds(request_.count_limit_seconds),
            [this] { return was_interrupted(context_.interrupts); }};
  }

  template <class Visit>
  void for_each_row(const Visit& visit) {
    for (auto& [gpu, device] : devices_) {
      std::ranges::for_each(device.rows, visit);
    }
  }

  /// A source that fails costs a warning, and never the times.
  void run_again(Replayer& replayer, bool counts_on_card) {
    const auto attempt = [&](const std::string& what, const auto& action) {
      try {
        action();
      } catch (const Error& error) {
        context_.observer.warning(fmt::format("{}: {}", what, error.what()));
      }
    };
    if (counts_on_card) {
      const TemporaryFolder copies;
      CardCounts counts;
      for_each_row([&](const DeviceRows::Row& row) {
        attempt(row.kernel.name + " is not counted on the card",
                [&] { counts.prepare(row, copies.path()); });
      });
      if (!counts.is_empty()) {
        attempt("no kernel is counted on the card",
                [&] { count_on_card(replayer, counts, copies.path()); });
      }
    }
    if (request_.uses_counters) {
      attempt("the counters are not read", [&] { read_counters(replayer); });
    }
  }

  void count_on_card(Replayer& replayer, CardCounts& counts, const fs::path& copies) {
    // It waits after each launch, and so hangs on a kernel that waits for the host.
    constexpr double kMostSlowdown = 100;
    Command command = replayer.silent(kMostSlowdown);
    context_.observer.note(
        "running the program again to count its kernels' work; its output is discarded");
    const TemporaryFolder folder;
    inject(command, folder.path());
    command.environment[kCountedFolderVariable] = copies;
    replayer.run(command);
    counts.read(read_records(folder.path()));
    for_each_row([&](DeviceRows::Row& row) { counts.add_to(row); });
  }

  /// Nsight's figures are by symbol and shape, whichever GPU ran them.
  void read_counters(Replayer& replayer) {
    const Command command = replayer.silent();
    context_.observer.note("running it once more, under Nsight Compute");
    const ProgramCounters counters = profile_program(command, context_);
    for_each_row([&](DeviceRows::Row& row) {
      const auto ran_it = [&](const auto& own) {
        return std::ranges::count(own.second.rows, row.symbol, &DeviceRows::Row::symbol) > 0;
      };
      if (row.symbol.empty()) {
        return;
      }
      if (std::ranges::count_if(devices_, ran_it) == 1) {
        counters.add_to(row.kernel, row.symbol);
      } else {
        row.kernel.work.traffic_note = "it ran on several GPUs, whose counters are not told apart";
      }
    });
  }

  RunSetup setup_;
  const RunRequest& request_ = setup_.request;
  const Context& context_ = setup_.context;
  std::deque<TemporaryFolder> folders_;  ///< One for each run.
  std::map<fs::path, std::vector<ProcessRecords>> by_folder_;
  std::span<const ProcessRecords> records_;  ///< Of the first run.
  std::map<int, DeviceRows> devices_;
};

}  // namespace

std::unique_ptr<Collector> make_collector(const RunSetup& setup) {
  return std::make_unique<GpuCollector>(setup);
}

}  // namespace roofline::cuda
