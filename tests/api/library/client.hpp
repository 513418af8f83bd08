// A scratch folder with a peak cache, and a record of the events that a machine sends.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <roofline/roofline.hpp>

namespace roofline::testing {

using ::testing::ElementsAre, ::testing::HasSubstr, ::testing::IsEmpty, ::testing::ThrowsMessage;

inline constexpr const char* kSumSpec = R"(
source: sum.c
kernel: sum
args:
  - {name: x, type: int32, shape: [8]}
  - {name: y, type: fp64, shape: [64]})";

/// 64 additions.
inline constexpr const char* kStaticCode =
    "void sum(int* x, double* y) { for (int i = 0; i < 64; ++i) y[i] += 1; }";

class Client : public ::testing::Test {
 protected:
  Client() {
    std::string pattern = std::filesystem::temp_directory_path() / "roofline test é-XXXXXX";
    folder = mkdtemp(pattern.data());
    options.cache_dir = folder / "cache";
    options.preset = "quick";
    options.hook = [this](const Event& event) {
      const std::scoped_lock lock(recording_);
      events_.emplace_back(event.kind, event.text);
      return ROOFLINE_CONTINUE;
    };
  }
  ~Client() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, const std::string& text) {
    std::ofstream(folder / name) << text;
    return folder / name;
  }

  /// Two pipes and two levels, on one thread and on four.
  Machine saved() {
    options.machine = write("machine.yaml", R"(
format: roofline-machine
version: 1
target: x86
device: {name: Paper}
compute:
  - {dtype: fp64, unit: vector, op: fma, width_bits: 256, threads: 1, pipe: float, ops_per_second: 5e9}
  - {dtype: fp64, unit: vector, op: fma, width_bits: 256, threads: 4, pipe: float, ops_per_second: 20e9}
  - {dtype: fp32, unit: vector, op: fma, width_bits: 256, threads: 4, pipe: float, ops_per_second: 40e9,
     origin: measured, spread: 0.02}
  - {dtype: fp32, unit: scalar, op: fma, threads: 4, pipe: float, ops_per_second: 5e9}
  - {dtype: int32, unit: scalar, op: add, threads: 4, pipe: integer, ops_per_second: 10e9}
memory:
  - {level: l1, pattern: read, threads: 1, bytes_per_second: 50e9, traffic_bytes_per_second: 50e9}
  - {level: l1, pattern: read, threads: 4, bytes_per_second: 200e9, traffic_bytes_per_second: 200e9}
  - {level: dram, pattern: read, threads: 4, bytes_per_second: 10e9, traffic_bytes_per_second: 10e9}
  - {level: dram, pattern: copy, threads: 4, bytes_per_second: 8e9, traffic_bytes_per_second: 12e9}
)");
    return Machine(options);
  }

  std::vector<std::string> texts_of(RooflineEventKind kind) {
    std::vector<std::string> texts;
    for (const auto& [own, text] : events_) {
      if (own == kind) {
        texts.push_back(text);
      }
    }
    return texts;
  }

  /// Of probes, validations and runs.
  std::vector<RooflineEventKind> steps() {
    std::vector<RooflineEventKind> kinds;
    for (const auto& [kind, text] : events_) {
      if (kind <= ROOFLINE_AFTER_RUN) {
        kinds.push_back(kind);
      }
    }
    return kinds;
  }

  std::filesystem::path folder;
  Options options;

 private:
  std::mutex recording_;
  std::vector<std::pair<RooflineEventKind, std::string>> events_;
};

}  // namespace roofline::testing
