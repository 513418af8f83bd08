// What makes it unsafe to stop a process, or to patch a piece of its code.
#include "targets/x86/patching/obstacles.hpp"

#include <fmt/format.h>
#include <linux/kcmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "features/x86/mnemonics.hpp"
#include "roofline/formats/files.hpp"
#include "targets/x86/patching/proc_files.hpp"

namespace roofline::x86 {
namespace {

/// It shows as a library, or linked into the program.
struct Runtime {
  std::string_view libraries;  ///< Starts of names, separated by spaces.
  std::string_view symbol;
};

constexpr Runtime kLeakSanitizer = {"libasan. liblsan. libclang_rt.asan", "__lsan_do_leak_check"};
// These move their generated code, or read what it holds.
constexpr auto kCollectors = std::to_array<Runtime>({{"libjvm. libj9vm", "JNI_CreateJavaVM"},
                                                     {"libnode. libv8.", "_ZN2v87Isolate"},
                                                     {"libmozjs libxul.", "_ZN2js3jit"}});

bool has(const Runtime& runtime, pid_t thread, const AddressSpace& space, CodeFiles& files) {
  std::error_code ignored;
  const std::string program =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", thread), ignored);
  return std::ranges::any_of(space.segments(), [&](const Segment& segment) {
    if (segment.permissions[2] != 'x' || segment.inode == 0) {
      return false;
    }
    return segment.path == program
               ? files.file_of(thread, segment)->defines(runtime.symbol)
               : machine_code::starts_with_any(segment.path.substr(segment.path.rfind('/') + 1),
                                               runtime.libraries);
  });
}

bool has_limited_memory(pid_t process) {
  rlimit limit{};
  return prlimit(process, RLIMIT_AS, nullptr, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
         limit.rlim_cur < std::stoull("0" + status_field(process, "VmSize")) * 1024 + (256 << 20);
}

}  // namespace

std::optional<std::string> obstacle_to_sampling(pid_t thread, const AddressSpace& space,
                                                CodeFiles& files) {
  if (has(kLeakSanitizer, thread, space, files)) {
    return "it has LeakSanitizer, which needs ptrace for itself";
  }
  return std::nullopt;
}

std::optional<std::string> obstacle_to_calls(pid_t thread) {
  for (const char* field : {"Seccomp", "Seccomp_filters"}) {
    // A thread that has ended has none.
    if (const std::string own = status_field(thread, field);
        !own.empty() && own != status_field(getpid(), field)) {
      return "the program filters its own system calls";
    }
  }
  return std::nullopt;
}

std::optional<std::string> obstacle_to_patching(pid_t thread, const AddressSpace& space,
                                                const CodeOrigin& origin, CodeFiles& files) {
  const Segment& segment = origin.segment;
  if (segment.permissions != "r-xp" || segment.path.starts_with("/memfd:")) {
    return "its memory is writable or shared, so that it could be rewritten unseen";
  }
  if (segment.inode == 0 && std::ranges::any_of(kCollectors, [&](const Runtime& runtime) {
        return has(runtime, thread, space, files);
      })) {
    return "its runtime moves and reads the code that it generates";
  }
  if (origin.file != nullptr && origin.file->has_section("__rseq_cs")) {
    return "its file has restartable sequences, which only work where they are";
  }
  if (auto obstacle = obstacle_to_calls(thread)) {
    return obstacle;
  }
  if (has_limited_memory(thread)) {
    return "the program is near its limit of memory (ulimit -v)";
  }
  return std::nullopt;
}

bool share_memory(pid_t one, pid_t other) {
  return syscall(SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0;
}

bool shares_memory_with_parent_or_child(pid_t process) {
  const std::string parent = status_field(process, "PPid");
  std::vector<pid_t> kin = {parent.empty() ? 0 : std::stoi(parent)};
  for (const pid_t thread : threads_of(process)) {
    std::ranges::copy(children_of(process, thread), std::back_inserter(kin));
  }
  return std::ranges::any_of(kin, [&](pid_t other) { return share_memory(process, other); });
}

std::optional<std::string> why_not_attached(pid_t thread, int failure) {
  if (status_field(thread, "VmSize").empty()) {
    return std::nullopt;
  }
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  if (const std::string tracer = status_field(thread, "TracerPid"); tracer != "0") {
    return "it is traced already, as by a debugger";
  }
  if (scope > 1) {
    return "the system forbids ptrace; allow it with: sysctl kernel.yama.ptrace_scope=1";
  }
  return fmt::format(
      "ptrace failed ({}); a container must allow it (docker run --cap-add=SYS_PTRACE), and the "
      "program must not be set-user-ID or make itself undumpable",
      system_message(failure));
}

}  // namespace roofline::x86
