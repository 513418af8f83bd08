// The file of a process's records.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "targets/cuda/hook/hook.hpp"

namespace roofline::cuda::hook {
namespace {

/// With a `FILE`, a forked child would write its copy of the buffer again when it exits.
struct Records {
  std::mutex mutex;
  std::string folder;
  int file = -1;
  pid_t owner = 0;
  std::string pending;
  std::size_t bytes = 0;
};

void write_all(int file, std::string_view bytes) {
  for (ssize_t done = 0; !bytes.empty() && (done = write(file, bytes.data(), bytes.size())) > 0;) {
    bytes.remove_prefix(done);
  }
}

void write_pending(Records& records) {
  if (getpid() == records.owner) {
    write_all(records.file, records.pending);
  }
  records.pending.clear();
}

}  // namespace

Line::~Line() {
  constexpr std::size_t kMostPending = 1 << 16;
  auto& records = lasting<Records>();
  const std::scoped_lock lock(records.mutex);
  // Reading the records takes several times their size in memory.
  constexpr std::size_t kMostBytes = std::size_t{256} << 20;
  const bool was_full = records.bytes > kMostBytes;
  if (was_full && text_ != "end") {
    return;
  }
  records.bytes += text_.size() + 1;
  records.pending.append(text_).push_back('\n');
  if (!was_full && records.bytes > kMostBytes) {
    records.pending +=
        "problem a process's records passed 256 MiB, so its later kernels are missing\n";
  }
  if (records.pending.size() > kMostPending) {
    write_pending(records);
  }
}

Line& Line::operator<<(std::uint64_t number) {
  std::array<char, 21> digits = {' '};
  text_.append(digits.data(), std::to_chars(digits.begin() + 1, digits.end(), number).ptr);
  return *this;
}

Line& Line::operator<<(std::string_view text) {
  text_.append(" ").append(text);
  std::ranges::replace(text_, '\n', ' ');
  return *this;
}

Line& Line::hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  text_ += ' ';
  for (const unsigned char byte : bytes) {
    text_.append({kDigits[byte / 16], kDigits[byte % 16]});
  }
  return *this;
}

bool open_records() {
  auto& records = lasting<Records>();
  const char* folder = std::getenv(kGpuFolderVariable);
  if (folder == nullptr || records.file >= 0) {
    return false;
  }
  records.folder = folder;
  std::string path = records.folder + "/" + kActivityPrefix + "XXXXXX";
  records.file = mkostemp(path.data(), O_CLOEXEC);
  records.owner = getpid();
  Line("process") << records.owner;
  return records.file >= 0;
}

void flush_records() {
  auto& records = lasting<Records>();
  const std::scoped_lock lock(records.mutex);
  write_pending(records);
}

void save_file(const std::string& name, std::string_view bytes) {
  const std::string path = lasting<Records>().folder + "/" + name;
  if (const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
      file >= 0) {
    write_all(file, bytes);
    close(file);
  }
}

std::uint64_t this_thread() {
  thread_local const std::uint64_t own = syscall(SYS_gettid);
  return own;
}

}  // namespace roofline::cuda::hook
