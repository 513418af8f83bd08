// The failures that the command line tells apart for scripts. To the library each is a plain Error.
#pragma once

#include <string>
#include <typeinfo>

#include "roofline/model/error.hpp"

namespace roofline {

/// A file that the user named is missing or wrong.
class BadInput : public Error {
 public:
  using Error::Error;
};

class CannotWrite : public Error {
 public:
  using Error::Error;
};

class NoCompiler : public Error {
 public:
  using Error::Error;
};

class CompilerFailed : public Error {
 public:
  CompilerFailed(Note note, std::string output)
      : Error(std::move(note)), output_(std::move(output)) {}

  /// Empty if it went to a terminal.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  std::string output_;
};

/// A program could not be found or executed.
class CannotStart : public Error {
 public:
  using Error::Error;
};

/// A spec's kernel could not be called, crashed, or ran past its time limit.
class CallFailed : public Error {
 public:
  using Error::Error;
};

/// Runs the step. An Error that has no kind of its own leaves it as a `Kind`.
template <class Kind, class Step>
auto failing_as(const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) {
      throw;
    }
    throw Kind(error.note());
  }
}

}  // namespace roofline
