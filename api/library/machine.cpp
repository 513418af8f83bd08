// Opens machines, and fetches the roofs that are not in memory.
#include "api/library/machine.hpp"

#include <sched.h>

#include <filesystem>

#include "api/library/failure.hpp"
#include "roofline/formats/fields.hpp"

namespace roofline::library {
namespace {

thread_local std::string last_error;

void require_waiting(RooflineMiss miss) {
  if (miss == ROOFLINE_MISS_FAIL) {
    throw NotMeasured("the roof is not in memory yet, and the query forbids waiting for it");
  }
}

/// In the spelling of files. Throws for a word that is unknown.
template <Word T>
Json spelled(const char* word, std::string_view what) {
  return *word == '\0' ? Json() : Json(name(parse<T>(word, what)));
}

}  // namespace

std::vector<int> cpus_of_process() {
  cpu_set_t all;
  CPU_ZERO(&all);
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    if (cpu_set_t own;
        sched_getaffinity(std::stoi(task.path().filename()), sizeof own, &own) == 0) {
      CPU_OR(&all, &all, &own);
    }
  }
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &all)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

void set_last_error(const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
}

KnownRoof::KnownRoof(const RoofKey& key, const Json& answer)
    : is_whole_(answer.value("is_whole", true)),
      is_memory_(key.is_memory),
      threads_(key.threads),
      name_(key.name.letters),
      variant_(key.variant.letters),
      accumulator_(key.accumulator.letters),
      label_(answer.at("label")),
      json_(to_text(answer.at("figure"), -1)) {
  const Json& figure = answer.at("figure");
  const std::string_view word =
      is_memory_ ? name(field<Level>(figure, "level")) : name(field<DType>(figure, "dtype"));
  roof = {.per_second = figure.at(is_memory_ ? "bytes_per_second" : "ops_per_second"),
          .name = word.begin(),
          .label = label_.c_str(),
          .origin = name(field<Origin>(figure, "origin")).begin(),
          .threads = figure.at("threads"),
          .spread = figure.value("spread", kUnknown),
          .disturbed = figure.at("disturbed"),
          .lower_bound = figure.value("lower_bound", false) || answer.at("is_incomplete"),
          .emulated = figure.value("emulated", false),
          .json = json_.c_str()};
  resource = std::hash<std::string>()(is_memory_ ? std::string(word) : figure.value("pipe", ""));
}

}  // namespace roofline::library

using namespace roofline;
using namespace roofline::library;

RooflineMachine::RooflineMachine(const RooflineOptions& options)
    : hook{options.hook, options.hook_data}, validates(!options.skip_validation) {
  const auto given = [](const char* text) { return text != nullptr ? Json(text) : Json(); };
  const Json answer = ask_child({{"do", "open"},
                                 {"target", given(options.target)},
                                 {"device", options.device},
                                 {"machine", given(options.machine)},
                                 {"cache_dir", given(options.cache_dir)},
                                 {"preset", given(options.preset)},
                                 {"cpus", cpus_of_process()}},
                                hook);
  settings_ = answer;
  settings_["may_measure"] = !options.never_measure;
  settings_["refresh"] = options.refresh && !options.never_measure;
  const Json& machine = answer.at("machine");
  target_ = machine.at("target");
  name_ = machine.at("device").at("name");
  json_ = to_text(machine, -1);
  device = {target_.c_str(), name_.c_str(), machine["device"].at("threads"),
            machine["device"].value("multiprocessors", 0), json_.c_str()};
}

Json RooflineMachine::request(const char* task) const {
  Json json = settings_;
  json["do"] = task;
  return json;
}

const KnownRoof& RooflineMachine::fetch(RoofKey key, RooflineMiss miss) {
  if (key.threads < 0) {
    throw UsageError(fmt::format("there cannot be {} threads; 0 means all", key.threads));
  }
  Json question = request("roof");
  question["threads"] = key.threads;
  if (key.is_memory) {
    question["level"] = name(parse<Level>(key.name.text, "level"));
    question["pattern"] = spelled<Pattern>(key.variant.text, "pattern");
  } else {
    question["dtype"] = name(parse<DType>(key.name.text, "dtype"));
    question["unit"] = spelled<Unit>(key.variant.text, "unit");
    question["accumulator"] = spelled<DType>(key.accumulator.text, "accumulator");
  }
  require_waiting(miss);
  if (miss != ROOFLINE_MISS_MEASURE || is_inside_hook()) {
    question["may_measure"] = question["refresh"] = false;
  }
  // Else the start of each thread's child would disturb the one that measures.
  const Turn turn(fetching_, hook);
  const KnownRoof* known = find(key);
  return known != nullptr ? *known : roofs_.add(key.hash(), key, ask_child(question, hook));
}

RooflineMachine& RooflineMachine::open_host(RooflineMiss miss) {
  static constinit Turn::Holder opening = 0;
  require_waiting(miss);
  const Turn turn(opening, {});
  if (host == nullptr) {
    host = new RooflineMachine({});  // It lasts, since threads may ask while the process exits.
  }
  return *host;
}

const char* roofline_last_error() {
  return last_error.c_str();
}

const char* roofline_version() {
  return ROOFLINE_VERSION;
}

RooflineStatus roofline_open(const RooflineOptions* options, RooflineMachine** machine) {
  return answer_with(machine, {}, [&] {
    return new RooflineMachine(options != nullptr ? *options : RooflineOptions{});
  });
}

void roofline_close(RooflineMachine* machine) {
  delete machine;
}

RooflineStatus roofline_device(RooflineMachine* machine, const RooflineDevice** device) {
  return answer_with(device, {}, [&] { return &RooflineMachine::or_host(machine).device; });
}
