// Runs a spec's compiled kernel on the machine of a launcher.
#include <fmt/format.h>

#include "api/kernel_site.hpp"
#include "api/remote/agent.hpp"
#include "api/remote/remote_machine.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/formats/yaml.hpp"

namespace roofline::api {
namespace {

class RemoteSite final : public KernelSite {
 public:
  explicit RemoteSite(const SpecJob& job) : job_(&job), machine_(job.context.remote.get()) {}

  void deliver(const std::vector<std::string>& names) override {
    const SpecRequest& request = job_->request;
    for (const std::string& name : names) {
      machine_->put(name, job_->folder.path() / name);
      if (!name.ends_with(".ptx")) {
        machine_->put_libraries_of(job_->folder.path() / name);
      }
    }
    deliver_spec();
    machine_->ask({{"do", "settle"},
                   {"cold_caches", request.spec.cold_caches},
                   {"traffic", name(request.traffic)},
                   {"static", request.is_static},
                   {"warm_up", request.warm_up_calls},
                   {"threads", or_null(request.settings.threads)},
                   {"time_limit", request.time_limit.count()}});
  }

  Kernel call_on_host(std::size_t call, const std::function<Device()>& caches) override {
    Json request = {{"do", "call"}, {"call", call}};
    if (job_->request.traffic != Traffic::off && !job_->request.is_static) {
      request["caches"] = machine_to_json({.target = kHostTarget, .device = caches()});
    }
    return kernel_from_json(ask(request));
  }

  Json launch(std::size_t call, const Json& order) override {
    return ask({{"do", "launch"}, {"call", call}, {"order", order}});
  }

  MetricsByKernel read_counters(std::size_t call, const Json& order) override {
    const Json answer = ask({{"do", "count"}, {"call", call}, {"order", order}});
    MetricsByKernel kernels;
    for (const auto& entry : answer.items()) {
      kernels[entry.key()] = {entry.value().at("sums"), entry.value().at("launches")};
    }
    return kernels;
  }

 private:
  /// The files that it names get names of ours. The source only has to exist.
  void deliver_spec() const {
    const KernelSpec& spec = job_->request.spec;
    const auto put_text = [&](const std::string& name, const std::string& text) {
      write_file(job_->folder.path() / name, text);
      machine_->put(name, job_->folder.path() / name);
    };
    Json document = read_document(spec.path);
    document["source"] = "source" + spec.source.extension().string();
    put_text(document["source"], "");
    const std::vector<Argument>& arguments = spec.calls.front().arguments;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!arguments[i].file.empty()) {
        const std::string name = fmt::format("argument-{}.npy", i);
        document["args"][i]["file"] = name;
        machine_->put(name, arguments[i].file);
      }
    }
    put_text(kSentSpec, to_yaml(document));
  }

  [[nodiscard]] Json ask(const Json& request) const {
    return machine_->ask(
        request, [&](const Json& event) { job_->context.observer.warning(event.at("warning")); });
  }

  const SpecJob* job_;
  RemoteMachine* machine_;
};

}  // namespace

std::unique_ptr<KernelSite> remote_site(const SpecJob& job) {
  return std::make_unique<RemoteSite>(job);
}

}  // namespace roofline::api
