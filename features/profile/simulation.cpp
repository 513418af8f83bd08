// Runs the threads' accesses through the cache simulator, and charges the traffic to kernels.
#include "features/profile/simulation.hpp"

#include <cmath>

namespace roofline::profile {
namespace {

using Phase = Windows::Phase;
static_assert(cache::LineSample::kLineShift == abi::kLineShift);

// Short turns interleave the threads finely in the caches that they share.
constexpr std::uint64_t kTurn = 2048;
constexpr std::uint64_t kLineBytes = 1U << abi::kLineShift;
constexpr unsigned kAddressBits = 48;
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kAddressBits) - 1;
// A multiple of this stride keeps to a few lines of each page, sampled or not.
constexpr std::int64_t kWideStride = 512;
constexpr std::uint64_t kWidePeriod = abi::kPageBytes / kWideStride;

const abi::Access& entry_at(const abi::Ring& ring, std::uint64_t position) {
  return ring.accesses[position % abi::kRingAccesses];
}

cache::Use use_of(std::uint64_t tag) {
  if ((tag & abi::kWrite) == 0) {
    return cache::Use::read;
  }
  if ((tag & abi::kNonTemporal) != 0) {
    return cache::Use::bypass;
  }
  // The C library copies and fills long ranges with string or streaming stores.
  return (tag & abi::kBulk) != 0 ? cache::Use::overwrite : cache::Use::write;
}

}  // namespace

Simulation::Simulation(const Device& device, cache::LineSample sample)
    : sample_(sample),
      hierarchy_(device, sample.thinning()),
      levels_(levels_of(device)),
      windows_(!sample.is_whole()) {}

Simulation::KernelState& Simulation::state_of(const Thread& thread, std::uint64_t tag) {
  KernelId id = tag & abi::kIdMask;
  if (!thread.warming_up.empty() && thread.warming_up.contains(id)) {
    id |= 1U;
  }
  auto& [known, state] = recent_[(id >> 16U) % recent_.size()];
  if (known != id || state == nullptr) {
    known = id;
    state = &kernels_[id];
  }
  return *state;
}

void Simulation::simulate(Thread& thread, KernelTraffic& kernel, std::uint64_t address,
                          std::uint64_t tag) {
  const cache::Use use = use_of(tag);
  address = (address & kAddressMask) | thread.address_space;
  for (const std::uint64_t end = address + (tag & abi::kBytesMask); address < end;) {
    const std::uint64_t stop =
        sample_.is_whole() ? end : std::min(end, (address | (kLineBytes - 1)) + 1);
    if (sample_.has(address)) {
      const std::uint64_t packed = sample_.packed(address);
      if (&kernel != &unmeasured_) {
        kernel.footprint.add(packed, stop - address, footprint_memory_left_);
      }
      thread.core.access(packed, stop - address, use,
                         kernel.strands[cache::LineSample::strand(address)]);
    }
    address = stop;
  }
}

/// As many as belong to one kernel. Returns where they end.
std::uint64_t Simulation::take_accesses(Thread& thread, const abi::Ring& ring, std::uint64_t first,
                                        std::uint64_t end) {
  const KernelId id = entry_at(ring, first).tag & abi::kIdMask;
  KernelTraffic& kernel = state_of(thread, id).traffic;
  const Phase phase = windows_.phase_for(kernel);
  std::uint64_t work = 0;
  std::uint64_t position = first;
  for (; position < end; ++position) {
    const abi::Access access = entry_at(ring, position);
    const std::uint64_t bytes = access.tag & abi::kBytesMask;
    if (bytes == 0 || (access.tag & abi::kIdMask) != id) {
      break;
    }
    // The program passes on only the sample of short accesses, and all long ones.
    work += bytes <= kLineBytes ? bytes << sample_.shift : bytes;
    if (phase != Phase::passing) {
      simulate(thread, phase == Phase::measuring ? kernel : unmeasured_, access.address,
               access.tag);
    }
  }
  windows_.add(kernel, static_cast<double>(work), position - first);
  return std::max(position, first + 1);
}

/// Returns where its record ends.
std::uint64_t Simulation::start_loop(Thread& thread, const abi::Ring& ring, std::uint64_t first) {
  const std::uint64_t trips = entry_at(ring, first).address;
  const std::uint64_t count = std::min(entry_at(ring, first + 1).address, abi::kMostStreams);
  thread.loop.streams.resize(count);
  std::uint64_t position = first + 2;
  for (cache::Stream& stream : thread.loop.streams) {
    const abi::Access access = entry_at(ring, position++);
    stream = {.start = access.address,
              .stride = static_cast<std::int64_t>(entry_at(ring, position++).address),
              .bytes = access.tag & abi::kBytesMask,
              .tag = access.tag};
    if (stream.stride != 0 && stream.stride % kWideStride == 0) {
      int sampled = 0;
      for (std::uint64_t trip = 0; trip < kWidePeriod; ++trip) {
        sampled += sample_.has(stream.address(trip)) ? sample_.thinning() : 0;
      }
      KernelState& state = state_of(thread, stream.tag);
      state.wide_accesses += static_cast<double>(trips);
      state.wide_accesses_sampled += static_cast<double>(trips) * sampled / kWidePeriod;
    }
  }
  thread.loop.start(count > 0 ? trips : 0);
  return position;
}

/// Returns how many accesses it simulated.
std::uint64_t Simulation::go_on_in_loop(Thread& thread, abi::Ring& ring) {
  cache::LoopWalk& loop = thread.loop;
  KernelTraffic& kernel = state_of(thread, loop.streams.front().tag).traffic;
  const Phase phase = windows_.phase_for(kernel);
  double bytes_per_trip = 0;
  for (const cache::Stream& stream : loop.streams) {
    bytes_per_trip += static_cast<double>(stream.bytes);
  }
  const std::uint64_t before = loop.trips_left();
  std::uint64_t accesses = 0;
  if (phase == Phase::passing) {
    // In turns as long as the others', so that threads stay in step.
    const double trips =
        std::min<double>(kTurn << sample_.shift, windows_.work_to_pass() / bytes_per_trip);
    loop.skip(1 + static_cast<std::uint64_t>(trips));
  } else {
    KernelTraffic& charged = phase == Phase::measuring ? kernel : unmeasured_;
    loop.advance(kTurn, [&](const cache::Stream& stream, std::uint64_t address) {
      simulate(thread, charged, address, stream.tag);
      ++accesses;
    });
  }
  const std::uint64_t trips = before - loop.trips_left();
  windows_.add(kernel, bytes_per_trip * static_cast<double>(trips), accesses);
  ring.loop_accesses_read.store(
      ring.loop_accesses_read.load(std::memory_order_relaxed) + (trips * loop.streams.size()),
      std::memory_order_release);
  return phase == Phase::passing ? trips >> sample_.shift : accesses;
}

std::uint64_t Simulation::take_turn(std::size_t index, int core, std::int32_t process,
                                    abi::Ring& ring) {
  auto found = threads_.find(index);
  if (found == threads_.end()) {
    found = threads_.emplace(index, Thread{hierarchy_.core(core), cache::LoopWalk(sample_)}).first;
  }
  Thread& thread = found->second;
  // High address bits keep the memory of different processes apart. They also pick cache sets, so
  // processes are numbered alike in every run.
  const std::uint64_t number =
      process_numbers_.try_emplace(process, process_numbers_.size()).first->second;
  thread.address_space = (number & 0x7FFFU) << kAddressBits;
  const std::uint64_t written = ring.written;
  std::uint64_t position = ring.read;
  std::uint64_t done = 0;
  while (done < kTurn && (thread.loop.trips_left() > 0 || position < written)) {
    const std::uint64_t before = position;
    if (thread.loop.trips_left() > 0) {
      done += 1 + go_on_in_loop(thread, ring);
    } else if (const abi::Access access = entry_at(ring, position); access.tag == abi::kLoopTag) {
      position = start_loop(thread, ring, position);
    } else if ((access.tag & ~abi::kIdMask) != abi::kCallTag) {
      position = take_accesses(thread, ring, position, std::min(written, position + kTurn));
    } else if (++position; access.address != 0) {
      thread.warming_up.insert(access.tag & abi::kIdMask);
    } else {
      thread.warming_up.erase(access.tag & abi::kIdMask);
    }
    done += position - before;
  }
  ring.read = position;
  return done;
}

bool Simulation::is_in_a_loop(std::size_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.loop.trips_left() > 0;
}

SimulatedTraffic Simulation::traffic_of(KernelId kernel) const {
  // Under this many sampled lines, their number says little about the whole.
  constexpr double kLeastFootprint = 8 * kLineBytes;
  constexpr double kMostImbalance = 0.25;
  const KernelState unseen;
  const KernelState& state = kernels_.contains(kernel) ? kernels_.at(kernel) : unseen;
  const double line_bytes = hierarchy_.line_bytes() * sample_.thinning();
  const Flows total = state.traffic.total();
  const Flows error = state.traffic.error();
  SimulatedTraffic traffic;
  for (std::size_t i = 0; i + 1 < levels_.size(); ++i) {
    traffic.bytes[levels_[i + 1]] = {line_bytes * total.at(2 * i),
                                     line_bytes * total.at((2 * i) + 1)};
    if (!sample_.is_whole()) {
      // Nothing under one sampled line can be seen.
      traffic.error[levels_[i + 1]] = line_bytes * (1 + error.at(2 * i) + error.at((2 * i) + 1));
    }
  }
  const auto footprint = static_cast<double>(state.traffic.footprint.bytes());
  if (state.traffic.footprint.is_complete() &&
      (sample_.is_whole() || footprint >= kLeastFootprint)) {
    traffic.footprint = footprint * sample_.thinning();
  }
  const double misjudged = std::abs(state.wide_accesses - state.wide_accesses_sampled);
  if (misjudged > kMostImbalance * state.wide_accesses) {
    traffic.misjudged_bytes = misjudged * kLineBytes;
  }
  return traffic;
}

}  // namespace roofline::profile
