// Reads and replaces whole files.
#include "roofline/formats/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "roofline/error.hpp"

namespace roofline {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view verb, const fs::path& path, int code) {
  throw Error(fmt::format("cannot {} {}: {}", verb, path.string(), system_message(code)));
}

/// Returns 0 or an `errno` value.
int write_all(const fs::path& path, int flags, std::string_view content) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (file < 0) {
    return errno;
  }
  int code = 0;
  while (!content.empty() && code == 0) {
    const ssize_t written = ::write(file, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno != EINTR) {
      code = errno;
    }
  }
  return ::close(file) != 0 && code == 0 ? errno : code;
}

bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(fs::status(path, ignored));
}

fs::path behind_links(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return error ? fs::absolute(path) : real;
}

}  // namespace

std::string system_message(int code) {
  return std::generic_category().message(code);
}

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) {
    fail("read", path, errno);
  }
  if (fs::is_directory(path)) {
    fail("read", path, EISDIR);
  }
  std::ostringstream content;
  content << in.rdbuf();
  return content.str();
}

void write_file(const fs::path& path, std::string_view content) {
  if (is_special(path)) {
    if (const int code = write_all(path, 0, content)) {
      fail("write", path, code);
    }
    return;
  }
  const fs::path real = behind_links(path);
  const fs::path draft = real.parent_path() / fmt::format(".roofline-{}.tmp", ::gettid());
  ::unlink(draft.c_str());
  int code = write_all(draft, O_CREAT | O_EXCL, content);
  if (code == 0 && ::rename(draft.c_str(), real.c_str()) != 0) {
    code = errno;
  }
  if (code != 0) {
    ::unlink(draft.c_str());
    fail("write", path, code);
  }
}

std::array<std::int64_t, 4> stamp_of(const char* path) {
  struct stat status = {};
  if (::stat(path, &status) != 0) {
    return {};
  }
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error); error) {
    throw Error(fmt::format("cannot make the folder '{}': {}", path.string(), error.message()));
  }
}

void require_writable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    fail("write", path, EISDIR);
  }
  const fs::path checked = is_special(path) ? path : behind_links(path).parent_path();
  if (::access(checked.c_str(), W_OK) != 0) {
    fail("write", path, errno);
  }
}

}  // namespace roofline
