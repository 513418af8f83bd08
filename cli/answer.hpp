// What a command prints on standard output. With `--format json` that is always one document.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/source/safe_text.hpp"
#include "cli/failure.hpp"
#include "microbench/peak_cache.hpp"

namespace roofline::cli {

/// A JSON document is held back until the command ends, since a failure may still be added to it.
class Answer {
 public:
  /// `words` are those of the command line.
  explicit Answer(std::vector<std::string> words) : words_(std::move(words)) {}

  /// From now on, a signal that ends the process prints a `roofline-error` first.
  void use_json();
  [[nodiscard]] bool is_json() const { return is_json_; }

  /// Prints the command's result, or holds it back. Throws if it cannot be written.
  void give(std::string text);

  /// Scripts save the document, so its messages must hide what its result does.
  void filter_messages(analysis::MessageFilter filter) { filter_ = std::move(filter); }

  /// For a rank of a job whose result another rank prints.
  void leave_to_another() { is_finished_ = true; }

  /// The console's, which also keeps the notes and warnings for the document.
  microbench::Observer observer();

  /// Prints the JSON document, with the failure under `error`. Only the first call prints.
  void finish(std::optional<Failure> failure);

 private:
  std::vector<std::string> words_;
  bool is_json_ = false;
  bool is_finished_ = false;
  analysis::MessageFilter filter_ = [](std::string& /*message*/) {};
  std::string document_;
  std::vector<std::pair<std::string_view, std::string>> messages_;  ///< Each after its level.
};

}  // namespace roofline::cli
