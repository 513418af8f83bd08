// Compiles a spec's CUDA kernel to PTX, and counts it on a GPU or in the interpreter.
#include "targets/cuda/specs/runner.hpp"

#include <fmt/format.h>

#include <regex>

#include "backend/remote_machine.hpp"
#include "features/ptx/interpreter/gpu_traffic.hpp"
#include "features/ptx/interpreter/interpreter.hpp"
#include "features/ptx/parser.hpp"
#include "features/ptx/rewriter.hpp"
#include "host/toolchain/llvm_tools.hpp"
#include "roofline/files/files.hpp"
#include "roofline/model/error_kinds.hpp"
#include "targets/cuda/specs/launch.hpp"
#include "targets/cuda/toolkit/assembly.hpp"
#include "targets/cuda/toolkit/search.hpp"

namespace roofline::cuda {
namespace {

namespace fs = std::filesystem;

// It has all that most kernels use, and every later GPU runs its code.
constexpr const char* kUsualArchitecture = "sm_80";

class GpuKernel final : public SpecKernel {
 public:
  explicit GpuKernel(const SpecJob& job)
      : job_(&job), request_(&job.request), spec_(&job.request.spec) {
    find_gpu();
    module_ = spec_->source.extension() == ".ptx"
                  ? ptx::parse_module(read_file(spec_->source), spec_->source)
                  : ptx::parse_module(compile(), "the PTX of " + spec_->source.string());
    const std::vector<Signature> entries = ptx::entry_signatures(module_);
    signature = find_kernel(*spec_, entries);
    entry_ = module_.function_named(signature.symbol);
    find_variables();
    if (job.validate(signature)) {
      for (const Call& call : spec_->calls) {
        at_place(spec_->launch_place,
                 [&] { ptx::check_launch(*entry_, call.launch.value_or(Launch{})); });
      }
    }
    write_file(job.folder.path() / "kernel.ptx", module_.text);
    if (const std::optional<fs::path> ptxas = find_cuda_program("ptxas", job.context.installation);
        ptxas && !spec_->calls.front().registers && device().is_gpu() &&
        request_->traffic != Traffic::off) {
      assembly_.emplace(*ptxas, job.folder.path() / "kernel.ptx", signature.symbol, architecture());
    }
    if (job.result.program.was_timed) {
      write_file(job.folder.path() / "counted.ptx", counted_.emplace(module_).text());
      job.deliver({"kernel.ptx", "counted.ptx"});
    }
  }

  Kernel analyze(std::size_t call) override {
    if (!counted_) {
      const ptx::Interpretation seen = interpret(call);
      Kernel kernel{.work = seen.work, .launch = facts_of(call)};
      ptx::set_traffic(kernel.work, seen, *kernel.launch, device(), ptx::CacheState::cold);
      warn_of_unset_variables(call);
      return kernel;
    }
    warn_of_unset_variables(call);
    // It goes first, since it says more of a fault than a GPU does.
    std::optional<ptx::Interpretation> interpreted;
    std::string obstacle;
    try {
      if (request_->traffic != Traffic::off) {
        interpreted = interpret(call);
      }
    } catch (const Error& error) {
      obstacle = error.what();
    }
    LaunchKernel launch{job_->site_of(call), gpu_->index.value_or(0), signature.symbol, variables_};
    const LaunchKernel::Answer answer = ask(launch, obstacle);
    std::map<std::string, ptx::CountedModule::Counted> counts;
    counted_->add_up(answer.counters, counts);
    Kernel kernel{.work = counts[signature.symbol].work, .time = answer.time.timing()};
    kernel.dispatch_seconds = answer.dispatch_seconds;
    kernel.launch = facts_of(call);
    Workload& work = kernel.work;
    if (interpreted) {
      ptx::set_traffic(work, *interpreted, *kernel.launch, *gpu_,
                       spec_->cold_caches ? ptx::CacheState::cold : ptx::CacheState::repeated);
    } else if (!obstacle.empty()) {
      job_->context.observer.warning("the footprint is unknown, since the interpreter stopped: " +
                                     obstacle);
    }
    if (request_->uses_counters) {
      launch.purpose = LaunchKernel::Purpose::read_counters;
      const LaunchKernel::Answer seen = run_on_site(launch, job_->context);
      add_measured_traffic(work, {seen.metrics, seen.measured_launches}, 1);
    }
    return kernel;
  }

 private:
  void find_gpu() {
    Result& result = job_->result;
    std::string absence;
    try {
      gpu_ = job_->context.target(spec_->target).device();
    } catch (const UsageError&) {
      throw;
    } catch (const Stopped&) {
      throw;
    } catch (const Error& error) {
      absence = error.what();
    }
    const bool is_other =
        request_->machine && (!gpu_ || !is_same_device(request_->machine->device, *gpu_));
    result.program.was_timed =
        gpu_ && !is_other && !request_->is_static && !spec_->calls.front().has_unknown_data();
    result.program.device = gpu_ && !is_other ? gpu_->name : "";
    result.roofs = request_->machine && !is_other ? Roofs::saved : result.roofs;
    if (request_->uses_counters && !result.program.was_timed) {
      throw UsageError("--counters needs the kernel to run on a GPU" +
                       (absence.empty() ? "" : ", and " + absence));
    }
    if (!gpu_ && !request_->machine) {
      job_->context.observer.note({absence + "; the kernel is counted", Remedy::name_a_machine});
    }
  }

  void find_variables() {
    for (const Call& call : spec_->calls) {
      for (const Argument& argument : call.arguments) {
        if (argument.role == Argument::Role::variable) {
          variables_[argument.name] =
              at_place(argument.place, [&] { return ptx::variable_for(module_, argument).name; });
        }
      }
    }
  }

  [[nodiscard]] Device device() const {
    return request_->machine ? request_->machine->device : gpu_.value_or(Device{});
  }

  [[nodiscard]] std::string architecture() const {
    const std::string own = device().architecture;
    // From sm_90 on, only the suffix gives a kernel all of its chip, such as `wgmma` or `tcgen05`.
    static const std::regex has_own_features(R"(sm_(90|\d{3,}))");
    return own.empty() ? kUsualArchitecture
                       : own + (std::regex_match(own, has_own_features) ? "a" : "");
  }

  /// The lowest that clang accepts for the architecture, or a little more.
  [[nodiscard]] std::string ptx_feature() const {
    constexpr auto kVersions = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"sm_100", "86"}, {"sm_120", "87"}, {"sm_103", "88"}, {"sm_121", "88"}, {"sm_1", "90"}});
    const std::string own = architecture();
    const auto* found = std::ranges::find_if(
        kVersions, [&](const auto& version) { return own.starts_with(version.first); });
    return fmt::format("+ptx{}", found != kVersions.end() ? found->second : "80");
  }

  std::string compile() {
    const Installation& installation = job_->context.installation;
    const fs::path output = job_->folder.path() / "kernel.ptx";
    const fs::path clang = host::find_clang();
    const bool is_cuda = spec_->source.extension() == ".cu";
    const std::optional<fs::path> nvcc =
        is_cuda ? find_cuda_program("nvcc", installation) : std::nullopt;
    std::vector<std::string> words;
    if (nvcc) {
      words = {*nvcc, "-ptx", "-lineinfo"};
      const auto names_one = [](const std::string& flag) {
        return flag.starts_with("-arch") || flag.starts_with("--gpu-architecture") ||
               flag.starts_with("-gencode") || flag.starts_with("--generate-code");
      };
      if (std::ranges::none_of(spec_->flags, names_one)) {
        words.push_back("-arch=" + architecture());
      }
    } else if (clang.empty()) {
      throw NoCompiler(fmt::format("{}{}; give the kernel as PTX, or {}",
                                   is_cuda ? "there is no nvcc in PATH or CUDA_HOME, and " : "",
                                   host::why_no_clang(), host::how_to_get_clang()));
    } else if (is_cuda) {
      job_->context.observer.note(
          "there is no nvcc in PATH or CUDA_HOME, so clang compiles the kernel, without CUDA's "
          "headers");
      words = {clang,
               "-S",
               "-O3",
               "-gline-directives-only",
               "--cuda-device-only",
               "-nocudainc",
               "-nocudalib",
               "-Wno-unknown-cuda-version",
               "--cuda-feature=" + ptx_feature(),
               "--cuda-gpu-arch=" + architecture(),
               "-include",
               installation.parts / "include/prelude.cuh"};
    } else {
      words = {clang,
               "-S",
               "-O3",
               "--target=nvptx64-nvidia-cuda",
               "-march=" + architecture(),
               "-Xclang",
               "-target-feature",
               "-Xclang",
               ptx_feature(),
               "-nogpulib",
               "-Wno-override-module",
               "-Wno-unused-command-line-argument"};
    }
    job_->result.program.compiler = words.front();
    words.insert(words.end(), spec_->flags.begin(), spec_->flags.end());
    words.insert(words.end(), {fs::absolute(spec_->source), "-o", output});
    job_->compile(words);
    return read_file(output);
  }

  [[nodiscard]] ptx::Interpretation interpret(std::size_t index) const {
    const Call& call = spec_->calls[index];
    const std::vector<Array> arrays = build_arrays(call);
    const auto deadline = std::chrono::steady_clock::now() + request_->time_limit;
    const auto check = [&] {
      require_not_stopped({.interrupted = was_interrupted(job_->context.interrupts),
                           .timed_out = std::chrono::steady_clock::now() > deadline},
                          request_->time_limit);
    };
    // Without data there are no results to compute, and tuners ask for hundreds of such launches.
    ptx::Budget budget = call.has_unknown_data() ? ptx::Budget::quick() : ptx::Budget{};
    budget.for_census = ptx::Budget{}.for_census;
    budget.check = check;
    return ptx::interpret(module_, *entry_, call, arrays, budget, device().multiprocessors);
  }

  LaunchFacts facts_of(std::size_t call) {
    Launch shape = spec_->calls[call].launch.value_or(Launch{});
    shape.cluster = entry_->required_cluster.value_or(shape.cluster);
    return {shape, ptx::static_shared_bytes(module_, *entry_),
            assembly_ ? assembly_->registers() : spec_->calls[call].registers};
  }

  void warn_of_unset_variables(std::size_t call) const {
    std::vector<std::string> names = ptx::unset_variables(module_, *entry_);
    for (const auto& [name, symbol] : variables_) {
      std::erase(names, demangled(symbol));
    }
    if (call == 0 && !names.empty() && !spec_->calls[call].has_unknown_data()) {
      job_->context.observer.warning(fmt::format(
          "no host sets the kernel's variables, so they start as 0: {}", fmt::join(names, ", ")));
    }
  }

  [[nodiscard]] LaunchKernel::Answer ask(const LaunchKernel& launch,
                                         const std::string& obstacle) const {
    try {
      return run_on_site(launch, job_->context);
    } catch (const Error& error) {
      if (obstacle.empty() || obstacle == error.what()) {
        throw;
      }
      throw Error(error.note().worded(job_->context.audience) +
                  "; in the interpreter: " + obstacle);
    }
  }

  const SpecJob* job_;
  const SpecRequest* request_;
  const KernelSpec* spec_;
  std::optional<Device> gpu_;
  ptx::Module module_;
  const ptx::Function* entry_ = nullptr;
  std::map<std::string, std::string> variables_;  ///< The symbol of each that the spec sets.
  std::optional<ptx::CountedModule> counted_;
  std::optional<Assembly> assembly_;
};

}  // namespace

std::unique_ptr<SpecKernel> compile_spec(const SpecJob& job) {
  return std::make_unique<GpuKernel>(job);
}

}  // namespace roofline::cuda
