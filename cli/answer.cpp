// Joins a command's JSON document, its messages and its failure.
#include "cli/answer.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>

#include "cli/console.hpp"
#include "roofline/formats/json.hpp"
#include "system/blocked_signals.hpp"
#include "system/interrupts.hpp"

namespace roofline::cli {
namespace {

Json failure_to_json(const Failure& failure, std::span<const std::string> words) {
  Json json = {{"kind", name(failure.kind)},
               {"message", failure.message},
               {"remedy", or_null(split_remedy(failure.message, words).remedy)},
               {"exit_status", failure.exit_status}};
  if (!failure.compiler_output.empty()) {
    json["compiler_output"] = failure.compiler_output;
  }
  return json;
}

std::string empty_error_document() {
  return to_text({{"format", "roofline-error"}, {"version", 1}});
}

/// Adds them to the text, since a result may be too large to parse again.
std::string with_keys(std::string document, const Json& keys) {
  if (!keys.empty()) {
    document.erase(document.rfind("\n}"));
    document += "," + to_text(keys).substr(1);
  }
  return document;
}

/// Such a note says only what roofline is busy with, and nothing about the result.
bool is_progress(std::string_view note) {
  return note.starts_with("running ") || note.starts_with("waiting ");
}

/// What the handler of fatal signals may read. It is never freed, since a signal can come during
/// the exit.
struct LastWords {
  pid_t process = getpid();
  std::map<int, std::string> by_signal;
  std::atomic<bool> is_too_late = false;  ///< The command's own document is on its way.
};
LastWords* last_words = nullptr;

void say_last_words(int signal) {
  // A child has this handler until it executes its program.
  if (getpid() == last_words->process && !last_words->is_too_late.exchange(true)) {
    const std::string& text = last_words->by_signal.find(signal)->second;
    [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace

void Answer::use_json() {
  is_json_ = true;
  last_words = new LastWords;
  const auto add = [](int signal, FailureKind kind, const char* message) {
    last_words->by_signal[signal] = with_keys(
        empty_error_document(), {{"error", failure_to_json({kind, message, 128 + signal}, {})}});
  };
  for (const int signal : kInterruptSignals) {
    add(signal, FailureKind::interrupted, "interrupted");
  }
  add(SIGXFSZ, FailureKind::output, "an output is past the limit on the size of files");
  for (const auto& [signal, text] : last_words->by_signal) {
    if (std::signal(signal, say_last_words) == SIG_IGN) {
      static_cast<void>(std::signal(signal, SIG_IGN));
    }
  }
}

void Answer::give(std::string text) {
  if (is_json_) {
    document_ = std::move(text);
  } else {
    print(text);
  }
}

microbench::Observer Answer::observer() {
  microbench::Observer observer = console_observer();
  observer.note = [this, show = observer.note](const Note& note) {
    if (!is_progress(note.text)) {
      messages_.emplace_back("note", note.worded());
    }
    show(note);
  };
  observer.warning = [this, show = observer.warning](const Note& note) {
    messages_.emplace_back("warning", note.worded());
    show(note);
  };
  return observer;
}

void Answer::finish(std::optional<Failure> failure) {
  if (!is_json_ || std::exchange(is_finished_, true)) {
    return;
  }
  Json keys = Json::object();
  for (auto& [level, text] : messages_) {
    filter_(text);
    // A result has its own warnings already.
    std::string quoted = to_text(text);
    quoted.pop_back();
    if (document_.find(quoted) == std::string::npos) {
      keys["messages"].push_back({{"level", level}, {"text", text}});
    }
  }
  if (failure) {
    filter_(failure->message);
    filter_(failure->compiler_output);
    keys["error"] = failure_to_json(*failure, words_);
  }
  const std::string text =
      with_keys(document_.empty() ? empty_error_document() : std::move(document_), keys);
  // No interrupt may cut a document short.
  const BlockedSignals blocked(kInterruptSignals);
  last_words->is_too_late = true;
  print(text);
}

}  // namespace roofline::cli
