// The library's end of a request to its child, which `api/library_child.hpp` describes.
//
// Detecting, measuring and compiling all happen there. So the caller's process loads no driver,
// holds no lock on a file, and keeps its affinity and its signals.
#pragma once

#include <roofline/roofline.h>
#include <sys/types.h>

#include <atomic>
#include <limits>
#include <span>
#include <string_view>

#include "roofline/formats/json.hpp"

namespace roofline::library {

inline constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

struct Hook {
  RooflineHook function = nullptr;
  void* data = nullptr;

  /// Returns false to skip. Throws if it cancels.
  [[nodiscard]] bool fire(const RooflineEvent& event) const;
};

/// Then our child may hold the lock of the peak cache, and wait for this thread.
bool is_inside_hook();

/// A lock that a `fork` leaves free, since it names the process that holds it.
class Turn {
 public:
  using Holder = std::atomic<pid_t>;

  /// Waits for it. Inside a hook it takes nothing, since this thread may be the holder.
  Turn(Holder& holder, const Hook& hook);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  Holder* holder_;
};

/// Returns the answer, or throws the child's failure. `blobs` follow the request as they are.
Json ask_child(const Json& request, const Hook& hook, std::span<const std::string_view> blobs = {});

}  // namespace roofline::library
