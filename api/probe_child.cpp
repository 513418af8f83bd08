// Both ends of the conversation with the probe child.
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <utility>

#include "api/probe_messages.hpp"
#include "api/targets.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/effort_json.hpp"
#include "roofline/formats/machine_file.hpp"

namespace roofline::api {
namespace {

/// Calls `take` for each line until the other end closes.
void read_lines(const File& pipe, Process& child,
                const std::function<void(const std::string&)>& take) {
  constexpr int kPollMilliseconds = 100;
  std::string pending;
  std::array<char, 4096> chunk{};
  for (;;) {
    child.is_running();  // Passes interrupts on.
    if (pollfd ready{.fd = pipe.descriptor(), .events = POLLIN};
        poll(&ready, 1, kPollMilliseconds) <= 0) {
      continue;
    }
    const ssize_t size = TEMP_FAILURE_RETRY(read(pipe.descriptor(), chunk.data(), chunk.size()));
    if (size <= 0) {
      return;
    }
    pending.append(chunk.data(), size);
    for (auto end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      take(pending.substr(0, end));
      pending.erase(0, end + 1);
    }
  }
}

class IsolatedTarget final : public Target {
 public:
  IsolatedTarget(std::string name, std::shared_ptr<const Target> target,
                 std::filesystem::path child, const Interrupts* interrupts,
                 std::optional<Seconds> time_limit)
      : name_(std::move(name)),
        target_(std::move(target)),
        child_(std::move(child)),
        interrupts_(interrupts),
        time_limit_(time_limit) {}

  [[nodiscard]] Device device() const override { return target_->device(); }
  [[nodiscard]] std::vector<Probe> probes(int threads) const override {
    return target_->probes(threads);
  }
  [[nodiscard]] std::optional<Probe> mix_probe(const Mix& mix, int threads) const override {
    return target_->mix_probe(mix, threads);
  }
  [[nodiscard]] std::string fingerprint(const Probe& probe) const override {
    return target_->fingerprint(probe);
  }

  void measure(std::span<const Probe> probes, const Effort& effort,
               const Listener& listener) const override {
    std::vector<std::vector<Probe>> batches = {{probes.begin(), probes.end()}};
    Ending ending;
    while (!batches.empty()) {
      std::vector<Probe> batch = std::move(batches.back());
      batches.pop_back();
      const std::size_t asked = batch.size();
      if (!ending.interrupted) {
        ending = run_child(batch, effort, listener);
      }
      // The child lost its device, and a new one can go on.
      if (ending.status() == 0 && !ending.interrupted && !batch.empty() && batch.size() < asked) {
        batches.push_back(std::move(batch));
        continue;
      }
      // Halving what a crash left over finds its cause, and spares the other probes.
      if (ending.signal != 0 && !ending.interrupted && batch.size() > 1) {
        const auto middle = batch.begin() + (std::ssize(batch) / 2);
        batches.emplace_back(middle, batch.end());
        batches.emplace_back(batch.begin(), middle);
        continue;
      }
      for (const Probe& probe : batch) {
        listener.outcome(
            {.id = identify(probe.shape),
             .failure = ending.interrupted ? "interrupted" : "its process " + describe(ending)});
      }
    }
  }

 private:
  /// Leaves in `probes` those that got no outcome.
  Ending run_child(std::vector<Probe>& probes, const Effort& effort,
                   const Listener& listener) const {
    const Json request = {{"machine", machine_to_json({.target = name_, .device = device()})},
                          {"effort", effort_to_json(effort)},
                          {"probes", probes_to_json(probes)}};
    const File input = File::holding(to_text(request));
    Pipe events = make_pipe();
    Process child({.arguments = {child_},
                   .input = input.descriptor(),
                   .output = events.writing.descriptor(),
                   .interrupts = interrupts_,
                   .time_limit = time_limit_});
    events.writing = File();

    const auto take = [&](const Outcome& outcome) {
      std::erase_if(probes,
                    [&](const Probe& probe) { return identify(probe.shape) == outcome.id; });
      listener.outcome(outcome);
    };
    read_lines(events.reading, child, [&](const std::string& line) {
      tell({take, listener.progress}, Json::parse(line));
    });
    return child.wait();
  }

  std::string name_;
  std::shared_ptr<const Target> target_;
  std::filesystem::path child_;
  const Interrupts* interrupts_;
  std::optional<Seconds> time_limit_;
};

}  // namespace

Registry isolated(const Registry& registry, const std::filesystem::path& probe_child,
                  const Interrupts* interrupts, std::optional<Seconds> time_limit) {
  Registry wrapped;
  for (const std::string& name : registry.names()) {
    wrapped.add(name, std::make_shared<IsolatedTarget>(name, registry.find(name), probe_child,
                                                       interrupts, time_limit));
  }
  return wrapped;
}

void serve_probes(std::istream& request, std::ostream& events) {
  const Json json = Json::parse(request);
  const Machine asker = machine_from_json(json.at("machine"));
  const auto send = [&](const Json& event) { events << to_text(event, -1) << std::flush; };
  const int gpu = asker.device.index.value_or(0);
  // Under an emulator the asker sees an older CPU than this process does.
  with_references(native_registry(gpu, asker.device), gpu)
      .find(asker.target)
      ->measure(probes_from_json(json.at("probes")), effort_from_json(json.at("effort")),
                sending_listener(send));
}

}  // namespace roofline::api
