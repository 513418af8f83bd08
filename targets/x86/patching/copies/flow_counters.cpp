// Counts all arcs of a graph with counters on few of them.
#include "targets/x86/patching/copies/flow_counters.hpp"

#include <queue>
#include <ranges>

namespace roofline::x86 {

// Prim's algorithm. A part that is not joined to vertex 0 keeps a counter on each arc.
FlowCounters::FlowCounters(int vertices, std::vector<Arc> arcs)
    : vertices_(vertices), arcs_(std::move(arcs)), counter_of_(arcs_.size(), 0) {
  std::vector<std::vector<int>> touching(vertices);
  for (int arc = 0; arc < std::ssize(arcs_); ++arc) {
    touching[arcs_[arc].from].push_back(arc);
    touching[arcs_[arc].to].push_back(arc);
  }
  std::vector<bool> is_joined(vertices);
  std::priority_queue<std::pair<double, int>> frontier;
  const auto join = [&](int vertex) {
    is_joined[vertex] = true;
    for (const int arc : touching[vertex]) {
      frontier.emplace(arcs_[arc].cost, arc);
    }
  };
  for (join(0); !frontier.empty();) {
    const int arc = frontier.top().second;
    frontier.pop();
    const int vertex = is_joined[arcs_[arc].from] ? arcs_[arc].to : arcs_[arc].from;
    if (!is_joined[vertex]) {
      tree_.emplace_back(vertex, arc);
      counter_of_[arc] = -1;
      join(vertex);
    }
  }
  for (int& counter : counter_of_) {
    counter = counter < 0 ? counter : counter_count_++;
  }
}

std::vector<std::int64_t> FlowCounters::passes(const std::uint64_t* counters,
                                               const std::map<int, std::int64_t>& arrivals) const {
  std::vector<std::int64_t> passes(arcs_.size());
  std::vector<std::int64_t> surplus(vertices_);
  for (const auto& [vertex, count] : arrivals) {
    surplus[vertex] = count;
  }
  const auto settle = [&](int arc, std::int64_t count) {
    passes[arc] = count;
    surplus[arcs_[arc].from] -= count;
    surplus[arcs_[arc].to] += count;
  };
  for (int arc = 0; arc < std::ssize(arcs_); ++arc) {
    if (counter_of_[arc] >= 0) {
      settle(arc, static_cast<std::int64_t>(counters[counter_of_[arc]]));
    }
  }
  for (const auto& [vertex, arc] : std::views::reverse(tree_)) {
    settle(arc, arcs_[arc].from == vertex ? surplus[vertex] : -surplus[vertex]);
  }
  return passes;
}

}  // namespace roofline::x86
