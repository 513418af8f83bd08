// The counted copies in one process: the switch to those that trace, for a trace window.
#include <algorithm>

#include "targets/x86/patching/patched_process.hpp"

namespace roofline::x86 {

void PatchedProcess::add_copy_for_windows(Installed& counted, TracedThread& caller,
                                          AddressSpace& space) {
  const auto code = std::move(counted.code);
  try {
    Installed traced{copy_of(*code, counted.kernels, counted.patches, /*is_for_windows=*/true),
                     counted.span,
                     counted.original,
                     counted.patches,
                     counted.on_the_way,
                     counted.may_be_rewritten,
                     nullptr,
                     counted.kernels,
                     Use::in_windows};
    put_in(traced, caller, space);
    copies_.push_back(std::move(traced));
    counted.use = Use::outside_windows;
  } catch (const std::exception&) {
    // It stays counted, and its traffic unknown.
    counted.use = Use::always;
  }
}

void PatchedProcess::set_tracing(bool traces, bool may_write,
                                 const std::vector<TracedThread*>& threads) {
  if (threads.empty() || !areas_) {
    return;
  }
  if (TracedThread* caller = caller_among(threads); traces && may_write && caller != nullptr) {
    std::optional<AddressSpace> space;
    for (Installed& installed : copies_) {
      const auto has_run = [&](const ThreadAreas::Seat& seat) {
        return installed.copy.has_run(*seat.area);
      };
      if (installed.code && installed.is_live && std::ranges::any_of(seats(), has_run)) {
        add_copy_for_windows(installed, *caller,
                             space ? *space : space.emplace(AddressSpace::of(caller->id)));
      }
    }
  }
  if (traces) {
    for (const ThreadAreas::Seat& seat : seats()) {
      seat.area->ring.read = seat.area->ring.written.load();
      seat.area->ring.is_overrun = false;
      seat.area->ring.tables.set(settings_->traced_lines);
    }
  }
  const Use wanted = traces ? Use::in_windows : Use::outside_windows;
  const Use unwanted = traces ? Use::outside_windows : Use::in_windows;
  for (Installed& installed : copies_) {
    if (installed.use == unwanted && (may_write || !traces)) {
      lead_out(installed, threads);
    }
  }
  for (Installed& installed : copies_) {
    if (installed.use == wanted && !installed.is_live && (may_write || !traces) &&
        !(may_write && lead_in(installed, threads))) {
      withdraw(installed.span, threads);
    }
  }
  for (TracedThread* thread : threads) {
    move_in(*thread);
  }
}

void PatchedProcess::lead_to_marker(pid_t thread, Address marker) const {
  if (const std::optional<std::size_t> seat = areas_ ? areas_->number_of(thread) : std::nullopt) {
    seats()[*seat].lead_to_marker(marker);
  }
}

}  // namespace roofline::x86
