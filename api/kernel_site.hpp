// Where a spec's compiled kernel runs: on this machine, or on that of a launcher.
#pragma once

#include "api/hardware_counters.hpp"
#include "api/spec_kernel.hpp"

namespace roofline::api {

class KernelSite {
 public:
  virtual ~KernelSite() = default;

  /// Names the files in the job's folder that the kernel child will need.
  virtual void deliver(const std::vector<std::string>& /*names*/) {}

  /// The work and time of one call of a function. `caches` gives those that are to be simulated.
  virtual Kernel call_on_host(std::size_t call, const std::function<Device()>& caches) = 0;

  /// The kernel child's answer to an order for a GPU, or what Nsight Compute saw of it.
  virtual Json launch(std::size_t call, const Json& order) = 0;
  virtual MetricsByKernel read_counters(std::size_t call, const Json& order) = 0;
};

std::unique_ptr<KernelSite> local_site(const SpecJob& job);
std::unique_ptr<KernelSite> remote_site(const SpecJob& job);

inline std::unique_ptr<KernelSite> site_of(const SpecJob& job) {
  return job.context.remote ? remote_site(job) : local_site(job);
}

}  // namespace roofline::api
