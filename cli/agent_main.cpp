// `roofline-agent ROLE ...`, the one program that a launcher's machine is sent.
#include <iostream>

#include "api/kernel_child.hpp"
#include "api/remote/agent.hpp"
#include "api/targets.hpp"

int main(int count, char** words) {
  using namespace roofline::api;
  const std::string_view role = count > 1 ? words[1] : "";
  try {
    if (role == kServeRole) {
      serve_launcher(std::filesystem::path(words[0]).parent_path());
      return 0;
    }
    if (role == kProbeRole) {
      serve_probes(std::cin, std::cout);
      return 0;
    }
    if (role == kKernelRole && count == 5) {
      return serve_kernel(words[2], words[3], roofline::Json::parse(words[4]));
    }
    std::cerr << "roofline-agent is started by roofline --launcher\n";
  } catch (const std::exception& error) {
    std::cerr << "roofline-agent: " << error.what() << '\n';
  }
  return 1;
}
