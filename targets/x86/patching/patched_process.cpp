// The counted copies in one process: putting them in, and taking them out.
#include "targets/x86/patching/patched_process.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "roofline/model/error.hpp"
#include "roofline/model/lists.hpp"
#include "targets/x86/patching/obstacles.hpp"

namespace roofline::x86 {
namespace {

using machine_code::HotCode;
using machine_code::Instruction;

/// In the vDSO, which every process has and keeps, or else in a file's code.
Address find_bytes(const AddressSpace& space, const Memory& memory,
                   const std::vector<std::uint8_t>& wanted) {
  std::vector<Segment> segments = space.segments();
  std::ranges::stable_partition(segments, [](const Segment& own) { return own.path == "[vdso]"; });
  for (const auto& [range, permissions, offset, inode, path] : segments) {
    if (permissions == "r-xp" && !path.empty()) {
      const std::vector<std::uint8_t> bytes = memory.read(range.start, range.end - range.start);
      if (const auto found = std::ranges::search(bytes, wanted)) {
        return range.start + (found.begin() - bytes.begin());
      }
    }
  }
  throw Error("the system does not let roofline read its memory through /proc");
}

bool is_as_decoded(const HotCode& code, const std::vector<std::uint8_t>& bytes) {
  const Range span = code.graph.span();
  return bytes.size() == span.end - span.start &&
         std::ranges::all_of(code.graph.blocks, [&](const machine_code::Block& block) {
           return std::ranges::all_of(block.instructions, [&](const Instruction& own) {
             return own.stays() ||
                    std::ranges::equal(
                        own.bytes(),
                        std::span(bytes).subspan(own.address - span.start, own.decoded.length));
           });
         });
}

std::map<Address, KernelId> on_the_way(const HotCode& code, const std::vector<KernelId>& kernels,
                                       const std::vector<Patch>& patches) {
  std::map<Address, KernelId> found;
  for (const Patch& patch : patches) {
    const auto [block, last] = patch.entry;
    for (int i = 0; i <= last; ++i) {
      found[code.graph.blocks[block].instructions[i].address] = kernels[block];
    }
    found[patch.trampoline != 0 ? patch.trampoline : patch.site] = kernels[block];
  }
  for (std::size_t block = 0; block < kernels.size(); ++block) {
    if (const Instruction& last = code.graph.blocks[block].last(); last.stays()) {
      found[last.address] = kernels[block];
    }
  }
  return found;
}

}  // namespace

machine_code::Reader PatchedProcess::reader(pid_t thread) const {
  std::vector<Patch> patches;
  for (const Installed& installed : live()) {
    patches.insert(patches.end(), installed.patches.begin(), installed.patches.end());
  }
  return [thread, patches](Address start, std::size_t bytes) {
    std::vector<std::uint8_t> content = Memory(thread).read(start, bytes);
    for (const Patch& patch : patches) {
      const std::size_t at = patch.site - start;
      if (at < content.size() && patch.jump.size() <= content.size() - at &&
          std::equal(patch.jump.begin(), patch.jump.end(), &content[at])) {
        std::ranges::copy(patch.original, &content[at]);
      }
    }
    return content;
  };
}

TracedThread* PatchedProcess::caller_among(const std::vector<TracedThread*>& threads) const {
  const auto found =
      std::ranges::find_if(threads, [&](TracedThread* own) { return tracer_->can_call(*own); });
  return found != threads.end() ? *found : nullptr;
}

TracedThread* PatchedProcess::any_caller_among(const std::vector<TracedThread*>& threads) const {
  TracedThread* caller = caller_among(threads);
  for (TracedThread* thread : threads) {
    caller = caller == nullptr && tracer_->can_call_between(*thread) ? thread : caller;
  }
  return caller;
}

RemoteCall PatchedProcess::calls_by(TracedThread& thread) {
  return [this, &thread, is_checked = false](
             long number, const std::array<std::uint64_t, 6>& arguments) mutable {
    if (const auto obstacle =
            is_checked ? std::nullopt : obstacle_to_calls(thread.id, settings_->own_filters)) {
      throw Error(*obstacle);
    }
    is_checked = true;
    return tracer_->system_call(thread, system_call_, number, arguments);
  };
}

void PatchedProcess::seat_all(const std::vector<TracedThread*>& threads, TracedThread& caller,
                              const AddressSpace& space) {
  for (const TracedThread* thread : threads) {
    const std::optional<std::size_t> seat = areas_ ? areas_->number_of(thread->id) : std::nullopt;
    if (thread->registers.gs_base != (seat ? seats()[*seat].address : 0)) {
      throw Error(kUsesGs);
    }
  }
  if (!areas_) {
    const Memory memory(caller.id);
    system_call_ = find_bytes(space, memory, {0x0F, 0x05});
    areas_ = std::make_unique<ThreadAreas>(guest_, calls_by(caller), caller.id,
                                           find_bytes(space, memory, {0}), threads.size(),
                                           settings_->traced_lines);
  }
  for (TracedThread* thread : threads) {
    areas_->seat(*thread, calls_by(caller));
  }
}

PlaceNumber PatchedProcess::place_for(std::uint64_t marker) {
  const PlaceNumber place = std::ranges::find(markers_, marker) - markers_.begin();
  if (place == markers_.size()) {
    markers_.push_back(marker);
  }
  return place;
}

CountedCopy PatchedProcess::copy_of(const HotCode& code, std::vector<KernelId> kernels,
                                    const std::vector<Patch>& patches, bool is_for_windows) {
  CopySettings settings{.first_counter = counters_used_,
                        .mirror_distance = kMirrorDistance,
                        .is_for_windows = is_for_windows};
  kernels.resize(code.graph.blocks.size());
  for (const KernelId kernel : kernels) {
    settings.places.push_back(place_for(kernel));
  }
  for (const auto& [block, call] : code.math_calls) {
    // Only the jump back into the copy ends the time of the call.
    const auto leads_back = [&, next = block + 1](const Patch& patch) {
      return patch.entry.block == next;
    };
    if (std::ranges::any_of(patches, leads_back)) {
      settings.call_places[block] = place_for(marker_of_call(kernels[block], call.name));
    }
  }
  if (is_for_windows || settings_->only) {
    settings.traced_kernels = kernels;
  }
  return {code, mapped(patches, &Patch::entry), settings};
}

void PatchedProcess::put_in(Installed& installed, TracedThread& caller, AddressSpace& space) {
  CountedCopy& copy = installed.copy;
  if (copy.end_of_counters() > kMostCounters) {
    throw Error("the process has used up its counters");
  }
  // The gaps beside the program's own mappings are the likeliest to be wanted.
  constexpr Address kAway = 256 << 20;
  const Address near = installed.span.start > kAway ? installed.span.start - kAway : 0;
  const std::optional<Address> start = space.room_for(copy.size(), copy.possible_starts(), near);
  if (!start) {
    throw Error("there is no free memory within 2 GB of it");
  }
  require(guest_.map_code(calls_by(caller), *start, copy.size()),
          "executable memory, which SELinux calls execmem");
  const Memory memory(caller.id);
  space.reserve({*start, *start + whole_pages(copy.size())});
  if (!memory.write(*start, copy.settle_at(*start))) {
    throw Error("the system lets nobody write to code; boot with proc_mem.force_override=ptrace");
  }
  for (std::size_t i = 0; i < installed.patches.size(); ++i) {
    installed.patches[i].lead_to(copy.entry(i));
    guard_->add(process_, memory, installed.patches[i]);
  }
  counters_used_ = copy.end_of_counters();
}

/// Returns false, with the program as it was, if the code has changed or cannot be written.
bool PatchedProcess::lead_in(Installed& installed, const std::vector<TracedThread*>& threads) {
  const pid_t first = threads.front()->id;
  const Memory memory(first);
  bool is_written =
      reader(first)(installed.span.start, installed.original.size()) == installed.original;
  for (std::size_t i = 0; is_written && i < installed.patches.size(); ++i) {
    const Patch& patch = installed.patches[i];
    is_written = (patch.trampoline == 0 ||
                  memory.write(patch.trampoline, patch.trampoline_to(installed.copy.entry(i)))) &&
                 memory.write(patch.site, patch.jump);
  }
  installed.is_live = is_written;
  if (!is_written) {
    restore(installed, memory);
  }
  return is_written;
}

void PatchedProcess::lead_out(Installed& installed, const std::vector<TracedThread*>& threads) {
  if (installed.is_live) {
    for (TracedThread* thread : threads) {
      move_out_of(installed, *thread);
    }
    restore(installed, Memory(threads.front()->id));
    installed.is_live = false;
    // A thread in one of its calls may never come back to a copy.
    for (const ThreadAreas::Seat& seat : seats()) {
      const std::uint64_t marker = marker_of(seat.thread);
      if ((marker & abi::kInUncountedCall) != 0 &&
          std::ranges::count(installed.kernels, marker & abi::kIdMask) > 0) {
        seat.area->marker = kInNoCopy;
      }
    }
  }
}

void PatchedProcess::note_written_once(Range span) {
  for (Installed& installed : copies_) {
    installed.may_be_rewritten = installed.may_be_rewritten && installed.span != span;
  }
}

bool PatchedProcess::install(const std::shared_ptr<const HotCode>& shared,
                             const std::vector<KernelId>& kernels,
                             const std::vector<TracedThread*>& threads) {
  const HotCode& code = *shared;
  TracedThread* found = caller_among(threads);
  if (found == nullptr) {
    return false;
  }
  TracedThread& caller = *found;
  const Range span = code.graph.span();
  std::vector<std::uint8_t> original = reader(caller.id)(span.start, span.end - span.start);
  const AddressSpace before = AddressSpace::of(caller.id);
  const Segment* segment = before.segment_at(span.start);
  if (segment == nullptr || (segment->permissions != "r-xp" && !segment->is_generated_code()) ||
      before.code_at(span.start).range.end < span.end || !is_as_decoded(code, original)) {
    return false;
  }
  // A copy that counts takes the place of one that only traces.
  for (const Installed& other : copies_) {
    if (!kernels.empty() && other.kernels.empty() && other.use != Use::never_again &&
        other.span.overlaps(span)) {
      withdraw(other.span, threads);
    }
  }
  const bool had_seats = seats().size() >= threads.size();
  seat_all(threads, caller, before);
  AddressSpace space = had_seats ? before : AddressSpace::of(caller.id);

  const std::vector<Patch> patches = entries_.choose(
      code, [&](Address start, std::size_t bytes) { return Memory(caller.id).read(start, bytes); },
      space, [&](Address page) { return guest_.map_code(calls_by(caller), page, kPageBytes) > 0; });
  Installed installed{copy_of(code, kernels, patches, kernels.empty()), span};
  installed.original = std::move(original);
  installed.patches = patches;
  installed.kernels = kernels;
  if (kernels.empty()) {
    installed.use = Use::in_windows;
  } else {
    installed.on_the_way = on_the_way(code, kernels, patches);
    installed.code = settings_->has_windows() ? shared : nullptr;
  }
  installed.may_be_rewritten = segment->inode == 0;
  put_in(installed, caller, space);
  try {
    // A jump over a short instruction ends with the bytes after it.
    sealed_.seal(
        calls_by(caller), before,
        {span.start, std::min(span.end + kJumpBytes, before.code_at(span.start).range.end)});
    if (installed.use == Use::always && !lead_in(installed, threads)) {
      throw Error("its code cannot be written");
    }
  } catch (const Error&) {
    unseal(threads);
    throw;
  }
  copies_.push_back(std::move(installed));
  for (TracedThread* thread : threads) {
    move_in(*thread);
  }
  return true;
}

/// Where a jump is gone, so is the code that it stood in.
void PatchedProcess::restore(const Installed& installed, const Memory& memory) {
  for (const Patch& patch : installed.patches) {
    if (memory.read(patch.site, patch.jump.size()) == patch.jump) {
      static_cast<void>(memory.write(patch.site, patch.original));
    }
  }
}

// The program's next write must not fault, so even a thread that sleeps has to help.
void PatchedProcess::unseal(const std::vector<TracedThread*>& threads) {
  TracedThread* caller = any_caller_among(threads);
  if (caller != nullptr && !sealed_.empty()) {
    sealed_.forget_replaced(AddressSpace::of(caller->id));
    sealed_.unseal(
        [&](long number, const auto& arguments) {
          return tracer_->system_call(*caller, system_call_, number, arguments);
        },
        [&](Range page) { return has_copy_in({page.start - kJumpBytes, page.end}); });
  }
}

void PatchedProcess::withdraw(Range range, const std::vector<TracedThread*>& threads) {
  if (sealed_.overlaps(range)) {
    range = pages_of(range);
    range.start -= std::min<Address>(range.start, kJumpBytes);
  }
  for (Installed& installed : copies_) {
    if (installed.use == Use::never_again || !installed.span.overlaps(range) || threads.empty()) {
      continue;
    }
    lead_out(installed, threads);
    for (const Patch& patch : installed.patches) {
      entries_.release(patch);
    }
    installed.use = Use::never_again;
    installed.code.reset();
  }
  unseal(threads);
}

bool PatchedProcess::clear(const Tracer::Held& held) {
  withdraw({0, ~Address{0}}, held.threads);
  TracedThread* caller = any_caller_among(held.threads);
  if (!held.has_all || caller == nullptr || !sealed_.empty() ||
      obstacle_to_calls(caller->id, settings_->own_filters)) {
    return false;
  }
  for (TracedThread* thread : held.threads) {
    if (areas_ && areas_->is_seat(thread->registers.gs_base)) {
      thread->registers.gs_base = 0;
    }
    remove_thread(*thread);
  }
  guest_.unmap_all(calls_by(*caller), AddressSpace::of(caller->id));
  return true;
}

void PatchedProcess::restore_in(TracedThread& child) const {
  if (areas_ && areas_->is_seat(child.registers.gs_base)) {
    child.registers.gs_base = 0;
  }
  // The child of a process that has closed its memory to debuggers opens it for this moment.
  const bool is_closed =
      has_copy_in({0, ~Address{0}}) && Memory(child.id).read(system_call_, 1).empty();
  const auto set_dumpable = [&](std::uint64_t value) {
    if (is_closed) {
      tracer_->system_call(child, system_call_, SYS_prctl, {PR_SET_DUMPABLE, value});
    }
  };
  set_dumpable(1);
  const Memory memory(child.id);
  set_dumpable(0);
  for (const Installed& installed : live()) {
    restore(installed, memory);
  }
  SealedPages of_child = sealed_;
  of_child.forget_replaced(sealed_.empty() ? AddressSpace() : AddressSpace::of(child.id));
  of_child.unseal(
      [&](long number, const auto& arguments) {
        return tracer_->system_call(child, system_call_, number, arguments);
      },
      [](Range /*page*/) { return false; });
}

bool PatchedProcess::has_copy_in(Range range) const {
  return std::ranges::any_of(copies_, [&](const Installed& own) {
    return own.use != Use::never_again && own.span.overlaps(range);
  });
}

std::vector<Range> PatchedProcess::spans(bool counted_only) const {
  const auto is_listed = [&](const Installed& own) {
    return own.use != Use::never_again && !(counted_only && own.kernels.empty());
  };
  return mapped(std::views::filter(copies_, is_listed), &Installed::span);
}

std::vector<Range> PatchedProcess::generated_code() const {
  return mapped(std::views::filter(live(), &Installed::may_be_rewritten), &Installed::span);
}

Tracer::Following PatchedProcess::following() const {
  if (!areas_) {
    return Tracer::Following::none;
  }
  return generated_code().empty() ? Tracer::Following::events : Tracer::Following::system_calls;
}

}  // namespace roofline::x86
