// One process of the program: its part in trace windows.
#include <algorithm>
#include <utility>

#include "targets/x86/patching/obstacles.hpp"
#include "targets/x86/patching/watched_process.hpp"

namespace roofline::x86 {

void WatchedProcess::note_marked() {
  std::vector<Range> known = patched().spans(/*counted_only=*/false);
  for (const auto& code : for_windows_) {
    known.push_back(code->graph.span());
  }
  std::erase_if(marked_code_, [&](Address address) {
    return std::ranges::any_of(known, [&](Range span) { return span.contains(address); });
  });
  if (marked_code_.empty()) {
    return;
  }
  const Address address = marked_code_.back();
  marked_code_.pop_back();
  check_program();
  spots_.refresh(id_, around_->now());
  if (spots_.take_change_of_files()) {
    note_files();
  }
  if (spots_.space().segment_at(address) != nullptr && may_be_attached()) {
    Evidence evidence = evidence_of(id_, {address});
    evidence.is_marked = true;
    evidence.is_likely_caller = likely_callers_.contains(address);
    const auto is_promising = evidence.is_promising;
    trials_.push_back({nullptr, is_promising, around_->planner.consider(std::move(evidence))});
  }
}

// Hardly any stop lands in a loop that spends its time in a library, but each stack leads to it.
void WatchedProcess::note_marked_caller(std::span<const Address> places) {
  constexpr std::size_t kMostCallers = 64;
  const auto file_at = [&](Address place) { return spots_.space().segment_at(place)->inode; };
  const auto caller = std::ranges::find_if(
      places, [&](Address place) { return file_at(place) != file_at(places.front()); });
  if (caller != places.end() && likely_callers_.size() < kMostCallers &&
      likely_callers_.insert(*caller + 1).second) {
    marked_code_.push_back(*caller + 1);
  }
}

// A copy reads from that address, so it must be one at which the process has that marker now.
void WatchedProcess::lead_to_markers() {
  for (const auto& [id, thread] : around_->markers) {
    const Segment* segment = spots_.space().segment_at(thread.marker_address);
    const bool is_sure =
        segment != nullptr && segment->inode == around_->mapping_inode &&
        thread.marker_address - segment->range.start + segment->offset == thread.marker_offset;
    patched().lead_to_marker(id, is_sure ? thread.marker_address : 0);
  }
}

// Among a crowd of threads, roofline would not get the CPU time to read their rings.
bool WatchedProcess::wants_tracing() const {
  return around_->is_in_window &&
         (is_tracing_ || (may_be_attached() && !ban_ && !is_crowded() &&
                          (patchings_.back().has_memory() || !for_windows_.empty())));
}

void WatchedProcess::set_tracing(bool may_write, const std::vector<TracedThread*>& threads) {
  is_tracing_ = !is_tracing_;
  if (is_tracing_ && may_write && !threads.empty()) {
    for (const auto& code : std::exchange(for_windows_, {})) {
      try {
        if (!patched().has_copy_in(code->graph.span()) && !is_near_memory_limit(id_, 0)) {
          patched().install(code, {}, threads);
        }
      } catch (const std::exception&) {
        // Its kernels' traffic stays unknown.
        continue;
      }
    }
    spots_.refresh(threads.front()->id, around_->now());
  }
  patched().set_tracing(is_tracing_, may_write, threads);
  if (is_tracing_) {
    lead_to_markers();
  }
}

}  // namespace roofline::x86
