// Finds processes by their environment, and ends them.
//
// The guard is a fork of a process that may have threads, so nothing that it calls allocates.
#include "api/family.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <random>

#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"

namespace roofline::api {
namespace {

/// Only our own user's environments can be read, and that of a process which has ended is empty.
bool has_variable(pid_t process, std::string_view variable) {
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/%d/environ", process);
  const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return false;
  }
  std::array<char, 16384> piece{};
  bool found = false;
  // The pieces overlap, so that one of them holds it whole.
  for (off_t start = 0; !found; start += std::ssize(piece) - std::ssize(variable)) {
    const ssize_t size = pread(file, piece.data(), piece.size(), start);
    found = size > 0 && std::string_view(piece.data(), size).find(variable) != std::string::npos;
    if (size < std::ssize(piece)) {
      break;
    }
  }
  close(file);
  return found;
}

/// Returns whether there was any.
bool signal_members(std::string_view variable, int signal) {
  const int folder = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 8192> entries{};
  bool found = false;
  for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      const char* name = entry->d_name;
      pid_t process = 0;
      std::from_chars(name, name + std::strlen(name), process);
      if (process > 0 && has_variable(process, variable)) {
        kill(process, signal);
        found = true;
      }
      at += entry->d_reclen;
    }
  }
  close(folder);
  return found;
}

void end_members(std::string_view variable) {
  constexpr int kPauseMilliseconds = 20;
  constexpr int kRoundsOfPatience = 50;
  // One that waits for a disk may not die at once, and one that forks needs another round.
  for (int round = 0; round < 2 * kRoundsOfPatience; ++round) {
    const int later = round < kRoundsOfPatience ? 0 : SIGKILL;
    if (!signal_members(variable, round == 0 ? SIGTERM : later)) {
      return;
    }
    poll(nullptr, 0, kPauseMilliseconds);
  }
}

[[noreturn]] void keep_guard(int lifeline, std::string_view variable) {
  // What is sent to our group or to our name must not end it, and it must hold no pipe or lock.
  setsid();
  prctl(PR_SET_NAME, "family-guard");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  dup2(lifeline, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  char nothing = 0;
  if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &nothing, 1)) == 0) {
    end_members(variable);
  }
  _exit(0);
}

}  // namespace

Family::Family() {
  std::random_device random;
  variable_ = fmt::format("ROOFLINE_FAMILY_{:08X}{:08X}=1", random(), random());
  std::array<int, 2> ends = {-1, -1};
  guard_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  const int code = errno;
  if (guard_ == 0) {
    keep_guard(ends[0], variable_);
  }
  close(ends[0]);
  lifeline_ = ends[1];
  if (guard_ < 0) {
    close(lifeline_);
    throw Error(fmt::format("cannot start a child process: {}", system_message(code)));
  }
}

Family::~Family() {
  kill(guard_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(guard_, nullptr, 0));
  close(lifeline_);
}

void Family::end() const {
  end_members(variable_);
}

}  // namespace roofline::api
