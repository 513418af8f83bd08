// `roofline-probe`, the child in which probes run. It is internal: only `roofline` starts it.
#include <exception>
#include <iostream>

#include "api/targets.hpp"

int main() {
  try {
    roofline::api::serve_probes(std::cin, std::cout);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "roofline-probe: " << error.what() << '\n';
    return 1;
  }
}
