// How the folder of a target joins the build.
#pragma once

#include <memory>
#include <optional>

#include "roofline/registry.hpp"

namespace roofline {

struct DeviceChoice {
  int index = 0;                ///< Among the visible devices, where there can be several.
  std::optional<Device> limit;  ///< No capability that it lacks is used.
};

/// The folder NAME defines `roofline::NAME::make_target`. Each target is made in every run, so one
/// whose device may be absent must not look for it until it is asked something.
using MakeTarget = std::shared_ptr<const Target>(const DeviceChoice& choice);

/// Those of targets/CMakeLists.txt, each under the name of its folder.
Registry listed_targets(const DeviceChoice& choice);

}  // namespace roofline
