// Completes a command line for a shell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace roofline::cli {

/// What the scripts in `completions/` call. It is not public.
inline constexpr std::string_view kCompletionCommand = "__complete";

/// The words follow the program's name, and the last is the one to complete. The first line of the
/// answer says what the shell is to add: "files", "folders", "programs" or "nothing". Each other
/// line has a word, a tab, and its help.
std::string complete(std::vector<std::string> words);

}  // namespace roofline::cli
