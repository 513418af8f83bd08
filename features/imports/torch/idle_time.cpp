// The gaps in a GPU's work, and what the host did in them.
#include "features/imports/torch/idle_time.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "roofline/model/lists.hpp"
#include "roofline/placement/gpu_steps.hpp"

namespace roofline::imports::torch {
namespace {

/// Whether it says what the host is doing, unlike a module or a scope around whole passes.
bool is_host_call(const CallTree& tree, int index) {
  const Role role = tree.role(index);
  return tree.event(index).kind == HostKind::runtime ||
         (role != Role::other && role != Role::step && role != Role::graph);
}

int outermost_host_call(const CallTree& tree, int index) {
  int outermost = kNone;
  for (; index != kNone; index = tree.event(index).parent) {
    outermost = is_host_call(tree, index) ? index : outermost;
  }
  return outermost;
}

std::string call_name(const CallTree& tree, int index) {
  const std::string& name = tree.name(index);
  switch (tree.role(index)) {
    case Role::backward:
      return name.substr(std::min(name.size(), name.find(": ") + 2));
    case Role::loading:
      return "the DataLoader";
    case Role::compilation:
      return "compilation";
    default:
      return name;
  }
}

/// Shares a gap out among the calls of the thread that ended it with a launch.
void explain_gap(const CallTree& tree, const std::vector<int>& calls, const GpuWork& gap,
                 std::map<std::string, double>& seconds) {
  if (gap.launch == kNone) {
    seconds["work that was launched before the trace"] += (gap.end - gap.start) * kMicrosecond;
    return;
  }
  const HostEvent& launch = tree.event(gap.launch);
  const double launched = std::clamp(launch.end(), gap.start, gap.end);
  seconds["the start of work that was already launched"] += (gap.end - launched) * kMicrosecond;
  double unnamed = launched - gap.start;
  auto call = std::ranges::lower_bound(
      calls, std::pair(launch.thread, gap.start), {},
      [&](int own) { return std::pair(tree.event(own).thread, tree.event(own).end()); });
  for (; call != calls.end() && tree.event(*call).thread == launch.thread &&
         tree.event(*call).start < launched;
       ++call) {
    const HostEvent& own = tree.event(*call);
    const double overlap =
        std::clamp(std::min(own.end(), launched) - std::max(own.start, gap.start), 0.0, unnamed);
    seconds[call_name(tree, *call)] += overlap * kMicrosecond;
    unnamed -= overlap;
  }
  seconds["Python"] += unnamed * kMicrosecond;
}

/// Each gap counts for the first wait that ends in it.
void add_host_waits(const CallTree& tree, const std::vector<GpuWork>& gaps, Span launching,
                    Steps& steps) {
  // In microseconds: how far the clocks of host and device may be apart.
  constexpr double kSkew = 5;
  std::vector<bool> is_taken(gaps.size());
  for (int index = 0; index < tree.size(); ++index) {
    const HostEvent& event = tree.event(index);
    const std::string& name = tree.name(index);
    // The profiler itself waits before the first launch and after the last.
    if (event.kind != HostKind::runtime || event.start < launching.start ||
        event.start > launching.end ||
        !(name.ends_with("Synchronize") || name.ends_with("Memcpy") ||
          name.ends_with("MemcpyWithStream"))) {
      continue;
    }
    HostWait& wait = steps.host_waits[call_name(tree, outermost_host_call(tree, index))];
    wait.usage = {wait.usage.calls + 1, wait.usage.seconds + (event.duration * kMicrosecond)};
    const auto gap = std::ranges::upper_bound(gaps, event.end(), {}, &GpuWork::end);
    if (gap != gaps.end() && gap->start <= event.end() + kSkew && !is_taken[gap - gaps.begin()]) {
      is_taken[gap - gaps.begin()] = true;
      wait.idle_seconds += (gap->end - gap->start) * kMicrosecond;
    }
  }
}

/// The work that each marked step launched.
std::vector<WorkRange> marked_steps(const CallTree& tree, std::span<const GpuWork> timeline) {
  std::map<const Span*, WorkRange> parts;
  for (std::size_t place = 0; place < timeline.size(); ++place) {
    if (timeline[place].launch == kNone) {
      continue;
    }
    const double launched = tree.event(timeline[place].launch).start;
    const auto next = std::ranges::upper_bound(tree.steps(), launched, {}, &Span::start);
    if (next != tree.steps().begin()) {
      parts.try_emplace(&*std::prev(next), WorkRange{place}).first->second.end = place + 1;
    }
  }
  return mapped(parts, [](const auto& entry) { return entry.second; });
}

/// Of a marked step, or else of a sequence of operators that repeats.
Timeline step_timeline(const CallTree& tree, const std::vector<int>& calls,
                       std::span<const GpuWork> timeline) {
  std::set<std::string> names;
  const double origin = timeline.front().start;
  const std::vector<WorkSpan> work = mapped(timeline, [&](const GpuWork& own) {
    const int call = outermost_host_call(tree, own.launch);
    return WorkSpan{(own.start - origin) * kMicrosecond, (own.end - origin) * kMicrosecond,
                    *names.insert(call != kNone ? call_name(tree, call) : "(unknown)").first};
  });
  const auto explain = [&](std::size_t place, double gap_seconds) {
    const GpuWork& next = timeline[place];
    std::map<std::string, double> seconds;
    explain_gap(tree, calls, {next.start - (gap_seconds / kMicrosecond), next.start, next.launch},
                seconds);
    return std::ranges::max_element(seconds, {}, [](const auto& own) { return own.second; })->first;
  };
  const std::vector<WorkRange> marked = marked_steps(tree, timeline);
  return marked.empty() ? timeline_of(work, repeating_steps(work), StepSource::launches, explain)
                        : timeline_of(work, marked, StepSource::profiler, explain);
}

}  // namespace

void add_idle_time(const CallTree& tree, std::span<const GpuWork> timeline, Steps& steps) {
  std::vector<GpuWork> gaps;
  Span launching{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  double end = timeline.front().start;
  double own_end = end;
  for (const GpuWork& work : timeline) {
    if (work.start > end) {
      gaps.push_back({end, work.start, work.launch});
    }
    end = std::max(end, work.end);
    if (work.launch != kNone) {
      steps.busy_seconds += std::max(0.0, work.end - std::max(own_end, work.start)) * kMicrosecond;
      own_end = std::max(own_end, work.end);
      const double start = tree.event(work.launch).start;
      launching = {std::min(launching.start, start), std::max(launching.end, start)};
    }
  }
  std::vector<int> calls;
  for (int index = 0; index < tree.size(); ++index) {
    if (is_host_call(tree, index) && outermost_host_call(tree, index) == index) {
      calls.push_back(index);
    }
  }
  double idle = 0;
  for (const GpuWork& gap : gaps) {
    idle += gap.end - gap.start;
    explain_gap(tree, calls, gap, steps.idle_by_host_call);
  }
  std::erase_if(steps.idle_by_host_call, [](const auto& entry) { return entry.second == 0; });
  steps.idle_seconds = idle * kMicrosecond;
  steps.active_span_seconds = (end - timeline.front().start) * kMicrosecond;
  steps.timeline = step_timeline(tree, calls, timeline);
  add_host_waits(tree, gaps, launching, steps);
}

}  // namespace roofline::imports::torch
