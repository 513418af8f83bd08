// What runs on the other machine of a launcher. One program is the agent and both its children.
//
// A request is a line of JSON, whose `do` says what to do:
//   greet                        name the host, its targets, and the flags for its CPU
//   device, probes, mix, measure the methods of a `target`
//   put                          keep the `size` bytes that follow, under a `name`
//   settle, call, launch, count  the settings and the methods of a `KernelSite`
// Lines of events may follow, and then one with the `answer`, or with an `error` and its `kind`.
#pragma once

#include <filesystem>
#include <string_view>

namespace roofline::api {

inline constexpr std::string_view kServeRole = "serve";
inline constexpr std::string_view kProbeRole = "roofline-probe";
inline constexpr std::string_view kKernelRole = "roofline-kernel";

/// What a spec is called among the files that are put.
inline constexpr const char* kSentSpec = "spec.yaml";

/// On standard input and output. When the input closes, it ends the process and its children.
void serve_launcher(const std::filesystem::path& folder);

}  // namespace roofline::api
