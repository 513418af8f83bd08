// Starts child processes. No shell is involved, and none outlives its owner.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/family.hpp"
#include "roofline/formats/open_file.hpp"

namespace roofline::api {

/// The signals that the user sent to stop us. The program's handler counts them here.
struct Interrupts {
  std::atomic<int> count = 0;
  std::atomic<int> last_signal = 0;
  std::atomic<bool> from_terminal = false;  ///< Then our children got it too.
};

/// False for null, which stands for a program that catches no signals.
inline bool was_interrupted(const Interrupts* interrupts) {
  return interrupts != nullptr && interrupts->count > 0;
}

using Seconds = std::chrono::duration<double>;

struct Command {
  std::vector<std::string> arguments;              ///< The first is the program's path.
  std::map<std::string, std::string> environment;  ///< Added to ours.
  int input = -1;                                  ///< Descriptors; -1 inherits ours.
  int output = -1;
  int errors = -1;
  const Interrupts* interrupts = nullptr;  ///< The first is passed on, and the second kills.
  std::optional<Seconds> time_limit;       ///< Then it is killed.
  bool fixes_addresses = false;  ///< They are then the same in each run, if the system allows that.
  int signal_at_our_death = SIGKILL;
  std::vector<int> cpus;  ///< The only ones that it may run on. Empty leaves it ours.
};

struct Ending {
  int exit_code = 0;
  int signal = 0;
  bool interrupted = false;  ///< The user asked to stop while it ran.
  bool timed_out = false;

  /// As a shell reports it.
  [[nodiscard]] int status() const { return signal != 0 ? 128 + signal : exit_code; }
};

/// "exited with status 3", "was ended by SIGSEGV (Segmentation fault)".
std::string describe(const Ending& ending);

/// All that it starts ends with it, unless it ends by itself.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  bool is_running();
  Ending wait();

 private:
  void pass_on_interrupts();

  Family family_;
  pid_t id_ = 0;
  const Interrupts* interrupts_;
  int interrupts_seen_ = 0;
  bool interrupted_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<Seconds> time_limit_;
  std::optional<Ending> ending_;
};

/// Of the calling thread. An empty list changes nothing.
void restrict_to_cpus(const std::vector<int>& cpus);
std::vector<int> allowed_cpus();

/// As `exec` takes them.
std::vector<char*> pointers_to(std::vector<std::string>& texts);

}  // namespace roofline::api
