// Holds signals back from the calling thread, for as long as one of these lives.
#pragma once

#include <pthread.h>

#include <csignal>
#include <span>

namespace roofline {

class BlockedSignals {
 public:
  /// Blocks all of them.
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  explicit BlockedSignals(std::span<const int> signals) {
    sigset_t some;
    sigemptyset(&some);
    for (const int signal : signals) {
      sigaddset(&some, signal);
    }
    pthread_sigmask(SIG_BLOCK, &some, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace roofline
