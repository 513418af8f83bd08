// The targets of this build, and the child process that runs their probes.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <optional>

#include "api/process.hpp"
#include "roofline/registry.hpp"

namespace roofline::api {

inline constexpr const char* kHostTarget = "x86";

/// Its targets measure in this process. They use no capability that `limit` lacks.
Registry native_registry(const std::optional<Device>& limit = std::nullopt);

/// The same targets, measuring in a child: no fault or pinning touches the caller. A probe that
/// crashes the child fails alone.
Registry isolated(const Registry& registry, const std::filesystem::path& probe_child,
                  const Interrupts* interrupts = nullptr);

/// The child's side: reads one request, and writes a line for each event.
void serve_probes(std::istream& request, std::ostream& events);

}  // namespace roofline::api
