// The L2 and DRAM bytes of an interpreted launch on one GPU.
#include "features/ptx/interpreter/gpu_traffic.hpp"

#include <cmath>

#include "features/ptx/interpreter/traffic/l1_model.hpp"
#include "features/ptx/interpreter/traffic/l2_model.hpp"
#include "roofline/model/occupancy.hpp"

namespace roofline::ptx {
namespace {

// For a device that names none: the L1 of most GPUs, with shared memory.
constexpr double kUsualL1Bytes = 128 << 10;
// How far the size of L2 may be off for a launch that is repeated.
constexpr double kDoubtOfKeptSize = 1.25;
// L2 writes some sectors back before all their parts have come, and fetches them again.
constexpr double kDoubtOfPiecemealStores = 0.3;
constexpr double kNearlyAll = 0.999;

std::optional<double> size_of(Level level, const Device& device) {
  const auto cache = std::ranges::find(device.caches, level, &Cache::level);
  return cache != device.caches.end() && cache->bytes > 0
             ? std::optional(static_cast<double>(cache->bytes))
             : std::nullopt;
}

L1Room l1_room(const LaunchFacts& launch, const Device& device) {
  const int multiprocessors = device.multiprocessors.value_or(1);
  const std::int64_t each = (volume(launch.shape.grid) + multiprocessors - 1) / multiprocessors;
  const auto blocks =
      static_cast<int>(std::min<std::int64_t>(occupancy_of(launch, device).blocks, each));
  const auto shared =
      static_cast<double>(blocks * (launch.static_shared_bytes + launch.shape.shared_bytes));
  const double all = size_of(Level::l1, device).value_or(kUsualL1Bytes);
  return {std::max(all - shared, all / 16), blocks, multiprocessors};
}

Note note_on(CacheState state, double lost) {
  if (state == CacheState::cold) {
    return "its L2 and DRAM bytes are modelled, with cold caches";
  }
  if (lost >= 1) {
    return "its L2 and DRAM bytes are modelled";
  }
  if (lost > 0) {
    return {"its data nearly fills L2, so the share that comes from DRAM is in doubt",
            Remedy::read_counters};
  }
  return state == CacheState::repeated
             ? "its data fits in L2, and stays there; 'caches: cold' takes it from DRAM"
             : "its data fits in L2, where an earlier kernel may have left it, so none is held to "
               "DRAM";
}

/// Takes from the DRAM bytes what L2 holds at the start, and keeps at the end.
double credit_kept_data(Workload& work, const Bytes& once, double held, double l2_bytes,
                        CacheState state) {
  const double lost = chance_of_eviction(held, l2_bytes);
  Bytes& dram = work.bytes[Level::dram];
  dram = {dram.read - ((1 - lost) * once.read), dram.written - ((1 - lost) * once.written)};
  double doubt = std::max(chance_of_eviction(held, l2_bytes / kDoubtOfKeptSize) - lost,
                          lost - chance_of_eviction(held, l2_bytes * kDoubtOfKeptSize));
  if (state == CacheState::in_program) {
    // The kernel before may have left nothing, or a whole L2 of what this one starts with.
    doubt = std::max({doubt, 1 - lost, lost * std::min(1.0, l2_bytes / held)});
  }
  work.traffic_error[Level::dram] += doubt * once.total();
  return lost;
}

}  // namespace

void set_traffic(Workload& work, const Interpretation& seen, const LaunchFacts& launch,
                 const Device& device, CacheState state) {
  const Workload& own = seen.guess ? *seen.guess : seen.work;
  work.hot_loop = seen.work.hot_loop;
  if (!own.footprint || !own.interpreted || !work.unknown_because.empty()) {
    return;
  }
  work.interpreted = own.interpreted;
  work.footprint = own.footprint;
  work.traffic_origin = Origin::estimated;
  work.traffic_error = own.traffic_error;
  if (own.origin == Origin::estimated && work.origin != Origin::estimated) {
    // What the sample did not ask for may all be new bytes.
    work.traffic_error[Level::dram] += std::abs(requested_bytes(work) - requested_bytes(own));
    work.interpreted->count_error = 0;
  }
  const L1Room l1 = l1_room(launch, device);
  const std::int64_t cluster = own.interpreted->blocks / volume(seen.accesses.grid);
  const L2Requests asked = l2_requests(seen.accesses, l1, cluster);
  const Bytes once = own.bytes.at(Level::dram);
  work.bytes[Level::l2] = asked.bytes;
  if (asked.least < kNearlyAll * asked.bytes.total()) {
    work.interpreted->served_share[Level::l2] = asked.least / asked.bytes.total();
  }
  work.bytes[Level::dram] = once;
  if (asked.bytes.written > 2 * once.written) {
    work.traffic_error[Level::dram] += kDoubtOfPiecemealStores * once.written;
  }
  work.traffic_error[Level::l2] =
      asked.error + (own.interpreted->count_error * asked.bytes.total());
  work.traffic_note = "its DRAM bytes are the sectors that it touches, with cold caches";
  if (const std::optional<double> l2_bytes = size_of(Level::l2, device)) {
    const Refetches again =
        refetches_of(seen.accesses, {*l2_bytes, l1.blocks, l1.multiprocessors, cluster});
    work.bytes[Level::dram] = {once.read + again.bytes.read, once.written + again.bytes.written};
    work.traffic_error[Level::dram] += again.error;
    const double held = std::max(own.interpreted->distinct_sectors * kSectorBytes, once.read);
    const bool is_cold = state == CacheState::cold || held == 0;
    work.traffic_note =
        note_on(state, is_cold ? 1 : credit_kept_data(work, once, held, *l2_bytes, state));
  }
  std::erase_if(work.traffic_error, [](const auto& entry) { return entry.second == 0; });
  if (!own.traffic_note.empty()) {
    work.traffic_note = own.traffic_note;
  }
}

}  // namespace roofline::ptx
