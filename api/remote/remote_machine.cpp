// Another machine, reached through a launcher.
#include "api/remote/remote_machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "api/probe_messages.hpp"
#include "roofline/formats/effort_json.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/formats/machine_file.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

/// It asks for nothing twice, since each question is a round trip.
class RemoteTarget final : public Target {
 public:
  RemoteTarget(std::string name, std::shared_ptr<RemoteMachine> machine)
      : name_(std::move(name)), machine_(std::move(machine)) {}

  [[nodiscard]] Device device() const override {
    return machine_from_json(remembered({{"do", "device"}})).device;
  }

  [[nodiscard]] std::vector<Probe> probes(int threads) const override {
    return probes_in(remembered({{"do", "probes"}, {"threads", threads}}));
  }

  [[nodiscard]] std::optional<Probe> mix_probe(const Mix& mix, int threads) const override {
    Json kinds = Json::array();
    for (const auto& [kind, count] : mix) {
      kinds.push_back(op_kind_to_json(kind));
      kinds.back()["count"] = count;
    }
    const std::vector<Probe> found =
        probes_in(remembered({{"do", "mix"}, {"threads", threads}, {"mix", kinds}}));
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  [[nodiscard]] std::string fingerprint(const Probe& probe) const override {
    return fingerprints_.at(identify(probe.shape));
  }

  void measure(std::span<const Probe> probes, const Effort& effort,
               const Listener& listener) const override {
    try {
      machine_->ask({{"do", "measure"},
                     {"target", name_},
                     {"probes", probes_to_json(probes)},
                     {"effort", effort_to_json(effort)}},
                    [&](const Json& event) { tell(listener, event); });
    } catch (const Disconnected& error) {
      throw Disconnected(fmt::format("{}; the roofs that were finished are cached", error.what()));
    }
  }

 private:
  const Json& remembered(Json request) const {
    request["target"] = name_;
    const std::string key = request.dump();
    if (!answers_.contains(key)) {
      answers_.emplace(key, machine_->ask(request));
    }
    return answers_.at(key);
  }

  std::vector<Probe> probes_in(const Json& answer) const {
    std::vector<Probe> probes = probes_from_json(answer);
    for (std::size_t i = 0; i < probes.size(); ++i) {
      fingerprints_[identify(probes[i].shape)] = answer[i].at("fingerprint");
    }
    return probes;
  }

  std::string name_;
  std::shared_ptr<RemoteMachine> machine_;
  mutable std::map<std::string, Json> answers_;
  mutable std::map<std::string, std::string> fingerprints_;
};

}  // namespace

RemoteMachine::RemoteMachine(const std::string& launcher, int gpu, const Context& context)
    : connection_(launcher, context.interrupts),
      sent_(start_agent(connection_, context.installation.agent)) {
  const Json greeting = ask({{"do", "greet"}, {"gpu", gpu}});
  host_ = greeting.at("host");
  targets_ = greeting.at("targets");
  native_flags_ = greeting.at("flags");
}

Json RemoteMachine::await_answer(const std::function<void(const Json&)>& on_event) {
  for (;;) {
    const std::string line = connection_.receive_line();
    if (line.empty()) {
      continue;
    }
    const Json message = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!message.is_object()) {
      connection_.fail("the other machine says: " + line.substr(0, 200));
    }
    if (message.contains("answer")) {
      return message["answer"];
    }
    if (message.contains("error")) {
      const std::string text = fmt::format("on {}: {}", host_, message["error"].get<std::string>());
      message.at("kind") == "usage" ? throw UsageError(text) : throw Error(text);
    }
    if (on_event) {
      on_event(message);
    }
  }
}

Json RemoteMachine::ask(const Json& request, const std::function<void(const Json&)>& on_event) {
  connection_.send(to_text(request, -1));
  return await_answer(on_event);
}

void RemoteMachine::put(const std::string& name, const fs::path& file, bool is_library) {
  std::ifstream content(file);
  if (!content) {
    throw Error(fmt::format("cannot read {}: {}", file.string(), system_message(errno)));
  }
  const std::uintmax_t size = file_size(file);
  connection_.send(
      to_text({{"do", "put"}, {"name", name}, {"size", size}, {"is_library", is_library}}, -1));
  connection_.send(content, size);
  await_answer({});
}

void RemoteMachine::put(const std::string& name, const fs::path& file) {
  put(name, file, /*is_library=*/false);
}

void RemoteMachine::put_libraries_of(const fs::path& file) {
  for (const auto& [name, path] : libraries_of(file)) {
    if (sent_.emplace(name, path).second) {
      put(name, path, /*is_library=*/true);
    }
  }
}

std::vector<std::string> RemoteMachine::translated(const std::vector<std::string>& flags) const {
  // Flags for single extensions win over any -march, so a later one of the user's removes them.
  const auto last_march =
      std::ranges::find_if(flags.rbegin(), flags.rend(),
                           [](const std::string& flag) { return flag.starts_with("-march="); });
  std::vector<std::string> own;
  if (last_march != flags.rend() && *last_march == "-march=native") {
    own = native_flags_;
  }
  for (const std::string& flag : flags) {
    if (flag == "-mtune=native") {
      own.push_back(native_flags_.at(1));
    } else if (flag != "-march=native") {
      own.push_back(flag);
    }
  }
  return own;
}

Context launched(const std::string& launcher, int gpu, Context context) {
  context.remote = std::make_shared<RemoteMachine>(launcher, gpu, context);
  context.registry = {};
  for (const std::string& name : context.remote->targets()) {
    context.registry.add(name, std::make_shared<RemoteTarget>(name, context.remote));
  }
  // Hosts with one kind of CPU may differ in their memory, and need not take turns at measuring.
  std::string host = context.remote->host();
  std::ranges::replace(host, '/', '_');
  if (!context.cache.folder.empty()) {
    context.cache.folder /= "host-" + host;
  }
  return context;
}

}  // namespace roofline::api
