// The ranks of a parallel job.
#include "roofline/placement/ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "roofline/model/error.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/placement/code_sums.hpp"
#include "roofline/placement/limiter.hpp"
#include "roofline/placement/view.hpp"

namespace roofline {
namespace {

/// The busiest thread of any rank against the mean, where a rank without the kernel is idle.
std::optional<double> imbalance_of(std::span<const RankPart> parts, int ranks) {
  std::set<int> seen;
  std::set<std::pair<int, std::string>> workers;
  double all = 0;
  double busiest = 0;
  int threads = 0;
  for (const auto& [kernel, rank, device] : parts) {
    const Timing& time = kernel->time;
    const double size =
        kernel->work.unknown_because.empty() ? size_of(kernel->work) : time.thread_seconds;
    all += size;
    busiest = std::max(busiest, size / time.threads / (1 - time.imbalance.value_or(0)));
    seen.insert(rank);
    threads += workers.emplace(rank, device).second ? time.threads : 0;
  }
  threads += ranks - static_cast<int>(seen.size());
  return busiest > 0 ? std::optional(std::max(0.0, 1 - (all / threads / busiest))) : std::nullopt;
}

std::optional<double> total(std::span<const RankPart> parts, const auto& amount_of) {
  double sum = 0;
  for (const RankPart& part : parts) {
    const std::optional<double> amount = amount_of(*part.kernel);
    if (!amount) {
      return std::nullopt;
    }
    sum += *amount;
  }
  return sum;
}

template <class Ceiling>
void add_scaled(std::vector<Ceiling>& roofs, Ceiling roof, int threads, double factor,
                std::initializer_list<double Ceiling::*> rates) {
  roof.threads = threads;
  for (double Ceiling::* rate : rates) {
    roof.*rate *= factor;
  }
  if (roof.evidence.sustained) {
    *roof.evidence.sustained *= factor;
  }
  roof.evidence.origin = factor == 1 ? roof.evidence.origin : Origin::estimated;
  const auto same =
      std::ranges::find(roofs, identify(roof), [](const Ceiling& own) { return identify(own); });
  if (same == roofs.end()) {
    roofs.push_back(roof);
  } else if ((*same).*(*rates.begin()) < roof.*(*rates.begin())) {
    *same = roof;
  }
}

struct Team {
  int held_to = 1;  ///< The threads of the roofs of the sum.
  int threads = 0;  ///< Of all ranks, however few CPUs they had.
  const Kernel* sum = nullptr;
};

std::map<std::string, Team> teams_of(const Result& job) {
  std::map<std::string, Team> teams;
  for (const auto& [kernel, placement] : job.kernels) {
    teams[key_of(kernel)].held_to = placement.threads;
    teams[key_of(kernel)].sum = &kernel;
  }
  for (const Rank& rank : job.ranks) {
    for (const Kernel& kernel : rank.kernels) {
      teams[key_of(kernel)].threads += kernel.time.threads;
    }
  }
  return teams;
}

Result result_of(const Rank& rank, const Result& job, const std::map<std::string, Team>& teams) {
  Result result{.program = job.program,
                .roofs = job.roofs,
                .machine = {.target = job.machine.target, .device = job.machine.device},
                .warnings = job.warnings};
  Program& program = result.program;
  program.device = fmt::format("{}, as rank {} on {}", program.device, rank.number, rank.host);
  program.seconds = rank.seconds;
  program.exit_status = rank.exit_status;
  program.partial = rank.partial;
  program.waiting_seconds = program.outside_seconds = 0;
  program.seconds_by_callee.clear();
  // Kernels that ran in different numbers of ranks have different shares. The result has the most.
  std::map<std::array<int, 3>, Machine> shares;
  const Machine without_roofs = result.machine;
  for (const Kernel& kernel : rank.kernels) {
    const auto [held_to, threads, sum] = teams.at(key_of(kernel));
    const int own = kernel.time.threads;
    const double factor = static_cast<double>(own) / threads;
    const auto [share, is_new] = shares.try_emplace({held_to, threads, own}, without_roofs);
    if (is_new) {
      add_scaled_roofs(share->second, job.machine, held_to, own, factor);
    }
    if (!too_short(kernel.time) && kernel.work.unknown_because.empty()) {
      add_scaled_roofs(result.machine, job.machine, held_to, own, factor);
    }
    result.kernels.push_back({kernel, place(kernel, share->second, result.roofs)});
    if (sum != nullptr) {
      borrow_listing(*sum, result.kernels.back().kernel);
    }
  }
  return result;
}

}  // namespace

std::string describe_ranks(std::span<const int> numbers) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) {
      ++last;
    }
    runs.push_back(first == last ? std::to_string(numbers[first])
                                 : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return fmt::format("rank{} {}", numbers.size() > 1 ? "s" : "", fmt::join(runs, ", "));
}

std::string key_of(const Kernel& kernel) {
  std::string shapes = kernel.op ? "\n" + kernel.op->variant : "";
  for (std::size_t i = 0; kernel.op && i < kernel.op->tensors.size(); ++i) {
    shapes += fmt::format(" {}[{}]", kernel.op->tensors[i].dtype,
                          fmt::join(kernel.op->tensors[i].dims, ","));
  }
  return fmt::format("{}\n{}:{} {} {}", kernel.name + shapes + describe(kernel.sizes), kernel.file,
                     kernel.line, kernel.is_loop, kernel.work.unknown_because.empty());
}

RankSum sum_of(std::span<const RankPart> parts, int ranks, const Device& device) {
  // The ranks on a GPU take turns, and those on a node's CPUs run side by side.
  const bool take_turns = device.is_gpu();
  std::vector<Kernel> all;
  std::map<std::pair<std::string, int>, Timing> turns;
  for (const auto& [kernel, rank, place] : parts) {
    all.push_back(*kernel);
    Timing& turn = turns[{place, take_turns ? 0 : rank}];
    turn.seconds += kernel->time.seconds;
    turn.seconds_error = std::hypot(turn.seconds_error, kernel->time.seconds_error);
    turn.samples += kernel->time.samples;
    turn.threads = std::max(turn.threads, kernel->time.threads);
  }
  const Kernel merged = grouped(all, Grouping::function).front();
  Kernel sum = all.front();
  sum.op = merged.op;
  sum.cut_short = merged.cut_short;
  sum.work = merged.work;
  sum.work.footprint = total(parts, [](const Kernel& own) { return own.work.footprint; });
  for (const Kernel& own : all) {
    sum.work.traffic_note = std::max(sum.work.traffic_note, own.work.traffic_note);
  }
  sum.calls = total(parts, [](const Kernel& own) { return own.calls; });
  sum_code(all, sum);
  sum.time = merged.time;
  const Timing& longest = std::ranges::max_element(turns, {}, [](const auto& entry) {
                            return entry.second.seconds;
                          })->second;
  sum.time.seconds = longest.seconds;
  sum.time.seconds_error = longest.seconds_error;
  sum.time.samples = longest.samples;
  sum.time.imbalance = imbalance_of(parts, ranks);
  sum.causes = sum_of_causes(mapped(parts, &RankPart::kernel), sum.time.seconds);
  std::map<std::string, int> threads;
  int fullest = 1;
  for (const auto& [where, turn] : turns) {
    fullest = std::max(fullest, threads[where.first] += turn.threads);
  }
  const int devices = static_cast<int>(threads.size());
  sum.time.threads = std::min(fullest, device.threads) * devices;
  return {sum, devices};
}

void add_scaled_roofs(Machine& machine, const Machine& source, int from, int to, double factor) {
  for (const ComputeCeiling& roof : source.compute) {
    if (roof.threads == from) {
      add_scaled(machine.compute, roof, to, factor, {&ComputeCeiling::ops_per_second});
    }
  }
  for (const MemoryCeiling& roof : source.memory) {
    if (roof.threads == from) {
      add_scaled(machine.memory, roof, to, factor,
                 {&MemoryCeiling::bytes_per_second, &MemoryCeiling::traffic_bytes_per_second});
    }
  }
}

std::vector<Result> results_of_ranks(const Result& job) {
  const std::map<std::string, Team> teams = teams_of(job);
  return mapped(job.ranks, [&](const Rank& rank) { return result_of(rank, job, teams); });
}

Result result_of_rank(const Result& job, int number) {
  std::vector<int> numbers;
  for (const Rank& rank : job.ranks) {
    if (rank.number == number) {
      std::vector<Result> devices = {result_of(rank, job, teams_of(job))};
      for (const Result& other : job.other_devices) {
        devices.push_back(result_of_rank(other, number));
      }
      return joined(std::move(devices));
    }
    numbers.push_back(rank.number);
  }
  throw UsageError(numbers.empty() ? "--rank needs the one result of a job of several ranks"
                                   : fmt::format("there is no rank {}; the result has {}", number,
                                                 describe_ranks(numbers)));
}

}  // namespace roofline
