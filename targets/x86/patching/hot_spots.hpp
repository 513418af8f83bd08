// Tells from a process's samples which of its code is hot.
#pragma once

#include <deque>
#include <utility>

#include "features/profile/code_tally.hpp"
#include "targets/x86/patching/code_origin.hpp"

namespace roofline::x86 {

/// A function, or a stretch of code that belongs to none.
struct Spot {
  Range range;
  double heat = 0;  ///< Its samples, fading with their age.
  double heated_at = 0;
  double hot_from;
  std::deque<Address> latest;
  KernelId uncounted = 0;  ///< Its kernel if it was left alone, or `abi::kWaiting`.
  bool is_minor = false;
  bool is_settled = false;  ///< It is being judged, or never will be again.
};

class HotSpots {
 public:
  HotSpots(pid_t process, CodeFiles& files, double hot_from)
      : process_(process), files_(&files), hot_from_(hot_from) {}

  /// Reads the mappings again, and forgets the code that is gone.
  void refresh(pid_t thread, double now);
  [[nodiscard]] const AddressSpace& space() const { return space_; }
  /// Whether the files that hold its code have changed since this was last asked.
  bool take_change_of_files() { return std::exchange(has_other_files_, false); }

  /// Returns its spot if that has just become hot; `space` is then fresh. `now` is in seconds.
  std::shared_ptr<Spot> add_sample(pid_t thread, Address address, double now);

  void name_blocks(const machine_code::FlowGraph& graph, const std::vector<KernelId>& kernels);

  /// Gives a sample that has an address its kernel, as far as that is known.
  void identify(profile::CodeSample& sample) const;

 private:
  [[nodiscard]] std::shared_ptr<Spot> spot_at(Address address) const;

  pid_t process_;
  CodeFiles* files_;
  double hot_from_;
  AddressSpace space_;
  bool has_other_files_ = false;
  std::optional<double> refreshed_at_;
  std::map<Address, std::shared_ptr<Spot>> spots_;          ///< By their start.
  std::map<Address, std::pair<Address, KernelId>> blocks_;  ///< Their ends, by their start.
};

}  // namespace roofline::x86
