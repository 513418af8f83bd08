// The profiler's side of the memory that it shares with a program.
#include "features/profile/mapping.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "roofline/formats/files.hpp"
#include "roofline/limits.hpp"

namespace roofline::profile {

Mapping::Mapping(std::uint64_t warm_up_calls, std::uint64_t traced_lines)
    : file_(memfd_create("roofline-profile", MFD_CLOEXEC)), warm_up_calls_(warm_up_calls) {
  void* memory = MAP_FAILED;
  if (file_.descriptor() >= 0 && ftruncate(file_.descriptor(), kBytes) == 0) {
    memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
  }
  if (memory == MAP_FAILED) {
    throw Error(fmt::format(
        "cannot make shared memory for the counters: {}; ulimit -v and -f must allow over 1 GiB",
        system_message(errno)));
  }
  header_ = static_cast<abi::Header*>(memory);
  header_->magic = abi::kMagic;
  header_->mapping_bytes = kBytes;
  header_->profiler_process = getpid();
  header_->warm_up_calls = warm_up_calls;
  header_->traced_lines = traced_lines;
  header_->allocated = sizeof(abi::Header);
}

Mapping::~Mapping() {
  munmap(header_, kBytes);
}

// A path, unlike an inherited descriptor, survives programs that close theirs.
std::string Mapping::path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), file_.descriptor());
}

void Mapping::check(const abi::ModuleRecord& record) {
  if (record.counter_count > limits::kModuleCounters.count()) {
    throw Error("the program overwrote its counters, or has " + limits::kModuleCounters.refusal());
  }
}

std::span<abi::Slot> Mapping::used_slots() const {
  return {header_->slots, std::min<std::size_t>(header_->slots_used, abi::kSlotCount)};
}

}  // namespace roofline::profile
