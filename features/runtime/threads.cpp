// Hands out a slot to each thread and counters to each of its modules.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "features/runtime/state.hpp"

namespace roofline::abi {

constinit thread_local Thread self{};

/// What a forked child must replace. Kept in private memory, where the parent cannot change it.
struct Attachment {
  Counters* counters;
  void* marker;
  Offset record;
};

namespace {

pthread_key_t thread_key;
bool has_key = false;
pthread_once_t opened = PTHREAD_ONCE_INIT;
constinit const Filter kNoFilter{};

std::size_t block_bytes(std::uint64_t counter_count) {
  const std::size_t copies = header->warm_up_calls > 0 ? 2 : 1;
  const std::size_t bytes = sizeof(Counters) + (copies * counter_count * sizeof(std::uint64_t));
  return (bytes + kPageBytes - 1) & ~(kPageBytes - 1);
}

/// Null if it fails.
void* map_private(std::size_t bytes, void* address = nullptr) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* memory = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

bool take(std::atomic<std::int32_t>& owner, std::int32_t id) {
  std::int32_t vacant = 0;
  return owner == 0 && owner.compare_exchange_strong(vacant, id);
}

Slot* claim_slot() {
  const pid_t process = getpid();
  const auto thread = static_cast<pid_t>(syscall(SYS_gettid));
  self.is_main = process == thread;
  // Another copy of the runtime may have claimed one, or this process before an `exec`.
  for (std::uint32_t index = 0; index < header->slots_used; ++index) {
    if (Slot* slot = slot_at(index); slot && slot->process == process && slot->thread == thread) {
      return slot;
    }
  }
  for (std::uint32_t index = 0; index < header->slot_count; ++index) {
    Slot* slot = slot_at(index);
    if (slot == nullptr) {
      break;
    }
    if ((slot->process == process || take(slot->process, process)) && take(slot->thread, thread)) {
      std::uint32_t used = header->slots_used;
      while (used <= index && !header->slots_used.compare_exchange_weak(used, index + 1)) {
      }
      return slot;
    }
  }
  header->overflowed = true;
  return nullptr;
}

Offset find_record(const Module& module) {
  Offset offset = header->first_record;
  if (!catch_up()) {
    return 0;
  }
  while (offset != 0 && at<ModuleRecord>(offset)->hash != module.hash) {
    offset = at<ModuleRecord>(offset)->next;
  }
  if (offset != 0) {
    return offset;
  }
  // Two threads may both write a record; either serves.
  offset = allocate(sizeof(ModuleRecord) + module.manifest_bytes);
  if (offset != 0) {
    auto* record = at<ModuleRecord>(offset);
    *record = {module.manifest_bytes, module.hash, module.counter_count, header->first_record};
    std::memcpy(record + 1, module.manifest, module.manifest_bytes);
    while (!header->first_record.compare_exchange_weak(record->next, offset)) {
    }
  }
  return offset;
}

Counters* counters_of(Slot& slot, Offset record) {
  if (!catch_up()) {
    return nullptr;
  }
  for (Offset offset = slot.first_counters; offset != 0;) {
    auto* counters = at<Counters>(offset);
    if (counters->record == record) {
      return counters;
    }
    offset = counters->next;
  }
  const Offset offset = allocate(block_bytes(at<ModuleRecord>(record)->counter_count), kPageBytes);
  if (offset == 0) {
    return nullptr;
  }
  auto* counters = at<Counters>(offset);
  *counters = {.is_traced = header->is_traced ? 1U : 0U,
               .random = offset,
               .record = record,
               .next = slot.first_counters};
  slot.first_counters = offset;
  return counters;
}

void end_thread(void* /*key_value*/) {
  if (Slot* slot = self.slot; slot != nullptr && slot->thread == syscall(SYS_gettid)) {
    slot->marker = kOutside;
    slot->open.unmatched += slot->open.depth.exchange(0);
    slot->thread = 0;
  }
  if (self.attachments != nullptr) {
    munmap(self.attachments, self.attachment_bytes);
  }
  while (PrivateCounters* block = self.private_counters) {
    self.private_counters = block->next_of_thread;
    block->is_taken = false;
  }
  self = {.started = true};
}

/// At exit, and when the library that holds this copy is unloaded.
[[gnu::destructor]] void end_image() {
  if (has_key) {
    pthread_key_delete(thread_key);
  }
  if (header != nullptr && getppid() == header->profiler_process) {
    header->exited = true;
  }
}

/// Makes `address` show the shared pages at `shared`, or private ones if there are none.
void show_at(void* address, void* shared, std::size_t bytes) {
  if (shared == nullptr ||
      mremap(shared, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, address) == MAP_FAILED) {
    if (map_private(bytes, address) == nullptr) {
      std::abort();
    }
    header->overflowed = true;
  }
}

/// The child's registers still point at the parent's counters, so its own are mapped over those.
void after_fork() {
  const KeepErrno keep;
  if (self.slot == nullptr) {
    return;
  }
  self.slot = slot_view.move() && arena_view.move() ? claim_slot() : nullptr;
  self.ring = nullptr;
  for (std::size_t i = 0; i < self.attachment_count; ++i) {
    const Attachment& old = self.attachments[i];
    show_at(old.marker, self.slot, kPageBytes);
    show_at(old.counters, self.slot ? counters_of(*self.slot, old.record) : nullptr,
            block_bytes(at<ModuleRecord>(old.record)->counter_count));
    old.counters->filter = &header->filter;
    old.counters->marker = static_cast<std::atomic<std::uint64_t>*>(old.marker);
  }
}

void start_image() {
  open_mapping();
  if (header != nullptr) {
    pthread_atfork(nullptr, nullptr, after_fork);
    if (getppid() == header->profiler_process) {
      header->entered = true;
    }
  }
  has_key = pthread_key_create(&thread_key, end_thread) == 0;
}

void call_at_thread_end() {
  if (has_key) {
    pthread_setspecific(thread_key, &self);
  }
}

void start_thread() {
  const KeepErrno keep;
  self.started = true;
  pthread_once(&opened, start_image);
  self.slot = header ? claim_slot() : nullptr;
  call_at_thread_end();
}

bool make_room_for_attachment() {
  if ((self.attachment_count + 1) * sizeof(Attachment) <= self.attachment_bytes) {
    return true;
  }
  const std::size_t bytes = std::max(kPageBytes, 2 * self.attachment_bytes);
  void* memory = self.attachments == nullptr
                     ? map_private(bytes)
                     : mremap(self.attachments, self.attachment_bytes, bytes, MREMAP_MAYMOVE);
  if (memory == nullptr || memory == MAP_FAILED) {
    header->overflowed = true;
    return false;
  }
  self.attachments = static_cast<Attachment*>(memory);
  self.attachment_bytes = bytes;
  return true;
}

/// One that no other thread has, since sharing would slow both. Null if memory is short.
PrivateCounters* take_private(const Module& module) {
  PrivateCounters* first = module.private_counters;
  for (PrivateCounters* block = first; block != nullptr; block = block->next_of_module) {
    if (!block->is_taken && !block->is_taken.exchange(true)) {
      return block;
    }
  }
  auto* block = static_cast<PrivateCounters*>(
      map_private(sizeof(PrivateCounters) + (module.counter_count * sizeof(std::uint64_t))));
  if (block != nullptr) {
    block->is_taken = true;
    PrivateCounters* next = first->next_of_module;
    do {
      block->next_of_module = next;
    } while (!first->next_of_module.compare_exchange_weak(next, block));
  }
  return block;
}

Counters* attach_privately(const Module& module) {
  PrivateCounters* block = take_private(module);
  if (block != nullptr) {
    block->next_of_thread = self.private_counters;
    self.private_counters = block;
    call_at_thread_end();
  } else {
    block = module.private_counters;
  }
  block->counters.marker = &block->marker;
  block->counters.filter = &kNoFilter;
  return &block->counters;
}

}  // namespace

Slot* profiled_slot() {
  if (!self.started) {
    start_thread();
  }
  return self.slot != nullptr && catch_up() ? self.slot : nullptr;
}

extern "C" Counters* roofline_rt_attach(Module* module) {
  if (!self.started) {
    start_thread();
  }
  const KeepErrno keep;
  const bool has_room = self.slot != nullptr && make_room_for_attachment();
  if (has_room && module->record == 0) {
    module->record = find_record(*module);
  }
  const Offset record = has_room ? module->record.load() : 0;
  Counters* counters = record ? counters_of(*self.slot, record) : nullptr;
  if (counters == nullptr) {
    return attach_privately(*module);
  }
  counters->marker = &self.slot->marker;
  counters->filter = &header->filter;
  self.attachments[self.attachment_count++] = {counters, self.slot, record};
  return counters;
}

/// Stands in for a call that an older OpenMP library lacks and does not need.
extern "C" void roofline_rt_nothing() {}

}  // namespace roofline::abi
