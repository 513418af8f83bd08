// Tells from a process's samples which of its code is hot, and what is to become of that.
#pragma once

#include <deque>

#include "features/profile/code_tally.hpp"
#include "targets/x86/patching/code_origin.hpp"

namespace roofline::x86 {

/// A function, or a stretch of code that belongs to none.
struct Spot {
  CodeOrigin origin;
  Range range;
  double heat = 0;  ///< Its samples, fading with their age.
  double heated_at = 0;
  double hot_from;
  std::deque<Address> latest;
  KernelId uncounted = 0;  ///< Its kernel if it was left alone, or `abi::kWaiting`.
  bool is_minor = false;
};

struct Candidate {
  machine_code::HotCode code;
  std::vector<KernelId> kernels;  ///< For each block.
};

class HotSpots {
 public:
  HotSpots(pid_t process, Catalogue& catalogue, double hot_from)
      : process_(process), catalogue_(&catalogue), hot_from_(hot_from) {}

  /// Reads the mappings again, and forgets the code that is gone.
  void refresh(pid_t thread, double now);
  [[nodiscard]] const AddressSpace& space() const { return space_; }

  /// Returns its spot if that has just become hot. `now` is in seconds.
  std::shared_ptr<Spot> add_sample(pid_t thread, Address address, double now);

  /// The code to copy, unless the spot is to be left alone. `is_ours` knows our compilers' markers.
  std::optional<Candidate> judge(Spot& spot, pid_t thread, const machine_code::Reader& read,
                                 const std::function<bool(std::uint64_t)>& is_ours);
  void leave_alone(Spot& spot, const std::string& cause);
  void note_copied(const Candidate& candidate);

  /// Gives a sample that has an address its kernel, as far as that is known.
  void identify(profile::CodeSample& sample) const;

 private:
  [[nodiscard]] std::shared_ptr<Spot> spot_at(Address address) const;

  pid_t process_;
  Catalogue* catalogue_;
  double hot_from_;
  AddressSpace space_;
  std::optional<double> refreshed_at_;
  std::map<Address, std::shared_ptr<Spot>> spots_;          ///< By their start.
  std::map<Address, std::pair<Address, KernelId>> blocks_;  ///< Their ends, by their start.
};

}  // namespace roofline::x86
