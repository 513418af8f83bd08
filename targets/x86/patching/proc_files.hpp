// What /proc says about another process. One that has ended has nothing.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace roofline::x86 {

/// `name` is under the process's or thread's folder, as in "maps".
std::string read_proc_file(pid_t id, std::string_view name);

/// The letter of its state: 'R' if it runs or wants to, and 0 if it is gone or a zombie.
char state_of_thread(pid_t process, pid_t thread);

/// The value of a line of its "status", such as "TracerPid".
std::string status_field(pid_t id, std::string_view name);

std::vector<pid_t> threads_of(pid_t process);
std::vector<pid_t> children_of(pid_t process, pid_t thread);

}  // namespace roofline::x86
