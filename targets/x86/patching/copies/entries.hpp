// Chooses the instructions that are replaced by jumps to a copy.
//
// A jump takes five bytes, and only ever replaces one instruction, so it does not matter where else
// the program jumps to, or where its threads are stopped. Over a shorter instruction the jump ends
// with the bytes that follow as they are, which fixes roughly where it leads, and a trampoline is
// put there ("instruction punning": Chamith, Svensson, Dalessandro and Newton, 2017).
#pragma once

#include <functional>
#include <set>

#include "host/tracing/address_space.hpp"
#include "targets/x86/patching/copies/copy_plan.hpp"

namespace roofline::x86 {

using namespace host;

inline constexpr std::size_t kJumpBytes = 5;

struct Patch {
  Entry entry;
  Address site = 0;
  Address trampoline = 0;  ///< 0 if it jumps straight to the copy.
  std::vector<std::uint8_t> original;
  std::vector<std::uint8_t> jump;  ///< Of the same length, once the copy has its place.

  void lead_to(Address copy);
  [[nodiscard]] std::vector<std::uint8_t> trampoline_to(Address copy) const;
};

/// Of one process.
class EntryChooser {
 public:
  /// Maps an executable page at that address, or says that it could not.
  using PageMapper = std::function<bool(Address)>;

  /// Where control comes from outside: the start, after calls, and the cases of tables. Also at the
  /// heads of loops, for threads that are already inside. `read` gives the bytes as they are now.
  std::vector<Patch> choose(const machine_code::HotCode& code, const machine_code::Reader& read,
                            AddressSpace& space, const PageMapper& map_page);

  void release(const Patch& patch) { sites_.erase(patch.site); }

 private:
  class Choice;

  std::set<Address> sites_;
  std::map<Address, std::set<Address>> trampolines_;  ///< By their page.
};

}  // namespace roofline::x86
