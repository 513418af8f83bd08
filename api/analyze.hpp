// The whole path: compile, count, simulate, select, measure, place.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/installation.hpp"
#include "api/process.hpp"
#include "api/targets.hpp"
#include "microbench/peak_cache.hpp"
#include "roofline/registry.hpp"
#include "roofline/result.hpp"
#include "roofline/selection.hpp"

namespace roofline::api {

/// What every request needs of its surroundings.
struct Context {
  Installation installation;
  Registry registry;
  microbench::CachePolicy cache;
  microbench::Observer observer;
  const Interrupts* interrupts = nullptr;
};

struct AnalyzeRequest {
  std::vector<std::string> sources;
  std::vector<std::string> flags;
  std::vector<std::string> arguments;
  bool traffic = true;
  std::string target = kHostTarget;
  std::optional<Machine> machine;  ///< In place of measuring this one.
  int program_input = -1;          ///< Descriptors; -1 inherits ours.
  int program_output = -1;
};

/// A program that fails still gives a result; one that does not compile throws.
Result analyze(const AnalyzeRequest& request, const Context& context);

Machine peaks(const std::string& target, const PeakQuery& query, const Context& context);

}  // namespace roofline::api
