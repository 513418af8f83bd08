// Counts the signals that ask a program to stop.
#include "cli/interrupts.hpp"

#include <csignal>

namespace roofline::cli {
namespace {

// A signal handler can reach nothing else.
api::Interrupts caught;

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int signal, siginfo_t* info, void* /*context*/) {
    caught.last_signal = signal;
    caught.from_terminal = info->si_code == SI_KERNEL;
    ++caught.count;
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, SIGHUP stays ignored.
    if (struct sigaction old = {};
        sigaction(signal, nullptr, &old) == 0 && (signal != SIGHUP || old.sa_handler != SIG_IGN)) {
      sigaction(signal, &action, nullptr);
    }
  }
  // A closed pipe or a limit on files must fail one write, and not end us before the result is
  // saved. Unlike SIG_IGN, a handler does not pass to the programs that we start.
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, [](int /*signal*/) {}) == SIG_IGN) {
      static_cast<void>(std::signal(signal, SIG_IGN));
    }
  }
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
}

const api::Interrupts& interrupts() {
  return caught;
}

}  // namespace roofline::cli
