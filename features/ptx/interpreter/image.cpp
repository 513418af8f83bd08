// Interprets a launch whose data is unknown, and says how far its counts can be trusted.
#include <fmt/format.h>

#include <cmath>

#include "features/ptx/interpreter/assumptions.hpp"
#include "features/ptx/interpreter/loaded_launch.hpp"
#include "features/ptx/interpreter/survey.hpp"

namespace roofline::ptx {
namespace {

// Math libraries change their method near 0.6 and 1, and many functions treat the signs apart.
constexpr double kOrdinaryValue = 0.7;
constexpr double kSmallValue = 0.2;
constexpr double kLargeValue = 1.9;
constexpr double kLargestDoubt = 0.2;
// Of the footprint: what accesses at unknown addresses may add before the traffic is unknown.
constexpr double kLargestUnmadeShare = 0.1;

struct Trial {
  Interpretation result;
  Assumptions assumed;
  Amounts amounts{};
  Amounts doubt{};
  std::string place;          ///< Of the branch that causes most doubt.
  std::string address_place;  ///< Of the first access that was not made.
  double unmade_bytes = 0;
};

Trial try_values(LoadedLaunch& loaded, double ordinary, const Budget& budget) {
  DecodedKernel& program = loaded.program;
  Trial trial{.assumed = assume_data(program, loaded.memory, ordinary)};
  const auto place_of = [&](std::optional<int> step) {
    return step ? program.module->place(*program.steps[*step].instruction) : "";
  };
  const Survey survey(program, loaded.memory, budget);
  trial.result = loaded.result_of(survey);
  trial.amounts = program.amounts_in(survey.counters());
  std::optional<int> worst = trial.assumed.first_by_value;
  double largest = 0;
  for (const auto& [step, amounts, moved_bytes] : trial.assumed.doubts) {
    trial.unmade_bytes += moved_bytes * survey.counters()[step];
    for (std::size_t i = 0; i < amounts.size(); ++i) {
      const double doubt = amounts[i] * survey.counters()[step];
      trial.doubt[i] += doubt;
      worst = doubt > largest ? step : worst;
      largest = std::max(largest, doubt);
    }
  }
  trial.place = place_of(worst);
  for (const auto& [step, bytes] : trial.assumed.unmade) {
    trial.address_place = trial.address_place.empty() ? place_of(step) : trial.address_place;
    const double runs = survey.counters()[step];
    trial.unmade_bytes += runs > 0 ? runs * bytes : 0;
  }
  return trial;
}

void add_note(Workload& work, const std::string& text) {
  work.traffic_note.text += (work.traffic_note.empty() ? "" : "; ") + text;
}

void doubt_traffic(Workload& work, const std::string& place, double unmade_bytes) {
  if (work.footprint && unmade_bytes <= kLargestUnmadeShare * *work.footprint) {
    work.traffic_error[Level::dram] += unmade_bytes;
    add_note(work, fmt::format("its data decides where a few accesses go ({}), so those are only "
                               "in the error of its DRAM bytes",
                               place));
    return;
  }
  std::erase_if(work.bytes, [](const auto& entry) {
    return entry.first != Level::l1 && entry.first != Level::shared;
  });
  work.footprint.reset();
  work.traffic_error.clear();
  const Interpreted seen = work.interpreted.value_or(Interpreted{});
  work.interpreted = {.blocks = seen.blocks,
                      .blocks_run = seen.blocks_run,
                      .count_error = seen.count_error,
                      .access_bytes = seen.access_bytes};
  work.traffic_note = fmt::format(
      "its data decides where it loads or stores ({}), so its traffic beyond L1 is unknown", place);
}

Interpretation interpret_with_assumptions(const std::function<LoadedLaunch()>& load,
                                          const Budget& budget) {
  LoadedLaunch loaded = load();
  Trial trial = try_values(loaded, kOrdinaryValue, budget);
  std::vector<double> others;
  if (trial.assumed.first_by_value) {
    others = {kSmallValue, kLargeValue};
    others.resize(trial.assumed.tests_signs ? 3 : 2, -kOrdinaryValue);
  }
  Budget brief = budget;
  brief.for_counts /= 16;
  brief.for_traffic = 0;
  Amounts change{};
  for (const double value : others) {
    LoadedLaunch again = load();
    const Amounts other = try_values(again, value, brief).amounts;
    for (std::size_t i = 0; i < change.size(); ++i) {
      change[i] = std::max(change[i], std::abs(other[i] - trial.amounts[i]));
    }
  }
  double error = 0;
  for (std::size_t i = 0; i < change.size(); ++i) {
    const double doubt = change[i] + trial.doubt[i];
    error = doubt > 0 ? std::max(error, doubt / trial.amounts[i]) : error;
  }
  if (error > kLargestDoubt) {
    throw SteeredByData(fmt::format(
        "{}: how much work it does depends on the data in the GPU's memory", trial.place));
  }
  Workload& work = trial.result.guess ? *trial.result.guess : trial.result.work;
  if (!trial.address_place.empty()) {
    doubt_traffic(work, trial.address_place, trial.unmade_bytes);
  }
  if (!trial.place.empty() && work.interpreted) {
    work.origin = Origin::estimated;
    work.interpreted->count_error += error;
    add_note(work,
             fmt::format("its data steers a branch ({}), which may change its counts by {:.0f}%{}",
                         trial.place, std::max(1.0, std::ceil(100 * error)),
                         others.empty() ? "" : " if the values are finite and moderate"));
  }
  return std::move(trial.result);
}

}  // namespace

Interpretation interpret(const Module& module, const Function& entry, const LaunchImage& image,
                         const Budget& budget, std::optional<int> multiprocessors) {
  const auto load = [&] { return LoadedLaunch(module, entry, image, multiprocessors); };
  Budget without_results = budget;
  without_results.for_results = 0;
  without_results.for_counts += budget.for_results;
  try {
    LoadedLaunch loaded = load();
    return loaded.result_of(Survey(loaded.program, loaded.memory, without_results));
  } catch (const UnknownSteers& /*error*/) {  // NOLINT(bugprone-empty-catch)
  }
  try {
    return interpret_with_assumptions(load, without_results);
  } catch (const UnknownSteers& error) {
    throw SteeredByData(fmt::format(
        "{}: what it does there depends on the data in the GPU's memory", error.place()));
  }
}

std::vector<std::vector<bool>> steering_bytes(const Module& module, const Function& entry,
                                              const Launch& launch, bool only_counts) {
  Memory memory;
  const DecodedKernel program(module, entry, launch, {}, 1, memory);
  std::vector<std::vector<bool>> steering;
  std::map<int, std::size_t> numbers;
  for (const Operand& parameter : entry.parameters) {
    numbers[parameter.index] = steering.size();
    steering.emplace_back(module.variables[parameter.index].bytes);
  }
  const auto mark = [&](const Operand& operand, std::size_t first, std::size_t bytes) {
    if (operand.kind == Operand::Kind::variable && numbers.contains(operand.index)) {
      std::vector<bool>& own = steering[numbers.at(operand.index)];
      first = std::min(first, own.size());
      std::fill_n(own.begin() + static_cast<std::ptrdiff_t>(first),
                  std::min(bytes, own.size() - first), true);
    }
  };
  for (const Step& step : program.steps) {
    const Instruction& instruction = *step.instruction;
    for (const Operand& operand : instruction.operands) {
      if (instruction.opcode != "ld" || operand.kind != Operand::Kind::address) {
        // Any part of a parameter may be read through its address.
        mark(operand.parts.empty() ? operand : operand.parts.front(), 0, SIZE_MAX);
      } else if (only_counts ? step.decides() : step.steers()) {
        mark(operand.parts.front(), operand.bits + operand.parts.front().bits,
             static_cast<std::size_t>(instruction.type().bytes()) * instruction.vector_length());
      }
    }
  }
  return steering;
}

}  // namespace roofline::ptx
