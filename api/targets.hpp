// The targets of this build, and the child process that runs their probes.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <optional>

#include "api/process.hpp"
#include "roofline/registry.hpp"
#include "roofline/selection.hpp"

namespace roofline::api {

inline constexpr const char* kHostTarget = "x86";
inline constexpr const char* kGpuTarget = "cuda";
inline constexpr const char* kReferenceTarget = "cuda-references";

/// Its targets measure in this process. They use no capability that `limit` lacks.
Registry native_registry(int gpu = 0, const std::optional<Device>& limit = std::nullopt);

/// Of the core that this thread is on. Absent where the system forbids generated code.
std::optional<double> host_clock_hz();

/// Adds what the GPU self-check compares our roofs with.
Registry with_references(Registry registry, int gpu);

/// The same targets, measuring in a child: no fault or pinning touches the caller. A probe that
/// crashes the child fails alone.
Registry isolated(const Registry& registry, const std::filesystem::path& probe_child,
                  const Interrupts* interrupts = nullptr,
                  std::optional<Seconds> time_limit = std::nullopt);

/// Writes the PTX of each GPU probe that the query names, for an architecture such as "sm_90a".
/// Returns how many files that were.
int emit_probes(const std::string& architecture, const PeakQuery& query,
                const std::filesystem::path& folder);

/// The child's side: reads one request, and writes a line for each event.
void serve_probes(std::istream& request, std::ostream& events);

}  // namespace roofline::api
