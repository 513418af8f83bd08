// The counted copies in one process: putting them in, taking them out, and reading their counts.
#pragma once

#include <list>
#include <memory>
#include <ranges>

#include "features/profile/mapping.hpp"
#include "host/tracing/sealed_pages.hpp"
#include "targets/x86/patching/copies/counted_copy.hpp"
#include "targets/x86/patching/copies/entries.hpp"
#include "targets/x86/patching/patch_guard.hpp"
#include "targets/x86/patching/session.hpp"
#include "targets/x86/patching/thread_areas.hpp"

namespace roofline::x86 {

using profile::KernelId;

/// The marker of a kernel's calls of that function.
inline std::uint64_t marker_of_call(KernelId kernel, const std::string& callee) {
  return kernel | (std::hash<std::string>()(callee) & abi::kCalleeMask) | abi::kInUncountedCall;
}

class PatchedProcess {
 public:
  /// In the traffic run, its copies write their accesses to rings.
  PatchedProcess(pid_t process, Tracer& tracer, PatchGuard& guard, const PatchSettings& settings)
      : process_(process), tracer_(&tracer), guard_(&guard), settings_(&settings) {}

  /// The program's own bytes, without the jumps that are there now. Any thread may use it.
  [[nodiscard]] machine_code::Reader reader(pid_t thread) const;

  /// `kernels` has one for each block, and `threads` are all, stopped. It returns false if the code
  /// has changed or no thread can help just now, and throws if another try would fail too.
  /// With no kernels, the code only gets a copy for trace windows, which counts nothing.
  bool install(const std::shared_ptr<const machine_code::HotCode>& code,
               const std::vector<KernelId>& kernels, const std::vector<TracedThread*>& threads);

  /// The copies of that code need no watch on every system call.
  void note_written_once(Range span);

  /// Leads the program to the copies for trace windows, or back. Unless `may_write`, it only leads
  /// it out of copies.
  void set_tracing(bool traces, bool may_write, const std::vector<TracedThread*>& threads);
  /// Where the thread's marker of code from our compilers is in the process, or 0.
  void lead_to_marker(pid_t thread, Address marker) const;

  /// Puts back the original of each copy that has code in the range, or on a sealed page with it.
  /// Its counts are kept.
  void withdraw(Range range, const std::vector<TracedThread*>& threads);
  /// Withdraws all. Returns whether it could also unmap roofline's memory and clear GS; then it
  /// only serves to be read.
  bool clear(const Tracer::Held& held);
  /// Gives a forked child the program's own code and registers.
  void restore_in(TracedThread& child) const;

  [[nodiscard]] bool has_copy_in(Range range) const;
  /// Of the originals that have a copy that counts, or else of those that have any.
  [[nodiscard]] std::vector<Range> spans(bool counted_only = true) const;
  [[nodiscard]] bool has_memory() const { return has_memory_in({0, ~Address{0}}); }
  [[nodiscard]] bool has_memory_in(Range range) const { return guest_.overlaps(range); }
  [[nodiscard]] SealedPages& sealed() { return sealed_; }
  [[nodiscard]] const SealedPages& sealed() const { return sealed_; }
  /// Whether it stands at the start of a copy with a GS that is the program's own.
  [[nodiscard]] bool has_failed_probe(const TracedThread& thread) const;
  /// The spans of the copies whose originals the program may make writable, and change.
  [[nodiscard]] std::vector<Range> generated_code() const;
  [[nodiscard]] Tracer::Following following() const;

  /// Throws if it can have no area. It must then not meet a copy.
  void add_thread(TracedThread& thread);
  void remove_thread(TracedThread& thread);

  /// The kernel whose copy it is in, or 0. In a call of the math library from there, it has the
  /// low bits of such a marker too.
  [[nodiscard]] std::uint64_t marker_of(pid_t thread) const;
  /// Of a stopped thread, as they would be if there were no copies.
  [[nodiscard]] Registers original_registers(const TracedThread& thread) const;
  [[nodiscard]] bool is_in_copy(Address address) const;
  /// The kernel that an instruction on the way into or out of a copy is counted with, or 0.
  [[nodiscard]] KernelId kernel_on_the_way(Address address) const;

  enum class Move : std::uint8_t { no_copy, moved, code_has_changed };
  Move move_in(TracedThread& thread);
  void move_out(TracedThread& thread);

  [[nodiscard]] std::span<const ThreadAreas::Seat> seats() const;
  /// For each seat.
  [[nodiscard]] std::vector<std::map<KernelId, CopyCounts>> work() const;

 private:
  enum class Use : std::uint8_t {
    always,
    outside_windows,  ///< Another copy stands in for it in trace windows.
    in_windows,
    never_again,
  };
  struct Installed {
    CountedCopy copy;
    Range span;
    std::vector<std::uint8_t> original;  ///< Of the span.
    std::vector<Patch> patches;
    std::map<Address, KernelId> on_the_way;
    bool may_be_rewritten = false;  ///< After a system call that makes it writable.
    std::shared_ptr<const machine_code::HotCode> code;  ///< Until it has a copy for windows.
    std::vector<KernelId> kernels;  ///< For each block. Empty if it counts nothing.
    Use use = Use::always;
    bool is_live = false;                      ///< The jumps lead to it.
    std::map<std::size_t, Arrivals> arrivals;  ///< By seat.
  };

  [[nodiscard]] auto live() const { return std::views::filter(copies_, &Installed::is_live); }
  [[nodiscard]] TracedThread* caller_among(const std::vector<TracedThread*>& threads) const;
  /// For what cannot wait: also one that is in a system call of its own.
  [[nodiscard]] TracedThread* any_caller_among(const std::vector<TracedThread*>& threads) const;
  RemoteCall calls_by(TracedThread& thread);
  void seat_all(const std::vector<TracedThread*>& threads, TracedThread& caller,
                const AddressSpace& space);
  CountedCopy copy_of(const machine_code::HotCode& code, std::vector<KernelId> kernels,
                      const std::vector<Patch>& patches, bool is_for_windows);
  void put_in(Installed& installed, TracedThread& caller, AddressSpace& space);
  void add_copy_for_windows(Installed& counted, TracedThread& caller, AddressSpace& space);
  bool lead_in(Installed& installed, const std::vector<TracedThread*>& threads);
  void lead_out(Installed& installed, const std::vector<TracedThread*>& threads);
  PlaceNumber place_for(std::uint64_t marker);
  void unseal(const std::vector<TracedThread*>& threads);
  void move_out_of(Installed& installed, TracedThread& thread);
  static void restore(const Installed& installed, const Memory& memory);
  [[nodiscard]] bool is_intact(const Installed& installed, pid_t thread) const;

  pid_t process_;
  Tracer* tracer_;
  PatchGuard* guard_;
  const PatchSettings* settings_;
  Address system_call_ = 0;  ///< Of such an instruction.
  GuestMemory guest_;
  SealedPages sealed_;
  std::unique_ptr<ThreadAreas> areas_;
  EntryChooser entries_;
  std::list<Installed> copies_;
  std::vector<std::uint64_t> markers_ = {0};  ///< By the number of their place.
  std::size_t counters_used_ = 0;
};

}  // namespace roofline::x86
