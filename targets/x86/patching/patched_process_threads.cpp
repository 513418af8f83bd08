// The counted copies in one process: where each thread is in them, and what it has counted.
#include <algorithm>

#include "roofline/model/error.hpp"
#include "targets/x86/patching/obstacles.hpp"
#include "targets/x86/patching/patched_process.hpp"

namespace roofline::x86 {

bool PatchedProcess::has_failed_probe(const TracedThread& thread) const {
  return is_in_copy(thread.registers.rip) && !areas_->is_seat(thread.registers.gs_base);
}

void PatchedProcess::add_thread(TracedThread& thread) {
  if (!areas_) {
    return;
  }
  if (!areas_->is_seat(thread.registers.gs_base)) {
    throw Error(kUsesGs);
  }
  areas_->seat(thread, calls_by(thread));
}

void PatchedProcess::remove_thread(TracedThread& thread) {
  if (areas_) {
    move_out(thread);
    areas_->unseat(thread.id);
  }
}

std::uint64_t PatchedProcess::marker_of(pid_t thread) const {
  const std::optional<std::size_t> seat = areas_ ? areas_->number_of(thread) : std::nullopt;
  const PlaceNumber place = seat ? seats()[*seat].area->marker.load() : kInNoCopy;
  return place < markers_.size() ? markers_[place] : 0;
}

Registers PatchedProcess::original_registers(const TracedThread& thread) const {
  const std::optional<std::size_t> seat = areas_ ? areas_->number_of(thread.id) : std::nullopt;
  for (const Installed& installed : copies_) {
    if (seat && installed.copy.range().contains(thread.registers.rip)) {
      return installed.copy.original_registers(thread.registers, *seats()[*seat].area);
    }
  }
  return thread.registers;
}

bool PatchedProcess::is_in_copy(Address address) const {
  return std::ranges::any_of(
      copies_, [&](const Installed& own) { return own.copy.range().contains(address); });
}

KernelId PatchedProcess::kernel_on_the_way(Address address) const {
  for (const Installed& installed : live()) {
    if (const auto found = installed.on_the_way.find(address);
        found != installed.on_the_way.end()) {
      return found->second;
    }
  }
  return 0;
}

bool PatchedProcess::is_intact(const Installed& installed, pid_t thread) const {
  const Memory memory(thread);
  return reader(thread)(installed.span.start, installed.original.size()) == installed.original &&
         std::ranges::all_of(installed.patches, [&](const Patch& patch) {
           return memory.read(patch.site, patch.jump.size()) == patch.jump;
         });
}

PatchedProcess::Move PatchedProcess::move_in(TracedThread& thread) {
  const std::optional<std::size_t> seat = areas_ ? areas_->number_of(thread.id) : std::nullopt;
  // A signal handler must find the original code and registers.
  if (!seat || thread.signal != 0 || thread.is_in_system_call() ||
      thread.registers.gs_base != seats()[*seat].address) {
    return Move::no_copy;
  }
  for (Installed& installed : copies_) {
    if (!installed.is_live || !installed.span.contains(thread.registers.rip)) {
      continue;
    }
    if (!is_intact(installed, thread.id)) {
      return Move::code_has_changed;
    }
    if (installed.copy.move_in(thread.registers, *seats()[*seat].area, installed.arrivals[*seat])) {
      return Move::moved;
    }
  }
  return Move::no_copy;
}

void PatchedProcess::move_out_of(Installed& installed, TracedThread& thread) {
  for (const Patch& patch : installed.patches) {
    if (installed.is_live && patch.trampoline != 0 && thread.registers.rip == patch.trampoline) {
      thread.registers.rip = patch.site;
    }
  }
  if (const std::optional<std::size_t> seat = areas_->number_of(thread.id);
      seat && installed.copy.range().contains(thread.registers.rip)) {
    installed.copy.move_out(thread.registers, *seats()[*seat].area, installed.arrivals[*seat]);
  }
}

void PatchedProcess::move_out(TracedThread& thread) {
  for (Installed& installed : copies_) {
    move_out_of(installed, thread);
  }
}

std::span<const ThreadAreas::Seat> PatchedProcess::seats() const {
  return areas_ ? areas_->seats() : std::span<const ThreadAreas::Seat>();
}

std::vector<std::map<KernelId, CopyCounts>> PatchedProcess::work() const {
  std::vector<std::map<KernelId, CopyCounts>> by_seat(seats().size());
  for (std::size_t seat = 0; seat < by_seat.size(); ++seat) {
    CountsByPlace work;
    for (const Installed& installed : copies_) {
      if (installed.kernels.empty()) {
        continue;
      }
      const auto arrivals = installed.arrivals.find(seat);
      installed.copy.add_work(*seats()[seat].area,
                              arrivals != installed.arrivals.end() ? arrivals->second : Arrivals(),
                              work);
    }
    for (auto& [place, own] : work) {
      by_seat[seat][markers_[place]] = std::move(own);
    }
  }
  return by_seat;
}

}  // namespace roofline::x86
