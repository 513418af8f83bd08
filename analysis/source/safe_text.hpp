// What a saved result holds of the user's arguments, definitions and source.
#pragma once

#include <cstdint>
#include <functional>

#include "roofline/placement/result.hpp"

namespace roofline::analysis {

enum class SavedText : std::uint8_t { safe, whole };

/// For the result of an analysis, which has whole arguments and flags, and safe source lines.
void prepare_to_save(Result& result, SavedText text);

/// Hides in a message what a saved result would hide of these arguments and flags.
using MessageFilter = std::function<void(std::string& message)>;
MessageFilter message_filter(std::vector<std::string> arguments, std::vector<std::string> flags);

/// For a result from a file, which may have any text.
Result with_safe_text(Result result);

}  // namespace roofline::analysis
