// Standard output and error.
#include "cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <iostream>

#include "roofline/files/files.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/text/parse.hpp"

namespace roofline::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

bool is_terminal(int stream) {
  return isatty(stream) != 0 && variable("TERM") != "dumb";
}

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const std::string locale = lower_case(variable(name)); !locale.empty()) {
      return locale.find("utf-8") != std::string::npos || locale.find("utf8") != std::string::npos;
    }
  }
  return false;
}

/// A bar on a terminal. In a log, a line now and then, once the wait has grown long.
class ProgressDisplay {
 public:
  void operator()(double share) {
    constexpr int kBarColumns = 30;
    constexpr std::chrono::seconds kLogInterval(5);
    const auto now = std::chrono::steady_clock::now();
    const bool finished = share > 0.9999;
    if (is_terminal(STDERR_FILENO)) {
      const std::string bar(static_cast<std::size_t>(share * kBarColumns), '#');
      std::cerr << kClearLine
                << (finished
                        ? ""
                        : fmt::format("measuring [{:<{}}] {:.0f}%", bar, kBarColumns, 100 * share));
    } else if (running_ && !finished && now - last_line_ > kLogInterval) {
      say(fmt::format("measuring: {:.0f}%", 100 * share));
      last_line_ = now;
    }
    last_line_ = running_ ? last_line_ : now;
    running_ = !finished;
  }

 private:
  bool running_ = false;
  std::chrono::steady_clock::time_point last_line_;
};

}  // namespace

Terminal output_terminal() {
  Terminal terminal{.unicode = locale_is_utf8(),
                    .colour = is_terminal(STDOUT_FILENO) && variable("NO_COLOR").empty()};
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    terminal.columns = size.ws_col;
  }
  if (int columns = 0; std::istringstream(variable("COLUMNS")) >> columns && columns > 0) {
    terminal.columns = columns;
  }
  return terminal;
}

void print(std::string_view text) {
  if (!(std::cout << text << std::flush)) {
    throw CannotWrite(fmt::format("cannot write to standard output: {}", system_message(errno)));
  }
}

void say(std::string_view text) {
  std::string lines = is_terminal(STDERR_FILENO) ? std::string(kClearLine) : "";
  for (const std::string& line : split(fmt::format("roofline: {}", text), "\n")) {
    lines += printable(line) + "\n";
  }
  std::cerr << lines;
}

microbench::Observer console_observer() {
  return {.note = [](const Note& note) { say(note.worded()); },
          .warning = [](const Note& note) { say("warning: " + note.worded()); },
          .progress = ProgressDisplay()};
}

}  // namespace roofline::cli
