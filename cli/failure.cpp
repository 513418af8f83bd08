// The kind, the exit status and the remedy of a failure.
#include "cli/failure.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <new>

#include "cli/console.hpp"
#include "roofline/formats/json_text.hpp"
#include "roofline/model/error_kinds.hpp"
#include "system/interrupts.hpp"

namespace roofline::cli {
namespace {

constexpr int kWrongUsage = 2;

/// In the order of `FailureKind`.
constexpr auto kFailureNames = std::to_array<std::string_view>(
    {"usage", "unsupported", "input", "output", "no_compiler", "compiler", "no_device",
     "cannot_start", "program", "gate_missed", "gate_inconclusive", "broken", "interrupted",
     "out_of_memory", "other"});
static_assert(kFailureNames.size() == static_cast<std::size_t>(FailureKind::other) + 1);

template <class Type>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Type*>(&error) != nullptr;
}

struct KindOfError {
  bool (*matches)(const std::exception&);
  FailureKind kind;
};

/// Each type stands before those that it is derived from.
constexpr auto kKindsOfErrors = std::to_array<KindOfError>({
    {is_a<NoSuchRoof>, FailureKind::unsupported},
    {is_a<UsageError>, FailureKind::usage},
    {is_a<BadInput>, FailureKind::input},
    {is_a<NotJson>, FailureKind::input},
    {is_a<CannotWrite>, FailureKind::output},
    {is_a<NoCompiler>, FailureKind::no_compiler},
    {is_a<CompilerFailed>, FailureKind::compiler},
    {is_a<NoDevice>, FailureKind::no_device},
    {is_a<CannotStart>, FailureKind::cannot_start},
    {is_a<CallFailed>, FailureKind::program},
});

/// The starts of the clauses that follow a semicolon and only say more of the cause.
constexpr auto kExplanations = std::to_array<std::string_view>(
    {"what was measured", "the roofs that", "it may use", "its compiler says", "in the interpreter",
     // A further output that failed.
     "cannot ", "something else has",
     // The JSON parser's.
     "last read:", "expected "});

/// An apostrophe follows a letter, and so opens no quotation.
bool is_quoted(std::string_view message, std::size_t place) {
  bool is_open = false;
  for (std::size_t i = 0; i < place; ++i) {
    if (message[i] == '\'') {
      is_open =
          !is_open && (i == 0 || std::isalnum(static_cast<unsigned char>(message[i - 1])) == 0);
    }
  }
  return is_open && message.find('\'', place) != std::string_view::npos;
}

bool is_within(std::string_view word, std::string_view message, std::size_t place) {
  const std::size_t start = message.rfind(word, place);
  return start != std::string_view::npos && place + 1 < start + word.size();
}

}  // namespace

std::string_view name(FailureKind kind) {
  return kFailureNames.at(static_cast<std::size_t>(kind));
}

Failure failure_of(const std::exception& error) {
  if (is_a<std::bad_alloc>(error)) {
    return {FailureKind::out_of_memory,
            "out of memory; docs/limits.md says what each kind of input takes"};
  }
  const auto* const known = std::ranges::find_if(
      kKindsOfErrors, [&](const KindOfError& own) { return own.matches(error); });
  const auto* const compiler = dynamic_cast<const CompilerFailed*>(&error);
  return {.kind = known != kKindsOfErrors.end() ? known->kind : FailureKind::other,
          .message = error.what(),
          .exit_status = is_a<UsageError>(error) ? kWrongUsage : 1,
          .compiler_output = compiler != nullptr ? compiler->output() : ""};
}

std::optional<Failure> with_interrupt(std::optional<Failure> failure) {
  if (interrupts().count == 0) {
    return failure;
  }
  return Failure{FailureKind::interrupted, failure ? failure->message : "interrupted",
                 128 + interrupts().last_signal};
}

Failure announced(Failure failure) {
  say(failure.message);
  return failure;
}

CauseAndRemedy split_remedy(const std::string& message, std::span<const std::string> given) {
  constexpr std::string_view kJoint = "; ";
  for (std::size_t place = message.find(kJoint); place != std::string::npos;
       place = message.find(kJoint, place + 1)) {
    const std::string_view rest = std::string_view(message).substr(place + kJoint.size());
    const auto starts_rest = [&](std::string_view start) { return rest.starts_with(start); };
    const auto holds_joint = [&](std::string_view word) {
      // A path may be given as "--machine=PATH".
      return is_within(word.substr(word.starts_with("--") ? word.find('=') + 1 : 0), message,
                       place);
    };
    if (std::ranges::none_of(kExplanations, starts_rest) &&
        std::ranges::none_of(given, holds_joint) && !is_quoted(message, place)) {
      return {message.substr(0, place), std::string(rest)};
    }
  }
  return {message, std::nullopt};
}

}  // namespace roofline::cli
