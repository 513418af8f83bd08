// Builds a user's sources into instrumented programs, in a private folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/installation.hpp"
#include "api/process.hpp"

namespace roofline::api {

/// Readable by its owner alone, and removed with it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

struct Build {
  std::vector<std::string> sources;
  std::vector<std::string> flags;
  bool with_tracing = false;
};

struct Programs {
  std::filesystem::path counting;
  std::filesystem::path tracing;  ///< Empty unless it was asked for.
};

/// The defaults, and then the user's, which win where they disagree.
std::vector<std::string> with_default_flags(const std::vector<std::string>& flags);

/// The compiler's messages go to standard error. Throws if it fails.
Programs compile(const Build& build, const Installation& installation,
                 const TemporaryFolder& folder, const Interrupts* interrupts);

}  // namespace roofline::api
