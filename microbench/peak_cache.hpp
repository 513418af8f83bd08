// Keeps measured figures on disk, and measures the ones that are missing.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "roofline/target.hpp"

namespace roofline::microbench {

/// `$ROOFLINE_CACHE_DIR`, else under `$XDG_CACHE_HOME`, else under `$HOME`. Empty if none is set.
std::filesystem::path default_cache_folder();

struct CachePolicy {
  std::filesystem::path folder;
  Effort effort;
  bool refresh = false;  ///< Measure again, whatever is cached.
};

struct Observer {
  std::function<void(const std::string&)> note = [](const std::string&) {};
  std::function<void(const std::string&)> warning = [](const std::string&) {};
  std::function<void(double)> progress = [](double /*share_done*/) {};
};

/// The probes' figures, in their order. Processes that share the folder take turns at measuring.
/// A probe that fails, and a cache that is damaged or cannot be written, cost a warning.
Machine obtain(const std::string& target_name, const Target& target, std::span<const Probe> probes,
               const CachePolicy& policy, const Observer& observer);

}  // namespace roofline::microbench
