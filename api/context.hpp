// What every request needs of its surroundings, and the roofs that it gets from them.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "api/installation.hpp"
#include "api/process.hpp"
#include "api/targets.hpp"
#include "microbench/peak_cache.hpp"
#include "roofline/registry.hpp"
#include "roofline/result.hpp"
#include "roofline/selection.hpp"

namespace roofline::api {

class RemoteMachine;

struct Context {
  Installation installation;
  Registry registry;
  microbench::CachePolicy cache;
  microbench::Observer observer;
  const Interrupts* interrupts = nullptr;
  std::shared_ptr<RemoteMachine> remote;  ///< Where the kernels of specs run, if not here.
};

/// Each warning is also kept in the result, which must outlast it.
Context with_warnings_in(Result& result, const Context& context);

/// Each takes its figures from the cache, and measures those that are not there.
Machine peaks(const std::string& target, const PeakQuery& query, const Context& context);
Machine roofs_for(const std::string& target, std::span<const Kernel> kernels,
                  const Context& context);

/// Throws a UsageError unless the machine is one of that target.
void require_target(const Machine& machine, const std::string& target);

std::string host_name();

bool is_same_device(const Device& saved, const Device& here);

}  // namespace roofline::api
