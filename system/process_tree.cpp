// Finds processes by their environment, and ends them.
//
// The guard is a fork of a process that may have threads, so nothing that it calls allocates.
#include "system/process_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <random>

namespace roofline {
namespace {

/// Only our own user's environments can be read, and that of a process which has ended is empty.
bool has_variable(pid_t process, std::string_view variable) {
  std::array<char, 32> path{};
  std::snprintf(path.data(), path.size(), "/proc/%d/environ", process);
  const File file(open(path.data(), O_RDONLY | O_CLOEXEC));
  std::array<char, 16384> piece{};
  bool found = false;
  // The pieces overlap, so that one of them holds it whole.
  for (off_t start = 0; !found; start += std::ssize(piece) - std::ssize(variable)) {
    const ssize_t size = pread(file.descriptor(), piece.data(), piece.size(), start);
    found = size > 0 && std::string_view(piece.data(), size).find(variable) != std::string::npos;
    if (size < std::ssize(piece)) {
      break;
    }
  }
  return found;
}

/// Returns whether there was any.
bool signal_members(std::string_view variable, int signal) {
  const File folder(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 8192> entries{};
  bool found = false;
  for (ssize_t size = 0;
       (size = syscall(SYS_getdents64, folder.descriptor(), entries.data(), entries.size())) > 0;) {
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

void keep_guard(std::string_view variable) {
  // What is sent to our group must not end it.
  setsid();
  if (char nothing = 0; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &nothing, 1)) == 0) {
    end_members(variable);
  }
}

std::string unique_variable() {
  std::random_device random;
  return fmt::format("ROOFLINE_FAMILY_{:08X}{:08X}=1", random(), random());
}

}  // namespace

ProcessTree::ProcessTree()
    : variable_(unique_variable()), guard_("family-guard", [this] { keep_guard(variable_); }) {}

void ProcessTree::end() const {
  end_members(variable_);
}

}  // namespace roofline
