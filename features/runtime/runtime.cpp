// Linked into profiled programs: hands out counters and records accesses. It needs only libc, and
// never calls `malloc`, which the program may have replaced with counted code.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "features/runtime/abi.hpp"

namespace roofline::abi {
namespace {

/// What a forked child must replace. Kept in private memory, where the parent cannot change it.
struct Attachment {
  Counters* counters;
  void* marker;
  Offset record;
};

constexpr std::size_t kMostAttachments = 1 << 15;

struct Thread {
  bool started;
  Slot* slot;  ///< Null if the thread is not profiled.
  Attachment* attachments;
  std::size_t attachment_count;
  Ring* ring;
  std::uint64_t ring_written;
  std::uint64_t ring_limit;  ///< There is room until `ring_written` reaches it.
};

// A process has one mapping, and instrumented code passes no context to find it by.
Header* header = nullptr;
pthread_key_t thread_key;
pthread_once_t opened = PTHREAD_ONCE_INIT;
[[gnu::tls_model("initial-exec")]] thread_local Thread self;

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

std::size_t whole_pages(std::size_t bytes) {
  return (bytes + kPageBytes - 1) & ~(kPageBytes - 1);
}

std::size_t block_bytes(std::uint64_t counter_count) {
  return whole_pages(sizeof(Counters) + (counter_count * sizeof(std::uint64_t)));
}

void* map_private(std::size_t bytes, void* address = nullptr) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* memory = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED) {
    std::abort();
  }
  return memory;
}

Offset allocate(std::size_t bytes) {
  const Offset offset = header->allocated.fetch_add(whole_pages(bytes));
  if (offset + whole_pages(bytes) > header->mapping_bytes) {
    header->overflowed = true;
    return 0;
  }
  return offset;
}

Slot* claim_slot() {
  const pid_t process = getpid();
  for (std::uint32_t index = 0; index < kSlotCount; ++index) {
    std::int32_t vacant = 0;
    if (header->slots[index].process.compare_exchange_strong(vacant, process)) {
      std::uint32_t used = header->slots_used;
      while (used <= index && !header->slots_used.compare_exchange_weak(used, index + 1)) {
      }
      return &header->slots[index];
    }
  }
  header->overflowed = true;
  return nullptr;
}

Offset record_of(Module& module) {
  if (module.record == 0) {
    // Two threads may both write a record; either serves.
    if (const Offset offset = allocate(sizeof(ModuleRecord) + module.manifest_bytes)) {
      auto* record = at<ModuleRecord>(header, offset);
      *record = {.manifest_bytes = module.manifest_bytes, .counter_count = module.counter_count};
      std::memcpy(record + 1, module.manifest, module.manifest_bytes);
      module.record = offset;
    }
  }
  return module.record;
}

Counters* counters_of(Slot& slot, Offset record) {
  for (Offset offset = slot.first_counters; offset != 0;) {
    auto* counters = at<Counters>(header, offset);
    if (counters->record == record) {
      return counters;
    }
    offset = counters->next;
  }
  const Offset offset = allocate(block_bytes(at<ModuleRecord>(header, record)->counter_count));
  if (offset == 0) {
    return nullptr;
  }
  auto* counters = at<Counters>(header, offset);
  counters->record = record;
  counters->next = slot.first_counters;
  slot.first_counters = offset;
  return counters;
}

void end_thread(void* /*key_value*/) {
  if (self.slot != nullptr) {
    self.slot->marker = kOutside;
    self.slot->process = 0;
  }
  munmap(self.attachments, kMostAttachments * sizeof(Attachment));
  self = {.started = true};
}

void end_process() {
  if (getppid() == header->profiler_process) {
    header->exited = true;
  }
}

/// Makes `address` show the shared pages at `shared`, or private ones if there are none.
void show_at(void* address, void* shared, std::size_t bytes) {
  if (shared == nullptr ||
      mremap(shared, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, address) == MAP_FAILED) {
    map_private(bytes, address);
    header->overflowed = true;
  }
}

/// The child's registers still point at the parent's counters, so its own are mapped over those.
void after_fork() {
  const KeepErrno keep;
  if (self.slot == nullptr) {
    return;
  }
  void* fresh_view = mremap(header, 0, header->mapping_bytes, MREMAP_MAYMOVE);
  const bool has_view = fresh_view != MAP_FAILED;
  if (has_view) {
    header = static_cast<Header*>(fresh_view);
  }
  self.slot = has_view ? claim_slot() : nullptr;
  self.ring = nullptr;
  self.ring_limit = self.ring_written;
  for (std::size_t i = 0; i < self.attachment_count; ++i) {
    const Attachment& old = self.attachments[i];
    show_at(old.marker, self.slot, kPageBytes);
    show_at(old.counters, self.slot ? counters_of(*self.slot, old.record) : nullptr,
            block_bytes(at<ModuleRecord>(header, old.record)->counter_count));
    old.counters->marker = static_cast<std::atomic<std::uint64_t>*>(old.marker);
  }
}

void open_mapping() {
  const char* path = std::getenv(kMappingVariable);
  const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) {
    return;
  }
  struct stat status = {};
  void* memory = MAP_FAILED;
  if (fstat(file, &status) == 0 && static_cast<std::size_t>(status.st_size) > sizeof(Header)) {
    memory = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  close(file);
  if (memory == MAP_FAILED || static_cast<Header*>(memory)->magic != kMagic) {
    return;
  }
  madvise(memory, status.st_size, MADV_DONTDUMP);
  header = static_cast<Header*>(memory);
  pthread_key_create(&thread_key, end_thread);
  pthread_atfork(nullptr, nullptr, after_fork);
  std::atexit(end_process);
}

void start_thread() {
  self.started = true;
  pthread_once(&opened, open_mapping);
  self.slot = header ? claim_slot() : nullptr;
  if (self.slot != nullptr) {
    self.attachments = static_cast<Attachment*>(map_private(kMostAttachments * sizeof(Attachment)));
    pthread_setspecific(thread_key, &self);
  }
}

Counters* attach(Module& module) {
  const KeepErrno keep;
  if (!self.started) {
    start_thread();
  }
  const Offset record =
      self.slot && self.attachment_count < kMostAttachments ? record_of(module) : 0;
  if (Counters* counters = record ? counters_of(*self.slot, record) : nullptr) {
    counters->marker = &self.slot->marker;
    self.attachments[self.attachment_count++] = {counters, self.slot, record};
    return counters;
  }
  // Nobody reads these. One counter more serves as the marker.
  auto* counters = static_cast<Counters*>(map_private(block_bytes(module.counter_count + 1)));
  counters->marker =
      reinterpret_cast<std::atomic<std::uint64_t>*>(counters + 1) + module.counter_count;
  return counters;
}

/// False if this thread's accesses have nowhere to go.
[[gnu::noinline]] bool wait_for_room() {
  if (self.slot == nullptr) {
    return false;
  }
  if (self.ring == nullptr) {
    if (self.slot->ring == 0) {
      self.slot->ring = allocate(sizeof(Ring));
    }
    if (self.slot->ring == 0) {
      return false;
    }
    self.ring = at<Ring>(header, self.slot->ring);
    self.ring_written = self.ring->written;
  }
  const KeepErrno keep;
  constexpr timespec kPause = {.tv_sec = 0, .tv_nsec = 20'000};
  while ((self.ring_limit = self.ring->read + kRingAccesses) <= self.ring_written) {
    if (kill(header->profiler_process, 0) != 0 && errno == ESRCH) {
      self.slot = nullptr;
      return false;
    }
    nanosleep(&kPause, nullptr);
  }
  return true;
}

void push(std::uint64_t address, std::uint64_t tag) {
  if (self.ring_written >= self.ring_limit && !wait_for_room()) {
    return;
  }
  self.ring->accesses[self.ring_written % kRingAccesses] = {.address = address, .tag = tag};
  self.ring->written.store(++self.ring_written, std::memory_order_release);
}

}  // namespace
}  // namespace roofline::abi

extern "C" roofline::abi::Counters* roofline_rt_attach(roofline::abi::Module* module) {
  return roofline::abi::attach(*module);
}

/// Stands in for a call that an older OpenMP library lacks and does not need.
extern "C" void roofline_rt_nothing() {}

extern "C" void roofline_rt_trace(std::uint64_t address, std::uint64_t bytes, std::uint64_t tag) {
  using namespace roofline::abi;
  if (bytes > kMostAccessBytes) {
    tag |= kBulk;
  }
  while (bytes > 0) {
    // Pieces end on a page, so that no line is split between two of them.
    const std::uint64_t piece = std::min(bytes, kMostAccessBytes - (address % kMostAccessBytes));
    push(address, tag | piece);
    address += piece;
    bytes -= piece;
  }
}
