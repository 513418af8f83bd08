// What every request needs of its surroundings.
#include "api/context.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>

#include "roofline/error.hpp"

namespace roofline::api {

Context with_warnings_in(Result& result, const Context& context) {
  Context recording = context;
  recording.observer.warning = [&result, warn = context.observer.warning](const std::string& text) {
    result.warnings.push_back(text);
    warn(text);
  };
  return recording;
}

Machine peaks(const std::string& target, const PeakQuery& query, const Context& context) {
  const auto found = context.registry.find(target);
  return microbench::obtain(target, *found, select_probes(*found, query), context.cache,
                            context.observer);
}

Machine roofs_for(const std::string& target, std::span<const Kernel> kernels,
                  const Context& context) {
  const auto found = context.registry.find(target);
  return microbench::obtain(target, *found, select_probes(*found, kernels), context.cache,
                            context.observer);
}

void require_target(const Machine& machine, const std::string& target) {
  if (machine.target != target) {
    throw UsageError(fmt::format("the machine is for the target '{}', and the program runs on '{}'",
                                 machine.target, target));
  }
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

bool is_same_device(const Device& saved, const Device& here) {
  return saved.name == here.name &&
         (saved.caches.empty() ||
          std::ranges::equal(saved.caches, here.caches, {}, &Cache::bytes, &Cache::bytes));
}

}  // namespace roofline::api
