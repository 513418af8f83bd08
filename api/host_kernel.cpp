// Compiles a spec's function for a CPU.
#include <fmt/format.h>

#include <algorithm>

#include "api/cache_model.hpp"
#include "api/compiler_command.hpp"
#include "api/kernel_site.hpp"
#include "api/remote/remote_machine.hpp"
#include "features/runtime/abi.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/parse.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

Signature signature_from(const Json& json) {
  using enum Parameter::Kind;
  const std::map<std::string, Parameter::Kind> kinds = {
      {"pointer", pointer}, {"integer", integer}, {"floating", floating}, {"other", other}};
  Signature signature{
      .symbol = json.at("symbol"), .file = json.at("file"), .line = json.at("line")};
  for (const Json& entry : json.at("parameters")) {
    signature.parameters.push_back({entry.at("name"), kinds.at(entry.at("kind")), entry.at("bits"),
                                    dtype_named(entry.at("element").get<std::string>())});
  }
  return signature;
}

class HostKernel final : public SpecKernel {
 public:
  explicit HostKernel(const SpecJob& job)
      : job_(&job), request_(&job.request), site_(site_of(job)) {
    const KernelSpec& spec = request_->spec;
    const Device here = job.context.registry.find(kHostTarget)->device();
    Program& program = job.result.program;
    program.device = here.name;
    program.compiler = job.context.installation.clang;
    program.flags = with_default_flags(spec.flags);
    if (job.context.remote) {
      program.flags = job.context.remote->translated(program.flags);
    }
    program.was_timed = !request_->is_static;
    if (request_->machine && is_same_device(request_->machine->device, here)) {
      job.result.roofs = Roofs::saved;
    }
    const Json listed =
        Json::parse(build(abi::kListStep, {"-O0", "-g", "-fno-discard-value-names", "-c", "-w"}));
    std::vector<Signature> functions;
    std::ranges::transform(listed, std::back_inserter(functions), signature_from);
    signature = find_kernel(spec, functions);
    if (job.validate(signature) && request_->is_taken_as_static && !request_->is_static) {
      warn_if_dynamic();
    }
    if (is_among(spec.source.extension().string(), ".ll .bc") &&
        std::ranges::any_of(
            listed, [](const Json& function) { return function.at("optnone").get<bool>(); })) {
      job_->warn_once(
          "the IR was made without optimisation, and is marked to stay so; make it with -O2");
    }
    if (!request_->is_static) {
      build(abi::kPlainStep, {"-shared"});
      build(abi::kCountedStep, {"-shared", "-w"});
    } else if (const std::string obstacle = build(abi::kSkeletonStep, {"-shared"});
               !obstacle.empty()) {
      throw Error(fmt::format("{} cannot be counted without running it: {}; leave out --static",
                              spec.kernel, obstacle));
    }
    site_->deliver(request_->is_static
                       ? std::vector<std::string>{abi::kSkeletonStep}
                       : std::vector<std::string>{abi::kPlainStep, abi::kCountedStep});
  }

  Kernel analyze(std::size_t call) override {
    return site_->call_on_host(call, [&] {
      if (!caches_) {
        caches_ = cache_model(kHostTarget, request_->machine.has_value(), job_->context,
                              job_->result.machine);
      }
      return *caches_;
    });
  }

 private:
  void warn_if_dynamic() {
    const std::string obstacle = build(abi::kSkeletonStep, {"-shared", "-w"});
    if (obstacle.starts_with(abi::kDependsOnData)) {
      job_->warn_once(fmt::format(
          "{} is taken as static, but {}; if other data change its work, tag it dynamic",
          request_->spec.kernel, obstacle));
    }
  }

  /// Into a file named after the step. Returns what the plugin reports.
  std::string build(const std::string& step, const std::vector<std::string>& more) {
    const fs::path source = fs::absolute(request_->spec.source);
    const fs::path report = job_->folder.path() / "report";
    const bool is_c = source.extension() == ".c";
    std::vector<std::string> words = {source,
                                      "-fPIC",
                                      "-Wno-unused-command-line-argument",
                                      "-Wno-override-module",
                                      "-fno-semantic-interposition",
                                      "-Wl,-Bsymbolic"};
    if (is_c) {
      words.emplace_back("-femit-all-decls");  // A static function too.
    }
    std::ranges::copy(job_->result.program.flags, std::back_inserter(words));
    words.insert(words.end(), more.begin(), more.end());
    words.insert(words.end(), {"-fno-lto", "-pthread", "-lm", "-o", job_->folder.path() / step});
    write_file(report, "");
    job_->compile(
        compiler_command(is_c ? Language::c : Language::cxx, words, job_->context.installation),
        {{abi::kSpecStepVariable, step},
         {abi::kSpecSymbolVariable, signature.symbol},
         {abi::kSpecReportVariable, report}});
    return read_file(report);
  }

  const SpecJob* job_;
  const SpecRequest* request_;
  std::unique_ptr<KernelSite> site_;
  std::optional<Device> caches_;
};

}  // namespace

std::unique_ptr<SpecKernel> host_kernel(const SpecJob& job) {
  return std::make_unique<HostKernel>(job);
}

}  // namespace roofline::api
