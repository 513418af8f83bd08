// Builds a user's sources into an instrumented program, in a private folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/installation.hpp"
#include "api/process.hpp"
#include "api/temporary_folder.hpp"

namespace roofline::api {

struct Build {
  std::vector<std::string> sources;
  std::vector<std::string> flags;
};

/// The defaults, and then the user's, which win where they disagree.
std::vector<std::string> with_default_flags(const std::vector<std::string>& flags);

/// Its messages go to standard error, and its temporary files to the folder. Throws if it fails.
void run_compiler(Command command, const std::string& what, const TemporaryFolder& folder);

/// The files that a compiler's rule for Make lists after its target.
std::vector<std::string> prerequisites_in(const std::string& rule);

/// Returns the program.
std::filesystem::path compile(const Build& build, const Installation& installation,
                              const TemporaryFolder& folder, const Interrupts* interrupts);

}  // namespace roofline::api
