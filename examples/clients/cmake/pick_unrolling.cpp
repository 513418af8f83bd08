// Tries a sum with more and more accumulators, and prints where each stands.
#include <iostream>
#include <roofline/roofline.hpp>

int main() try {
  roofline::Kernel kernel{.spec = R"(
      source: sum.c
      kernel: sum
      args: [{name: x, type: fp32, shape: [4096]}])",
                          .code = R"(
      float sum(const float* x) {
        float parts[PARTS] = {0}, total = 0;
        for (int i = 0; i < 4096; i += PARTS)
          for (int j = 0; j < PARTS; ++j) parts[j] += x[i + j];
        for (int j = 0; j < PARTS; ++j) total += parts[j];
        return total;
      })"};
  std::cout << "fp32 peak: " << roofline::peak("fp32", {.threads = 1}) / 1e9 << " GFLOP/s\n";
  for (const char* parts : {"PARTS=1", "PARTS=32"}) {
    kernel.defines = {parts};
    const roofline::Analysis analysis = roofline::analyze(kernel);
    const roofline::Placement placement = analysis.at(0).placement;
    std::cout << parts << ": " << 100 * placement.efficiency.value() << "% of the "
              << placement.bound << " roof\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
