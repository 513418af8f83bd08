// The child process that does the library's work.
//
// It gets one request, which says what to `do`:
//   open     find the device, or read the machine file. The answer is part of each later request.
//   roof     the fastest figure of a `dtype` or `level`
//   analyze  a kernel, whose code and arrays follow
// It sends events, waits for a reply to each that `asks`, and ends with an `answer` or a `status`.
#pragma once

#include "api/channel.hpp"
#include "api/context.hpp"

namespace roofline::api {

void serve_library(const Channel& channel, const Json& request, const Installation& installation,
                   const Interrupts& interrupts);

/// The message, with any remedy that names a flag of the command put in the library's terms.
std::string for_the_caller(std::string message);

/// The part for `analyze`.
Json analyze_for_library(const Channel& channel, const Json& request,
                         const std::optional<Machine>& machine, const Context& context);

}  // namespace roofline::api
