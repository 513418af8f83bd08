// Why a command's exit status is not 0.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace roofline::cli {

/// Scripts rely on the names, which docs/schemas/error.schema.json explains.
enum class FailureKind : std::uint8_t {
  usage,
  unsupported,
  input,
  output,
  no_compiler,
  compiler,
  no_device,
  cannot_start,
  program,
  gate_missed,
  gate_inconclusive,
  broken,
  interrupted,
  out_of_memory,
  other,
};

std::string_view name(FailureKind kind);

struct Failure {
  FailureKind kind = FailureKind::other;
  std::string message;
  int exit_status = 1;
  std::string compiler_output;
};

Failure failure_of(const std::exception& error);

/// An interrupt that was not the program's shows in the status even if all went well after it, so
/// that a script stops.
std::optional<Failure> with_interrupt(std::optional<Failure> failure);

/// Says its message on standard error.
Failure announced(Failure failure);

struct CauseAndRemedy {
  std::string cause;
  std::optional<std::string> remedy;
};

/// Messages have the form "cause; remedy". A semicolon within quotes, or within one of the words
/// that the user gave, is part of a name.
CauseAndRemedy split_remedy(const std::string& message, std::span<const std::string> given = {});

}  // namespace roofline::cli
