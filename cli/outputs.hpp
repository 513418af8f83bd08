// Sends what a command found to standard output and to the files named with -o.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "cli/commands.hpp"
#include "roofline/placement/view.hpp"

namespace roofline::cli {

/// By the name of the format, which for all but "text" is also its extension.
using Writers = std::map<std::string, std::function<std::string()>>;

/// Each calls for its subject only when it writes, so that outputs can be checked before the work.
Writers result_writers(const std::function<const Result&()>& result, bool is_verbose = false);
Writers machine_writers(const Machine& machine, const Context& context);

/// Throws if the options are wrong.
View view_of(const ViewOptions& options);

/// The one that --machine names.
std::optional<Machine> machine_of(const SharedOptions& options, const Context& context);

/// With the machine and the preset, where those are files.
std::vector<std::string> all_inputs(const SharedOptions& options, std::vector<std::string> inputs);

/// Throws if a format is not offered, or a file could not or must not be written. Call it before
/// the work.
void check_outputs(const SharedOptions& options, const Writers& writers,
                   const std::vector<std::string>& inputs);

/// One output that fails does not keep the others from being written; then it throws.
/// `save_default` stands in for the files if no -o was given.
void write_outputs(
    const SharedOptions& options, const Writers& saved, const Writers& shown, Answer& answer,
    const std::function<void()>& save_default = [] {});

}  // namespace roofline::cli
