// Starts and ends forked helpers.
#include "system/forked_helper.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "roofline/files/files.hpp"
#include "system/blocked_signals.hpp"
#include "system/channel.hpp"
#include "system/linux_calls.hpp"

namespace roofline {
namespace {

/// A message, with room for one descriptor.
struct Envelope {
  iovec content;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &content,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

ForkedHelper::ForkedHelper(const char* name, const std::function<void()>& job) {
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  const BlockedSignals blocked;
  id_ = fork();
  const int code = errno;
  if (id_ == 0) {
    prctl(PR_SET_NAME, name);
    dup2(theirs.descriptor(), STDIN_FILENO);
    close_descriptors_from(STDOUT_FILENO);
    job();
    _exit(0);
  }
  socket_ = id_ > 0 ? std::move(ours)
                    : throw Error("cannot start a child process: " + system_message(code));
}

ForkedHelper::~ForkedHelper() {
  if (id_ > 0) {
    kill(id_, SIGKILL);
    finish();
  }
}

void ForkedHelper::finish() {
  shutdown(socket(), SHUT_WR);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
  id_ = 0;
}

bool send_with_descriptor(int socket, std::span<const std::byte> message, int descriptor) {
  Envelope envelope{{const_cast<std::byte*>(message.data()), message.size()}};
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  envelope.header.msg_controllen *= descriptor >= 0 ? 1 : 0;
  return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL)) > 0;
}

bool receive_with_descriptor(int socket, std::span<std::byte> message, File& descriptor) {
  Envelope envelope{{message.data(), message.size()}};
  const bool has_one = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC)) > 0;
  int number = -1;
  if (const cmsghdr* rights = has_one ? CMSG_FIRSTHDR(&envelope.header) : nullptr) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  }
  descriptor = File(number);
  return has_one;
}

}  // namespace roofline
