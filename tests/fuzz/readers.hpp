// Our own parsers, each as a function of arbitrary bytes.
#pragma once

#include <span>
#include <string>

namespace roofline::testing {

struct Reader {
  std::string_view name;  ///< Also that of its folder in corpus/.
  /// It may throw an Error. All else that goes wrong is a fault.
  void (*read)(const std::string& bytes);
};

std::span<const Reader> readers();

}  // namespace roofline::testing
