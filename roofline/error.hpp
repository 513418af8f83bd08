// The one way that the libraries fail.
#pragma once

#include <stdexcept>

namespace roofline {

/// Its message names the cause, the file if there is one, and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request itself was wrong: an unknown name, or options that contradict each other.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The device lacks a dtype, unit, level or number of threads that was named.
class NoSuchRoof : public UsageError {
 public:
  using UsageError::UsageError;
};

/// A figure is not cached, and measuring is forbidden.
class NotMeasured : public Error {
 public:
  using Error::Error;
};

}  // namespace roofline
