// The library's child, whose standard input is the socket.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "api/library_child.hpp"
#include "cli/interrupts.hpp"

int main() {
  using namespace roofline;
  try {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    // The caller's files must not stay open for as long as we run.
    syscall(SYS_close_range, 3, ~0U, 0);
    const api::Channel channel{File(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3))};
    const Json request = channel.receive();
    // The other requests leave no files behind, so a signal may just end them.
    if (request.at("do") == "analyze") {
      cli::catch_interrupts();
    }
    api::serve_library(channel, request, api::own_installation(), cli::interrupts());
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "roofline-library is started by libroofline: " << error.what() << "\n";
    return 1;
  }
}
