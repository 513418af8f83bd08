// Traces short windows of the counted run, and simulates the caches in each.
#pragma once

#include "features/profile/copy_reader.hpp"
#include "features/profile/harvest.hpp"
#include "features/windows/delay.hpp"
#include "features/windows/estimate.hpp"

namespace roofline::profile {

using ViewsByKernel = std::map<KernelId, std::vector<windows::View>>;

/// The lines of each page that a window starts with.
cache::Places window_lines();

class TraceWindows {
 public:
  TraceWindows(Device caches, MachineCode& code, const Mapping& mapping, Harvest& harvest)
      : caches_(std::move(caches)), code_(&code), mapping_(&mapping), harvest_(&harvest) {}

  /// After the machine code has had the sample. `regions` are those that threads are in.
  void add_sample(double gap_seconds, std::span<const std::uint64_t> regions);

  /// As `MachineCode::serve`. Unless `may_trace`, it keeps windows closed.
  double serve(double seconds, bool may_trace);

  [[nodiscard]] bool is_tracing() const { return window_ != nullptr; }

  /// Forgets what it has seen. It comes before the counts are forgotten.
  void restart();

  /// Before the machine code is finished.
  ViewsByKernel finish();

  windows::Delay delay;

 private:
  using Clock = std::chrono::steady_clock;

  struct Window {
    Window(const Device& caches, const cache::LineSample& sample, MachineCode& code,
           const Mapping& mapping)
        : simulation(caches, sample, filter), reader(&code, mapping, simulation) {}

    abi::Filter filter{};  ///< Code from our compilers is traced through copies, and reads none.
    Simulation simulation;
    CopyReader reader;
    std::map<KernelId, double> counted_before;
    std::optional<std::map<KernelId, double>> counted_lately;  ///< At the last readings.
    std::map<KernelId, std::vector<windows::Reading>> readings;
    windows::Warmth warmth;
    Clock::time_point next_reading;
  };

  [[nodiscard]] std::map<KernelId, double> counted_bytes() const;
  double open();
  double close();
  double hold_for(bool traces);
  void take_readings(Window& window);

  Device caches_;
  MachineCode* code_;
  const Mapping* mapping_;
  Harvest* harvest_;
  windows::Schedule schedule_;
  std::unique_ptr<Window> window_;
  std::vector<std::uint64_t> regions_;  ///< At the last sample.
  ViewsByKernel views_;
};

}  // namespace roofline::profile
