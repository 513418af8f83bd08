// What /proc says about another process. One that has ended has nothing.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace roofline {

/// `name` is under the process's or thread's folder, as in "maps".
std::string read_proc_file(pid_t id, std::string_view name);

/// The letter of its state: 'R' if it runs or wants to, and 0 if it is gone or a zombie.
char state_of_thread(pid_t process, pid_t thread);

/// The CPU on which it runs, or for which it waits. Nothing if it does neither.
std::optional<int> cpu_of_running(pid_t thread);

/// The value of a line of its "status", such as "TracerPid".
std::string status_field(pid_t id, std::string_view name);
/// The number that such a value starts with, or 0.
int status_number(pid_t id, std::string_view name);

/// The path of its executable.
std::string program_of(pid_t process);

/// As `ps` shows it.
std::string name_of(pid_t process);

struct CpuUse {
  double seconds = 0;         ///< While the thread runs, it lags by up to a tick.
  std::uint64_t slices = 0;   ///< How often it was given a CPU.
  double waited_seconds = 0;  ///< For a CPU, until it last got one.
};
/// Nothing also if the kernel keeps no such statistics.
std::optional<CpuUse> cpu_use_of(pid_t process, pid_t thread);
/// Of all its threads, with those that have ended.
std::optional<double> cpu_seconds_of(pid_t process);

/// A number of its "stat", by its field's number in proc(5), from 4 on.
std::uint64_t stat_field(pid_t process, int number);

/// The page faults that needed no disk.
std::uint64_t minor_faults_of(pid_t process, pid_t thread);

std::vector<pid_t> threads_of(pid_t process);
std::vector<pid_t> children_of(pid_t process, pid_t thread);

}  // namespace roofline
