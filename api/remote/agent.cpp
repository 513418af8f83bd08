// What runs on the other machine of a launcher.
#include "api/remote/agent.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <mutex>
#include <thread>

#include "api/kernel_site.hpp"
#include "api/probe_messages.hpp"
#include "api/remote/connection.hpp"
#include "roofline/formats/effort_json.hpp"
#include "roofline/formats/fields.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/result_file.hpp"
#include "targets/x86/native_flags.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

void send_line(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::cout << line << std::flush;
}

void send(const Json& message) {
  send_line(to_text(message, -1));
}

/// Whatever the agent is busy with. Its children die with it, and the shell removes the files.
[[noreturn]] void pulse_until_hang_up() {
  const auto gap = std::chrono::duration_cast<std::chrono::milliseconds>(Connection::kPulse);
  for (pollfd input{.fd = STDIN_FILENO, .events = POLLRDHUP};
       poll(&input, 1, static_cast<int>(gap.count())) <= 0;) {
    send_line("\n");
  }
  _exit(0);
}

Json with_fingerprints(const Target& target, std::span<const Probe> probes) {
  Json json = probes_to_json(probes);
  for (std::size_t i = 0; i < probes.size(); ++i) {
    json[i]["fingerprint"] =
        std::to_string(std::hash<std::string>()(target.fingerprint(probes[i])));
  }
  return json;
}

Json ask_target(const Target& target, const Json& request) {
  const std::string verb = request.at("do");
  if (verb == "device") {
    return machine_to_json({.target = request.at("target"), .device = target.device()});
  }
  if (verb == "probes") {
    return with_fingerprints(target, target.probes(request.at("threads")));
  }
  if (verb == "mix") {
    Mix mix;
    for (const Json& entry : request.at("mix")) {
      mix[op_kind_from_json(entry)] = entry.at("count");
    }
    const std::optional<Probe> probe = target.mix_probe(mix, request.at("threads"));
    return probe ? with_fingerprints(target, std::array{*probe}) : Json::array();
  }
  target.measure(probes_from_json(request.at("probes")), effort_from_json(request.at("effort")),
                 sending_listener(send));
  return {};
}

class Agent {
 public:
  explicit Agent(fs::path folder) : folder_(std::move(folder)) {
    context_.installation.kernel_child = folder_ / kKernelRole;
    context_.observer.warning = [](const std::string& text) { send({{"warning", text}}); };
    context_ = with_warnings_in(result_, context_);
    request_.spec.path = job_.folder.path() / kSentSpec;
  }
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;

  Json answer(const Json& request) {
    const std::string verb = request.at("do");
    if (request.contains("target")) {
      return ask_target(*context_.registry.find(request["target"]), request);
    }
    if (verb == "greet") {
      context_.registry = isolated(native_registry(request.at("gpu")), folder_ / kProbeRole);
      return {{"host", host_name()},
              {"targets", context_.registry.names()},
              {"flags", x86::native_flags()}};
    }
    if (verb == "put") {
      put(request);
    } else if (verb == "settle") {
      settle(request);
    } else {
      return ask_site(verb, request);
    }
    return {};
  }

 private:
  void put(const Json& request) const {
    const fs::path path = (request.at("is_library") ? folder_ : job_.folder.path()) /
                          request.at("name").get<std::string>();
    std::ofstream out(path);
    std::string chunk;
    for (std::uintmax_t left = request.at("size"); left > 0; left -= chunk.size()) {
      chunk.resize(std::min<std::uintmax_t>(left, 1 << 16));
      std::cin.read(chunk.data(), std::ssize(chunk));
      out << chunk;
    }
    if (!out.flush()) {
      throw Error(
          fmt::format("cannot write {}; end the launcher with: env TMPDIR=FOLDER", path.string()));
    }
  }

  void settle(const Json& request) {
    request_.spec.cold_caches = request.at("cold_caches");
    request_.traffic = field<Traffic>(request, "traffic");
    request_.is_static = request.at("static");
    request_.warm_up_calls = request.at("warm_up");
    request_.settings.threads = optional_field<int>(request, "threads");
    request_.time_limit = Seconds(request.at("time_limit").get<double>());
  }

  Json ask_site(const std::string& verb, const Json& request) {
    const std::size_t call = request.at("call");
    if (verb == "call") {
      return kernel_to_json(site_->call_on_host(
          call, [&] { return machine_from_json(request.at("caches")).device; }));
    }
    if (verb == "launch") {
      return site_->launch(call, request.at("order"));
    }
    Json kernels = Json::object();
    for (const auto& [symbol, metrics] : site_->read_counters(call, request.at("order"))) {
      kernels[symbol] = {{"sums", metrics.sums}, {"launches", metrics.launches}};
    }
    return kernels;
  }

  fs::path folder_;
  SpecRequest request_;
  Context context_;
  Result result_;
  SpecJob job_{request_, context_, result_};
  std::unique_ptr<KernelSite> site_ = local_site(job_);
};

}  // namespace

void serve_launcher(const fs::path& folder) {
  std::thread(pulse_until_hang_up).detach();
  Agent agent(folder);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      send({{"answer", agent.answer(Json::parse(line))}});
    } catch (const UsageError& error) {
      send({{"error", error.what()}, {"kind", "usage"}});
    } catch (const std::exception& error) {
      send({{"error", error.what()}, {"kind", "failure"}});
    }
  }
}

}  // namespace roofline::api
