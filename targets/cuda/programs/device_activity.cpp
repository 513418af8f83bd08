// Finds the idle time of one GPU, and a step of the program for its timeline.
#include "targets/cuda/programs/device_activity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>

#include "roofline/model/lists.hpp"
#include "roofline/placement/gpu_steps.hpp"

namespace roofline::cuda {
namespace {

/// The work of each call of a range or a graph, by its process and its number there.
using WorkOfCalls = std::map<std::pair<const ProcessRecords*, std::int64_t>, WorkRange>;

struct FoundSteps {
  std::vector<WorkRange> steps;
  StepSource source = StepSource::none;
  std::string range;
};

/// Places come in rising order.
void extend_call(WorkOfCalls& calls, const WorkOfCalls::key_type& call, std::size_t place) {
  calls.try_emplace(call, WorkRange{place}).first->second.end = place + 1;
}

const HostCall* host_call_of(const NamedSpan& own) {
  const auto call = own.process->calls.find(own.span->call);
  return call != own.process->calls.end() ? &call->second : nullptr;
}

/// With "#" for each number, so that "step 7" and "step 10" are calls of one range.
std::string without_numbers(std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    const bool is_digit = std::isdigit(static_cast<unsigned char>(letter)) != 0;
    if (!is_digit || !plain.ends_with('#')) {
      plain += is_digit ? '#' : letter;
    }
  }
  return plain;
}

bool names_a_step(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char own) { return std::tolower(own); });
  return name.starts_with("step") || name.starts_with("iter") || name.ends_with("step");
}

/// Of the ranges that recur through the run: one that is called a step, else the outermost.
FoundSteps steps_of_ranges(std::span<const NamedSpan> spans) {
  WorkOfCalls calls;
  for (std::size_t place = 0; place < spans.size(); ++place) {
    const ProcessRecords* process = spans[place].process;
    const HostCall* call = host_call_of(spans[place]);
    for (int scope = call != nullptr ? call->scope : kAbsent; scope != kAbsent;
         scope = process->scopes[scope].parent) {
      extend_call(calls, {process, scope}, place);
    }
  }
  std::map<std::vector<std::string>, std::vector<WorkRange>> by_path;
  for (const auto& [call, work] : calls) {
    const std::vector<ScopeCall>& scopes = call.first->scopes;
    std::vector<std::string> path;
    for (auto scope = call.second; scope != kAbsent; scope = scopes[scope].parent) {
      path.push_back(without_numbers(scopes[scope].name));
    }
    by_path[path].push_back(work);
  }
  const auto rank = [](const FoundSteps& own) {
    // Two calls are more often two phases, such as the warm-up and the rest.
    return std::tuple(!names_a_step(own.range), own.steps.size() == 2, own.steps.size(),
                      own.steps.front().first);
  };
  FoundSteps best;
  for (const auto& [path, work] : by_path) {
    FoundSteps own{steps_started_by(work, spans.size()), StepSource::range, path.front()};
    if (!own.steps.empty() && (best.steps.empty() || rank(own) < rank(best))) {
      best = std::move(own);
    }
  }
  return best;
}

/// A graph is known by its size and its first work, which an update of its arguments leaves alone.
FoundSteps steps_of_graphs(std::span<const NamedSpan> spans) {
  WorkOfCalls replays;
  for (std::size_t place = 0; place < spans.size(); ++place) {
    if (const HostCall* call = host_call_of(spans[place]); call && call->graph != kAbsent) {
      extend_call(replays, {spans[place].process, spans[place].span->call}, place);
    }
  }
  std::map<std::pair<std::size_t, std::string_view>, std::vector<WorkRange>> by_graph;
  for (const auto& [call, work] : replays) {
    const NamedSpan& first = spans[work.first];
    by_graph[{first.process->graphs[host_call_of(first)->graph].size(), first.name}].push_back(
        work);
  }
  std::vector<WorkRange> best;
  for (const auto& [graph, work] : by_graph) {
    std::vector<WorkRange> own = steps_started_by(work, spans.size());
    if (!own.empty() && (best.empty() || own.front().first < best.front().first)) {
      best = std::move(own);
    }
  }
  return {best, StepSource::graph};
}

}  // namespace

GpuActivity activity_of(std::vector<NamedSpan> spans) {
  std::ranges::stable_sort(spans, {}, [](const NamedSpan& own) { return own.span->start; });
  // A double cannot hold the nanoseconds since 1970.
  const auto seconds = [origin = spans.front().span->start](std::uint64_t time) {
    return static_cast<double>(time - origin) / 1e9;
  };
  const std::vector<WorkSpan> work = mapped(spans, [&](const NamedSpan& own) {
    return WorkSpan{seconds(own.span->start), seconds(own.span->end), own.name};
  });
  FoundSteps found = steps_of_ranges(spans);
  if (found.steps.empty()) {
    found = steps_of_graphs(spans);
  }
  if (found.steps.empty()) {
    found = {repeating_steps(work), StepSource::launches};
  }
  // The records do not say what the host did meanwhile.
  const auto explain = [&](std::size_t place, double /*seconds*/) {
    return fmt::format("{} to start", work[place].name);
  };
  const std::vector<double> gaps = gaps_before(work);
  GpuActivity activity{std::ranges::max(work, {}, &WorkSpan::end).end,
                       std::accumulate(gaps.begin(), gaps.end(), 0.0),
                       timeline_of(work, found.steps, found.source, explain)};
  activity.timeline.range = found.range;
  return activity;
}

}  // namespace roofline::cuda
