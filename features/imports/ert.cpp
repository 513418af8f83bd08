// Reads the `roofline.json` of the Empirical Roofline Tool as a machine.
#include "features/imports/import.hpp"
#include "roofline/formats/fields.hpp"
#include "roofline/limits.hpp"

namespace roofline::imports {
namespace {

/// ERT keeps most settings as lists of one.
Json setting(const Json& json, const char* pointer) {
  const Json::json_pointer path(pointer);
  const Json value = json.contains(path) ? json[path] : Json();
  return value.is_array() && !value.empty() ? value.front() : value;
}

template <class Take>
void for_each_rate(const Json& empirical, const char* key, const Take& take) {
  if (!empirical.contains(key) || !empirical[key].contains("data")) {
    throw Error(fmt::format("ERT's file has no data under '{}'", key));
  }
  limits::kFigures.check(empirical[key]["data"].size());
  for_each_entry(empirical[key], "data", [&](const Json& entry) {
    if (!entry.is_array() || entry.size() != 2) {
      throw Error("it must be a name and a rate");
    }
    take(convert<std::string>(entry[0], key), 1e9 * positive_field<double>({{key, entry[1]}}, key));
  });
}

}  // namespace

std::optional<Imported> read_ert(const Json& json) {
  if (!json.contains("empirical")) {
    return std::nullopt;
  }
  const Json& empirical = json["empirical"];
  const bool is_gpu = !setting(empirical, "/gflops/metadata/GPU_BLOCKS").is_null();
  const Json host = setting(empirical, "/metadata/HOSTNAME");
  Imported imported;
  Machine& machine = imported.machine;
  machine.target = is_gpu ? "cuda" : "x86";
  machine.device.name = host.is_string() ? host.get<std::string>() : "ERT's machine";
  machine.device.write_allocate = !is_gpu;
  // Its two searches may end on different teams, and each is the best of the whole machine.
  for (const char* search : {"/gflops", "/gbytes"}) {
    double team = 1;
    for (const char* count : {"/metadata/MPI_PROCS", "/metadata/OPENMP_THREADS"}) {
      const Json value = setting(empirical, (std::string(search) + count).c_str());
      team *= value.is_null() || is_gpu ? 1 : convert<int>(value, count);
    }
    machine.device.threads = std::max(machine.device.threads, convert<int>(team, "threads"));
  }
  const Evidence evidence{.source = "Empirical Roofline Tool"};
  for_each_rate(empirical, "gflops", [&](const std::string& label, double rate) {
    const bool is_plain = is_among(label, "gflops");
    const std::optional<DType> dtype =
        is_plain ? DType::fp64 : find_word<DType>(label.substr(0, label.find(' ')));
    if (!dtype) {
      imported.warnings.push_back(
          fmt::format("the roof '{}' names no dtype, and is left out", label));
      return;
    }
    machine.compute.push_back({.dtype = *dtype,
                               .unit = is_gpu ? Unit::scalar : Unit::vector,
                               .threads = machine.device.threads,
                               .ops_per_second = rate,
                               .evidence = evidence});
  });
  for_each_rate(empirical, "gbytes", [&](const std::string& label, double rate) {
    std::optional<Level> level = find_word<Level>(label);
    // It numbers the plateaus that it finds, and a GPU's L1 passes its stores on.
    if (is_gpu && level == Level::l1 && empirical["gbytes"]["data"].size() == 2) {
      level = Level::l2;
      imported.warnings.emplace_back("on a GPU, the one cache that ERT finds is taken as L2");
    }
    if (!level) {
      imported.warnings.push_back(fmt::format("the level '{}' is unknown, and is left out", label));
      return;
    }
    machine.memory.push_back({.level = *level,
                              .pattern = Pattern::update,
                              .threads = machine.device.threads,
                              .bytes_per_second = rate,
                              .traffic_bytes_per_second = rate,
                              .evidence = evidence});
  });
  return imported;
}

}  // namespace roofline::imports
