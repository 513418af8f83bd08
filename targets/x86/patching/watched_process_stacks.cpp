// One process of the program: samples of its threads' stacks, and the excerpts that start there.
#include <utility>

#include "features/machine_code/math_functions.hpp"
#include "targets/x86/patching/watched_process.hpp"

namespace roofline::x86 {

/// For one in the math library, that is where it will return to, so that the loop there is found.
Address WatchedProcess::place_of(const TracedThread& thread) {
  constexpr std::size_t kStackBytes = 2048;
  const auto is_math = [&](Address address) {
    const Segment* segment = spots_.space().segment_at(address);
    return segment != nullptr && machine_code::is_math_library(segment->path);
  };
  if (is_math(thread.registers.rip) && sampler_.marker_of(thread.id) == abi::kOutside) {
    for (const Address place : walk_stack(copy_stack(thread.id, thread.registers, kStackBytes),
                                          thread.id, spots_.space(), around_->files)) {
      if (!is_math(place)) {
        return place + 1;
      }
    }
  }
  return thread.registers.rip;
}

void WatchedProcess::copy_stack_of(const TracedThread& thread, double seconds) {
  constexpr std::size_t kStackBytes = 128 << 10;
  if (thread.registers.cs != kUserCode64 || thread.is_waiting_for_others()) {
    return;
  }
  const Registers registers = patched().original_registers(thread);
  profile::CodeSample sample{
      .marker = sampler_.marker_of(thread.id), .is_timeless = true, .stack_seconds = seconds};
  if (const std::uint64_t of_copy = patched().marker_of(thread.id);
      (of_copy & abi::kInUncountedCall) != 0) {
    sample.marker = of_copy;
  } else if (of_copy != 0) {
    sample.kernel = of_copy;
  } else {
    sample.process = id_;
    sample.address = registers.rip == thread.registers.rip ? place_of(thread) : registers.rip;
  }
  stacks_.push_back(
      {thread.id, sample, copy_stack(thread.id, registers, kStackBytes), thread.has_faulted(),
       !is_tracing_ && !around_->settings.only && !around_->is_warming_up(thread.id)});
  start_excerpt(thread, registers, sampler_.marker_of(thread.id));
}

void WatchedProcess::start_excerpt(const TracedThread& thread, const Registers& registers,
                                   std::uint64_t marker) {
  constexpr std::size_t kStackBytes = 32 << 10;
  const KernelId of_copy = patched().marker_of(thread.id) & abi::kIdMask;
  const bool is_compiled =
      of_copy == 0 || (marker != abi::kOutside && around_->in_c_library.contains(of_copy));
  const KernelId kernel = is_compiled ? marker & abi::kIdMask : of_copy;
  // Trace windows and the planner need the spare CPU more.
  const bool is_free = !around_->is_in_window && trials_.empty() && !thread.is_in_system_call() &&
                       !spots_.space().segments().empty();
  if (kernel == 0 || around_->is_warming_up(thread.id) || around_->settings.only ||
      !around_->excerpts.add_sample(kernel, is_free, around_->now(),
                                    around_->is_saturated() || around_->cpus == 1)) {
    return;
  }
  const std::optional<CpuState> state = state_of(thread.id, registers);
  if (!state) {
    return;
  }
  Registers below = registers;
  below.rsp -= kRedZoneBytes;
  const auto marked = around_->markers.find(thread.id);
  ThreadSnapshot snapshot{
      .process = thread.id,
      .state = *state,
      .stack = copy_stack(thread.id, below, kStackBytes).words,
      .read_code = patched().reader(thread.id),
      .marker_address = marked != around_->markers.end() ? marked->second.marker_address : 0,
      .owners = {.kernel = kernel, .marker = marker, .is_compiled = is_compiled}};
  if (!is_compiled || !around_->in_c_library.contains(of_copy)) {
    snapshot.owners.kernel_at = [blocks = spots_.blocks()](Address address) {
      return blocks.kernel_at(0, address);
    };
  }
  for (const Segment& segment : spots_.space().segments()) {
    if (segment.inode == around_->mapping_inode) {
      snapshot.owners.counters.push_back(segment.range);
    } else if (segment.permissions[2] == 'x' && machine_code::is_math_library(segment.path)) {
      snapshot.owners.math_code.push_back(segment.range);
    }
  }
  around_->excerpts.start(std::move(snapshot));
}

void WatchedProcess::note_addresses(pid_t thread, const profile::CodeSample& sample,
                                    std::span<const Address> places, bool has_faulted) {
  const auto frame_at = [&](std::size_t depth) {
    const Segment& segment = *spots_.space().segment_at(places[depth]);
    machine_code::ElfFile* file = around_->files.file_of(thread, segment);
    const auto bias =
        file != nullptr ? file->bias(segment.range.start, segment.offset) : std::nullopt;
    return machine_code::SampledFrame{bias ? file : nullptr, places[depth] - bias.value_or(0),
                                      depth > 0, depth == 0 && has_faulted};
  };
  const auto add_own = [&](KernelId kernel, std::size_t depth, KernelId callee) {
    const machine_code::SampledFrame frame = frame_at(depth);
    if (frame.file == nullptr) {
      around_->addresses.keep_generated_code(kernel, frame.address, patched().reader(thread));
    }
    around_->addresses.add(kernel, {{frame}, true, callee}, sample.stack_seconds);
  };
  const KernelId marked = sample.marker & abi::kIdMask;
  const KernelId native = sample.is_minor ? 0 : sample.kernel & abi::kIdMask;
  const bool is_native = native != 0 && profile::is_open(sample.marker) &&
                         (marked == 0 || !around_->in_c_library.contains(native));
  const KernelId kernel = is_native ? native : marked;
  if (kernel == 0) {
    return;
  }
  const auto own = std::ranges::find_if(
      places, [&](Address place) { return spots_.kernel_at(place) == kernel; });
  if (is_native || own != places.end()) {
    const std::size_t depth = own != places.end() ? own - places.begin() : 0;
    add_own(kernel, depth, 0);
    if (const KernelId caller = depth + 1 < places.size() ? spots_.kernel_at(places[depth + 1]) : 0;
        caller != 0 && caller != kernel) {
      add_own(caller, depth + 1, kernel);
    }
    return;
  }
  // Which frame is that of a kernel from our compilers only shows in DWARF.
  constexpr std::size_t kMostFrames = 12;
  machine_code::AddressSample stack{.first_is_own = !profile::is_open(sample.marker)};
  for (std::size_t depth = 0; depth < std::min(places.size(), kMostFrames); ++depth) {
    stack.frames.push_back(frame_at(depth));
  }
  around_->addresses.add(kernel, std::move(stack), sample.stack_seconds);
}

void WatchedProcess::walk_stacks() {
  for (auto& [own, sample, copy, has_faulted, is_at_own_pace] : std::exchange(stacks_, {})) {
    const pid_t thread = reader_for(own);
    spots_.refresh_for(thread, copy.rip, around_->now());
    const std::vector<Address> places = walk_stack(copy, thread, spots_.space(), around_->files);
    if (places.empty()) {
      continue;
    }
    const KernelId caller = places.size() > 1 ? spots_.kernel_at(places[1]) : 0;
    sample.stack =
        around_->call_paths.number_of(places, caller, thread, spots_.space(), around_->files);
    if (sample.address != 0) {
      spots_.identify(sample);
    }
    around_->tally->add(sample);
    if ((sample.marker & abi::kIdMask) != 0 && profile::is_open(sample.marker) &&
        around_->settings.has_windows()) {
      note_marked_caller(places);
    }
    if (is_at_own_pace) {
      note_addresses(thread, sample, places, has_faulted);
    }
  }
}

}  // namespace roofline::x86
