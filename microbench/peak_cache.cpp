// Keeps measured figures on disk. Each is a machine file of its own, with one figure in it.
#include "microbench/peak_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <map>

#include "roofline/files/files.hpp"
#include "roofline/formats/fields.hpp"
#include "roofline/formats/json_text.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/model/stable_hash.hpp"
#include "roofline/text/display.hpp"

namespace roofline::microbench {
namespace {

namespace fs = std::filesystem;

// A disturbed figure serves, with its mark, for about one sitting. Then it is measured again.
constexpr std::chrono::minutes kDisturbedLifetime(10);

double sampling_seconds(const SamplingPreset& preset) {
  return preset.sample_seconds * preset.samples_per_round * preset.least_rounds;
}

class Entries {
 public:
  Entries(const Machine& blank, const Target& target, std::span<const Probe> probes,
          const CachePolicy& policy)
      : blank_(blank), policy_(&policy) {
    constexpr std::size_t kLongestName = 120;
    for (const Probe& probe : probes) {
      const std::string id = identify(probe.shape);
      paths_[id] = policy.folder / fmt::format("{}-{}-{:016x}.json", blank.target,
                                               id.substr(0, kLongestName),
                                               stable_hash(id + target.fingerprint(probe)));
    }
  }

  /// Nothing if it is absent, too hasty, or too old. Throws if it is damaged.
  [[nodiscard]] std::optional<Figure> load(const std::string& id) const {
    const fs::path& path = paths_.at(id);
    std::error_code error;
    const auto written = fs::last_write_time(path, error);
    if (error || policy_->folder.empty() || written < policy_->not_before) {
      return std::nullopt;
    }
    const Json json = parse_json(read_file(path));
    const std::vector<Figure> figures = figures_of(machine_from_json(json));
    if (figures.size() != 1 || identify(figures.front()) != id) {
      throw Error("it holds another figure");
    }
    const bool expired = evidence_of(figures.front()).disturbed &&
                         fs::file_time_type::clock::now() - written > kDisturbedLifetime;
    const bool hasty = field<double>(json, "sampling_seconds") < sampling_seconds(policy_->preset);
    return expired || hasty ? std::nullopt : std::optional(figures.front());
  }

  void store(const Figure& figure) const {
    if (policy_->folder.empty()) {
      throw Error("there is no home folder");
    }
    Machine machine = blank_;
    add(machine, figure);
    Json json = machine_to_json(machine);
    json["sampling_seconds"] = sampling_seconds(policy_->preset);
    write_file(paths_.at(identify(figure)), to_text(json));
  }

  [[nodiscard]] const fs::path& path(const std::string& id) const { return paths_.at(id); }

 private:
  Machine blank_;
  const CachePolicy* policy_;
  std::map<std::string, fs::path> paths_;
};

using Found = std::map<std::string, Figure>;

/// Returns the probes that are still missing. `damage` gets the first complaint.
std::vector<Probe> load_all(const Entries& entries, std::span<const Probe> probes, Found& found,
                            std::string& damage) {
  std::vector<Probe> missing;
  for (const Probe& probe : probes) {
    const std::string id = identify(probe.shape);
    try {
      if (const std::optional<Figure> figure = entries.load(id)) {
        found.emplace(id, *figure);
        continue;
      }
    } catch (const Error& error) {
      damage = fmt::format("the peak cache is damaged or too new, so it is measured again: {}: {}",
                           entries.path(id).string(), error.what());
    }
    missing.push_back(probe);
  }
  return missing;
}

void measure_all(const Entries& entries, const Target& target, std::span<const Probe> probes,
                 const SamplingPreset& preset, Found& found, const Observer& observer) {
  observer.note(fmt::format("running {}, whose results are cached",
                            counted(std::ssize(probes), "microbenchmark")));
  std::map<std::string, std::vector<std::string>> failed_by_cause;
  std::string unwritable;
  const auto keep = [&](const Outcome& outcome) {
    if (outcome.figure) {
      found.insert_or_assign(outcome.id, *outcome.figure);
      try {
        entries.store(*outcome.figure);
      } catch (const Error& error) {
        unwritable = error.what();
      }
    } else {
      failed_by_cause[outcome.failure].push_back(outcome.id);
    }
    observer.after_probe(outcome);
  };
  target.measure(probes, preset, {.outcome = keep, .progress = observer.progress});
  for (const auto& [cause, ids] : failed_by_cause) {
    observer.warning(fmt::format("{}{} could not be measured: {}", ids.front(),
                                 ids.size() > 1 ? fmt::format(" and {} more", ids.size() - 1) : "",
                                 cause));
  }
  if (!unwritable.empty()) {
    observer.warning(fmt::format(
        "peaks are not cached: {}; set ROOFLINE_CACHE_DIR to a writable folder", unwritable));
  }
}

}  // namespace

MeasuringLock::MeasuringLock(const fs::path& folder, const Observer& observer,
                             const std::function<bool()>& is_interrupted) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  folder_ = File(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto is_taken = [&] {
    return folder_.descriptor() >= 0 && flock(folder_.descriptor(), LOCK_EX | LOCK_NB) != 0 &&
           errno == EWOULDBLOCK;
  };
  if (is_taken()) {
    observer.note("waiting for another roofline process to finish measuring");
    for (constexpr int kPauseMilliseconds = 50; is_taken(); poll(nullptr, 0, kPauseMilliseconds)) {
      if (is_interrupted()) {
        throw Error("interrupted");
      }
    }
  }
}

fs::path default_cache_folder() {
  for (const auto& [variable, below] :
       {std::pair("ROOFLINE_CACHE_DIR", ""), std::pair("XDG_CACHE_HOME", "roofline"),
        std::pair("HOME", ".cache/roofline")}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
      return fs::path(value) / below;
    }
  }
  return {};
}

std::optional<Machine> cached_machine(const fs::path& folder, const Machine& named) {
  std::optional<Machine> machine;
  Found best;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().native().starts_with(named.target + "-")) {
      continue;
    }
    try {
      const Machine own = machine_from_json(parse_json(read_file(entry.path())), {named.target});
      if (own.device.name == named.device.name &&
          own.device.multiprocessors == named.device.multiprocessors) {
        machine = {.target = own.target, .device = own.device};
        for (const Figure& figure : figures_of(own)) {
          Figure& kept = best.emplace(identify(figure), figure).first->second;
          kept = value_of(figure) > value_of(kept) ? figure : kept;
        }
      }
    } catch (const Error&) {
      continue;  // Whoever measures that device next replaces it.
    }
  }
  for (const auto& [id, figure] : best) {
    add(*machine, figure);
  }
  return machine;
}

Machine obtain(const std::string& target_name, const Target& target, std::span<const Probe> probes,
               const CachePolicy& policy, const Observer& observer) {
  Machine machine{.target = target_name, .device = target.device()};
  const Entries entries(machine, target, probes, policy);
  Found found;
  std::string damage;
  const auto still_missing = [&](std::span<const Probe> wanted) {
    return policy.refresh ? std::vector(wanted.begin(), wanted.end())
                          : load_all(entries, wanted, found, damage);
  };
  if (std::vector<Probe> missing = still_missing(probes); !missing.empty()) {
    if (!policy.may_measure) {
      throw NotMeasured(fmt::format(
          "the roof '{}' on {} is not cached, and measuring is forbidden; `roofline peaks --target "
          "{} --threads {}` measures it",
          describe(missing.front().shape), counted(threads_of(missing.front().shape), "thread"),
          target_name, threads_of(missing.front().shape)));
    }
    const MeasuringLock lock(policy.folder, observer, policy.is_interrupted);
    missing = still_missing(missing);
    if (!damage.empty()) {
      observer.warning(damage);
    }
    std::erase_if(missing, [&](const Probe& probe) { return !observer.before_probe(probe); });
    if (!missing.empty()) {
      measure_all(entries, target, missing, policy.preset, found, observer);
    }
  }

  std::vector<std::string> disturbed;
  for (const Probe& probe : probes) {
    if (const auto figure = found.find(identify(probe.shape)); figure != found.end()) {
      add(machine, figure->second);
      if (evidence_of(figure->second).disturbed) {
        disturbed.push_back(describe(figure->second));
      }
    }
  }
  if (!disturbed.empty()) {
    observer.warning(
        {fmt::format(
             "other work disturbed the measurement of {}{}, whose cached figure may be too low",
             disturbed.front(),
             disturbed.size() > 1 ? fmt::format(" and {} more", disturbed.size() - 1) : ""),
         Remedy::measure_again});
  }
  return machine;
}

}  // namespace roofline::microbench
