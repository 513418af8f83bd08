// What /proc says about another process.
#include "system/proc_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "roofline/files/open_file.hpp"
#include "roofline/text/parse.hpp"

namespace roofline {
namespace {

std::uint64_t field_of_stat(const std::string& text, int number) {
  // The first two end with the name's bracket.
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < number; ++field) {
    fields >> skipped;
  }
  std::uint64_t value = 0;
  fields >> value;
  return value;
}

char state_in_stat(const std::string& text) {
  const std::size_t name_end = text.rfind(") ");
  const char state = name_end != std::string::npos ? text[name_end + 2] : 'X';
  return state == 'Z' || state == 'X' ? '\0' : state;
}

std::string stat_of_thread(pid_t process, pid_t thread) {
  return read_proc_file(process, fmt::format("task/{}/stat", thread));
}

}  // namespace

std::string read_proc_file(pid_t id, std::string_view name) {
  std::string text;
  const File file(open(fmt::format("/proc/{}/{}", id, name).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(file.descriptor(), piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), size);
  }
  return text;
}

char state_of_thread(pid_t process, pid_t thread) {
  return state_in_stat(stat_of_thread(process, thread));
}

std::optional<int> cpu_of_running(pid_t thread) {
  constexpr int kProcessor = 39;
  const std::string text = stat_of_thread(thread, thread);
  return state_in_stat(text) == 'R'
             ? std::optional(static_cast<int>(field_of_stat(text, kProcessor)))
             : std::nullopt;
}

std::string status_field(pid_t id, std::string_view name) {
  const std::string text = read_proc_file(id, "status");
  const std::size_t line = text.find(fmt::format("\n{}:", name));
  if (line == std::string::npos) {
    return "";
  }
  const std::size_t start = line + name.size() + 2;
  return std::string(trimmed(std::string_view(text).substr(start, text.find('\n', start) - start)));
}

int status_number(pid_t id, std::string_view name) {
  return std::stoi("0" + status_field(id, name));
}

std::string program_of(pid_t process) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), ignored);
}

std::uint64_t stat_field(pid_t process, int number) {
  return field_of_stat(read_proc_file(process, "stat"), number);
}

std::uint64_t minor_faults_of(pid_t process, pid_t thread) {
  constexpr int kMinorFaults = 10;
  return field_of_stat(stat_of_thread(process, thread), kMinorFaults);
}

std::string name_of(pid_t process) {
  std::string name = read_proc_file(process, "comm");
  return name.erase(name.find_last_not_of('\n') + 1);
}

std::optional<CpuUse> cpu_use_of(pid_t process, pid_t thread) {
  std::uint64_t nanoseconds = 0;
  std::uint64_t waited = 0;
  std::uint64_t slices = 0;
  std::istringstream(read_proc_file(process, fmt::format("task/{}/schedstat", thread))) >>
      nanoseconds >> waited >> slices;
  const CpuUse use{static_cast<double>(nanoseconds) / 1e9, slices,
                   static_cast<double>(waited) / 1e9};
  return slices > 0 ? std::optional(use) : std::nullopt;
}

std::optional<double> cpu_seconds_of(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  if (DIR* folder = opendir(fmt::format("/proc/{}/task", process).c_str())) {
    for (const dirent* entry = readdir(folder); entry != nullptr; entry = readdir(folder)) {
      if (entry->d_name[0] != '.') {
        threads.push_back(std::stoi(entry->d_name));
      }
    }
    closedir(folder);
  }
  return threads;
}

std::vector<pid_t> children_of(pid_t process, pid_t thread) {
  std::istringstream list(read_proc_file(process, fmt::format("task/{}/children", thread)));
  return {std::istream_iterator<pid_t>(list), {}};
}

}  // namespace roofline
