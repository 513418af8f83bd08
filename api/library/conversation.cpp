// The library's end of a request to its child.
#include "api/library/conversation.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "api/channel.hpp"
#include "api/library/failure.hpp"
#include "roofline/formats/files.hpp"

namespace roofline::library {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick(100);
constexpr milliseconds kPause(2);

thread_local bool inside_hook = false;

/// Found at load time, since the loader's name for us may be relative to a folder that is left.
const struct OwnFolder {
  OwnFolder() noexcept {
    if (Dl_info info{};
        dladdr(this, &info) == 0 || realpath(info.dli_fname, path.data()) == nullptr) {
      path[0] = '\0';
    }
  }
  std::array<char, PATH_MAX> path{};
} own_file;

void tick(const Hook& hook) {
  static_cast<void>(hook.fire({ROOFLINE_WAITING, "", nullptr, kUnknown}));
}

/// The caller may have closed its standard streams, whose numbers the child needs.
File above_standard(int descriptor) {
  const File first(descriptor);
  File moved(descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 3));
  if (moved.descriptor() < 0) {
    throw Error(fmt::format("cannot open a channel to a child process: {}", system_message(errno)));
  }
  return moved;
}

class Child {
 public:
  /// Unlike `fork`, this runs none of the caller's handlers and copies no page table.
  Child(const File& socket, const File& errors) {
    std::string program =
        std::filesystem::path(own_file.path.data()).parent_path() / "roofline/roofline-library";
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors.descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors.descriptor(), STDERR_FILENO);
    // In a group of its own it gets no Ctrl-C: what that means is for the caller to say.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    const std::array<char*, 2> arguments = {program.data(), nullptr};
    const int code =
        posix_spawn(&id_, program.c_str(), &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (code != 0) {
      throw Error(fmt::format("cannot start {}, which belongs beside the library: {}", program,
                              system_message(code)));
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  /// One that is still at work gets some time to remove its files.
  ~Child() {
    constexpr int kPatience = 500;
    for (int pause = 0; !has_ended(); ++pause) {
      if (pause % kPatience == 0) {
        kill(id_, pause == 0 ? SIGTERM : SIGKILL);
      }
      std::this_thread::sleep_for(kPause);
    }
  }

  /// The caller may have waited for it in our place, so its status is never used.
  bool has_ended(int flags = WNOHANG) {
    has_ended_ = has_ended_ || TEMP_FAILURE_RETRY(waitpid(id_, nullptr, flags)) != 0;
    return has_ended_;
  }

 private:
  pid_t id_ = 0;
  bool has_ended_ = false;
};

/// The start of what the child and its compilers printed, on lines of its own.
std::string printed_to(const File& errors) {
  constexpr std::size_t kMostBytes = 4000;
  std::string text(kMostBytes, '\0');
  text.resize(std::max<ssize_t>(0, pread(errors.descriptor(), text.data(), text.size(), 0)));
  text.erase(text.find_last_not_of('\n') + 1);
  return text.empty() ? "" : "\n" + text;
}

/// Passes the events to the hook, and returns the last message. That is null if the child died.
Json relay(api::Channel& channel, Child& child, const Hook& hook) {
  for (bool has_ended = false;;) {
    // A process that another thread forked may hold the child's end open.
    if (!channel.is_ready(kTick)) {
      if (has_ended) {
        return {};
      }
      has_ended = child.has_ended();
      tick(hook);
      continue;
    }
    Json message = channel.receive();
    if (!message.contains("event")) {
      return message;
    }
    const auto text = message.at("text").get<std::string>();
    const auto failure = message.value("failure", "");
    const bool goes_on =
        hook.fire({message.at("event"), text.c_str(), failure.empty() ? nullptr : failure.c_str(),
                   message.value("value", kUnknown)});
    if (message.contains("asks")) {
      channel.send(goes_on);
    }
  }
}

}  // namespace

bool Hook::fire(const RooflineEvent& event) const {
  if (function == nullptr || inside_hook) {
    return true;
  }
  struct Inside {
    Inside() { inside_hook = true; }
    ~Inside() { inside_hook = false; }
  };
  RooflineReply reply = ROOFLINE_CANCEL;
  try {
    const Inside inside;
    reply = function(&event, data);
  } catch (...) {
    if (!std::current_exception()) {
      throw;  // The thread is being cancelled.
    }
  }
  if (reply != ROOFLINE_CONTINUE && reply != ROOFLINE_SKIP) {
    throw Failure(ROOFLINE_CANCELLED, "the hook cancelled the call");
  }
  return reply == ROOFLINE_CONTINUE;
}

bool is_inside_hook() {
  return inside_hook;
}

Turn::Turn(Holder& holder, const Hook& hook) : holder_(inside_hook ? nullptr : &holder) {
  const pid_t own = getpid();
  for (int pauses = 1; holder_ != nullptr && holder.exchange(own) == own; ++pauses) {
    std::this_thread::sleep_for(kPause * std::min(pauses, 10));
    if (pauses % (kTick / kPause / 10) == 0) {
      tick(hook);
    }
  }
}

Turn::~Turn() {
  if (holder_ != nullptr) {
    *holder_ = 0;
  }
}

Json ask_child(const Json& request, const Hook& hook, std::span<const std::string_view> blobs) {
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  File ours(ends[0]);
  File theirs = above_standard(ends[1]);
  const File errors = above_standard(memfd_create("roofline", MFD_CLOEXEC));
  Child child(theirs, errors);
  theirs = File();
  api::Channel channel(std::move(ours));
  channel.send(request);
  for (const std::string_view blob : blobs) {
    channel.send_bytes(blob);
  }
  Json last = relay(channel, child, hook);
  if (last.is_null()) {
    throw Error("the library's child process ended without an answer" + printed_to(errors));
  }
  child.has_ended(0);
  if (last.contains("status")) {
    throw Failure(last["status"], last["message"].get<std::string>() + printed_to(errors));
  }
  return std::move(last["answer"]);
}

}  // namespace roofline::library
