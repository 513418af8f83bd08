// Picks from a target's probes.
#include "roofline/placement/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "roofline/model/error.hpp"
#include "roofline/model/lists.hpp"
#include "roofline/placement/demand.hpp"

namespace roofline {
namespace {

constexpr double kLeastProgramShare = 0.01;

/// Many cores divide no faster in wider vectors, which advice to widen has to know.
bool is_wider_divider(const ComputeCeiling& ceiling, const Demand& demand) {
  const auto widens = [&](OpKind kind) {
    const int own_bits = std::exchange(kind.width_bits, ceiling.width_bits);
    return (kind.op == Op::div || kind.op == Op::sqrt) && own_bits > 0 &&
           own_bits < ceiling.width_bits && serves(ceiling, kind);
  };
  return (demand.main_kind && widens(*demand.main_kind)) ||
         std::ranges::any_of(demand.mix, widens, &Mix::value_type::first);
}

bool is_needed(const Probe& probe, const Demand& demand) {
  const bool names_lesser_unit =
      std::holds_alternative<ComputeCeiling>(probe.shape) &&
      std::ranges::count(demand.compute, Unit::scalar, &ComputeDemand::unit) > 0;
  const auto serves_one = [&](const auto& ceiling, const auto& needs) {
    return (probe.may_be_roof || names_lesser_unit) &&
           std::ranges::any_of(needs, [&](const auto& need) { return serves(ceiling, need); });
  };
  if (const auto* memory = std::get_if<MemoryCeiling>(&probe.shape)) {
    return serves_one(*memory, demand.memory);
  }
  const auto* compute = std::get_if<ComputeCeiling>(&probe.shape);
  return compute != nullptr &&
         (serves_one(*compute, demand.compute) ||
          (demand.special_functions > 0 && serves(*compute, kSpecialFunction)) ||
          (demand.headroom && serves_one(*compute, std::array{*demand.headroom})) ||
          std::ranges::any_of(demand.chains,
                              [&](const OpKind& kind) { return is_chain_of(*compute, kind); }) ||
          (demand.main_kind && serves(*compute, *demand.main_kind)) ||
          is_wider_divider(*compute, demand));
}

/// Whether a chart draws both figures as one line, at the rate of the faster.
bool share_a_line(const Figure& one, const Figure& other) {
  const std::optional<RoofLine> line = line_of(one);
  return line && line == line_of(other);
}

/// Adds the other candidates for each line that a probe belongs to, so that the line's rate does
/// not depend on the program.
std::vector<Probe> with_whole_lines(std::span<const Probe> needed, std::span<const Probe> offered) {
  std::vector<Probe> probes;
  std::ranges::copy_if(offered, std::back_inserter(probes), [&](const Probe& probe) {
    return std::ranges::any_of(needed, [&](const Probe& own) {
      return own.shape == probe.shape ||
             (probe.may_be_roof && share_a_line(own.shape, probe.shape));
    });
  });
  return probes;
}

/// For each shared level, one pattern of the kernel that moves most there and could use more cores.
std::vector<MemoryDemand> team_demand(std::span<const Kernel> kernels, const Device& device) {
  // All threads together get more than this from any level.
  constexpr double kSlowestBytesPerSecond = 4e9;
  // A kernel that moves less is sampled in one run and not in the next, which would ask for other
  // roofs.
  constexpr double kLeastBytes = 64e6;
  std::map<Level, MemoryDemand> largest;
  for (const Kernel& kernel : kernels) {
    if (!has_idle_cores(kernel, device)) {
      continue;
    }
    for (MemoryDemand& need : demand_of(kernel, device).memory) {
      const bool may_limit =
          (kernel.time.is_clocked || need.bytes >= kLeastBytes) &&
          need.bytes / kSlowestBytesPerSecond > kernel.time.seconds / device.threads;
      if (may_limit && is_shared(need.level, device) && need.bytes > largest[need.level].bytes) {
        need.patterns.resize(1);
        largest[need.level] = need;
      }
    }
  }
  return mapped(largest, [](const auto& entry) { return entry.second; });
}

template <Word T>
void require_offered(const std::vector<T>& wanted, const std::set<T>& offered,
                     std::string_view device) {
  for (const T word : wanted) {
    if (!offered.contains(word)) {
      std::vector<std::string_view> names =
          mapped(offered, [&](const T other) -> std::string_view { return name(other); });
      throw NoSuchRoof(fmt::format("there is no {} roof for {}; choose from {}", name(word), device,
                                   fmt::join(names, ", ")));
    }
  }
}

/// Throws if the query names a dtype or level that none of the probes has.
std::vector<Probe> matching(const std::vector<Probe>& probes, const PeakQuery& query,
                            std::string_view device) {
  std::set<DType> dtypes;
  std::set<Level> levels;
  std::vector<Probe> matches;
  for (const Probe& probe : probes) {
    bool named = query.dtypes.empty() && query.levels.empty();
    if (const auto* memory = std::get_if<MemoryCeiling>(&probe.shape)) {
      levels.insert(memory->level);
      named = named || std::ranges::count(query.levels, memory->level) > 0;
    } else if (const auto* compute = std::get_if<ComputeCeiling>(&probe.shape);
               compute != nullptr && compute->op != Sequence::special) {
      dtypes.insert(compute->dtype);
      named = named || std::ranges::count(query.dtypes, compute->dtype) > 0;
    }
    if (named) {
      matches.push_back(probe);
    }
  }
  require_offered(query.dtypes, dtypes, device);
  require_offered(query.levels, levels, device);
  return matches;
}

PeakQuery widened(const RoofQuery& query, const Device& device) {
  PeakQuery wide{.threads = {query.threads.value_or(device.threads)}};
  if (const auto* dtype = std::get_if<DType>(&query.subject)) {
    wide.dtypes = {*dtype};
  } else {
    wide.levels = {std::get<Level>(query.subject)};
  }
  return wide;
}

/// Keeps the ceilings of one dtype or level whose `word` is the one wanted, or is any.
template <Word T, class WordOf>
void keep_wanted(std::vector<Probe>& probes, std::optional<T> wanted, const std::string& subject,
                 const WordOf& word) {
  if (!wanted) {
    return;
  }
  std::set<T> offered;
  std::erase_if(probes, [&](const Probe& probe) {
    const T own = word(probe.shape).value_or(*wanted);
    offered.insert(own);
    return own != *wanted;
  });
  require_offered({*wanted}, offered, subject);
}

std::vector<Probe> narrowed(std::vector<Probe> probes, const RoofQuery& query,
                            const Device& device) {
  const std::string subject = fmt::format(
      "{} of {}", std::visit([](auto word) { return name(word); }, query.subject), device.name);
  if (std::holds_alternative<Level>(query.subject)) {
    keep_wanted(probes, query.pattern, subject, [](const Figure& shape) {
      return std::optional(std::get<MemoryCeiling>(shape).pattern);
    });
  } else {
    std::erase_if(probes, [](const Probe& probe) {
      return std::get<ComputeCeiling>(probe.shape).op == Sequence::mix;
    });
    keep_wanted(probes, query.unit, subject, [](const Figure& shape) {
      return std::optional(std::get<ComputeCeiling>(shape).unit);
    });
    keep_wanted(probes, query.accumulator, subject, [](const Figure& shape) {
      const auto& ceiling = std::get<ComputeCeiling>(shape);
      return ceiling.unit == Unit::matrix ? ceiling.accumulator : std::nullopt;
    });
  }
  if (std::ranges::any_of(probes, &Probe::may_be_roof)) {
    std::erase_if(probes, [](const Probe& probe) { return !probe.may_be_roof; });
  }
  return probes.empty() ? throw NoSuchRoof("there is no roof for " + subject) : probes;
}

}  // namespace

std::vector<Probe> select_probes(const Target& target, std::span<const Kernel> kernels) {
  double program_size = 0;
  for (const Kernel& kernel : kernels) {
    program_size += size_of(kernel.work);
  }

  const Device device = target.device();
  std::map<int, std::vector<Demand>> demands;
  for (const Kernel& kernel : kernels) {
    if (!too_short(kernel.time) || size_of(kernel.work) >= kLeastProgramShare * program_size) {
      const Demand demand = demand_of(kernel, device);
      demands[demand.threads].push_back(demand);
    }
  }

  // No chart is drawn for a team that only advice asks about.
  const bool is_team_charted = demands.contains(device.threads);
  if (std::vector<MemoryDemand> needs = team_demand(kernels, device); !needs.empty()) {
    demands[device.threads].push_back({.threads = device.threads, .memory = std::move(needs)});
  }

  std::vector<Probe> selected;
  for (const auto& [threads, group] : demands) {
    const std::vector<Probe> offered = target.probes(threads);
    std::vector<Probe> needed = offered;
    std::erase_if(needed, [&](const Probe& probe) {
      return std::ranges::none_of(group, [&](const Demand& d) { return is_needed(probe, d); });
    });
    const bool is_charted = threads != device.threads || is_team_charted;
    std::ranges::copy(is_charted ? with_whole_lines(needed, offered) : needed,
                      std::back_inserter(selected));
    std::set<Mix> mixes = {Mix{}};
    for (const Demand& demand : group) {
      if (mixes.insert(demand.mix).second) {
        if (const std::optional<Probe> probe = target.mix_probe(demand.mix, threads)) {
          selected.push_back(*probe);
        }
      }
    }
  }
  return selected;
}

std::vector<Probe> select_capacity_probes(const Target& target) {
  std::vector<Probe> probes = target.probes(1);
  std::erase_if(probes, [](const Probe& p) { return !std::holds_alternative<Capacity>(p.shape); });
  return probes;
}

std::vector<Probe> select_probes(const Target& target, const PeakQuery& query) {
  const Device device = target.device();
  std::set<int> thread_counts(query.threads.begin(), query.threads.end());
  if (thread_counts.empty()) {
    thread_counts = {1, device.threads};
  }
  std::vector<Probe> offered;
  for (const int threads : thread_counts) {
    if (threads < 1 || threads > device.threads) {
      throw NoSuchRoof(fmt::format("cannot measure on {} threads; choose from 1 to {}", threads,
                                   device.threads));
    }
    std::ranges::copy(target.probes(threads), std::back_inserter(offered));
  }
  return matching(offered, query, device.name);
}

Machine select_figures(const Machine& machine, const PeakQuery& query) {
  std::vector<Probe> figures;
  std::set<int> offered;
  for (const Figure& figure : figures_of(machine)) {
    offered.insert(threads_of(figure));
    if (query.threads.empty() || std::ranges::count(query.threads, threads_of(figure)) > 0) {
      figures.push_back({figure});
    }
  }
  for (const int threads : query.threads) {
    if (!offered.contains(threads)) {
      throw NoSuchRoof(fmt::format("there are no roofs for {} threads of {}; choose from {}",
                                   threads, machine.device.name, fmt::join(offered, ", ")));
    }
  }
  Machine selected{.target = machine.target, .device = machine.device};
  for (const Probe& figure : matching(figures, query, machine.device.name)) {
    add(selected, figure.shape);
  }
  return selected;
}

std::vector<Probe> select_probes(const Target& target, const RoofQuery& query) {
  const Device device = target.device();
  return narrowed(select_probes(target, widened(query, device)), query, device);
}

std::vector<Figure> select_figures(const Machine& machine, const RoofQuery& query) {
  std::vector<Probe> offered =
      mapped(figures_of(select_figures(machine, widened(query, machine.device))),
             [&](const Figure& figure) -> Probe { return {figure}; });
  return mapped(narrowed(offered, query, machine.device), &Probe::shape);
}

}  // namespace roofline
