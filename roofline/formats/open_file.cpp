// The owner of a file descriptor.
#include "roofline/formats/open_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"

namespace roofline {

File::~File() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

File File::open(const std::filesystem::path& path, int flags) {
  File file(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (file.descriptor() < 0) {
    throw Error(fmt::format("cannot open {}: {}", path.string(), system_message(errno)));
  }
  return file;
}

File File::holding(const std::string& content) {
  File file(memfd_create("roofline", MFD_CLOEXEC));
  if (pwrite(file.descriptor(), content.data(), content.size(), 0) != std::ssize(content)) {
    throw Error(fmt::format("cannot make a temporary file: {}", system_message(errno)));
  }
  return file;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error(fmt::format("cannot make a pipe: {}", system_message(errno)));
  }
  return {File(ends[0]), File(ends[1])};
}

}  // namespace roofline
