// Counts all arcs of a graph with counters on few of them. What enters a vertex leaves it, so the
// arcs of a spanning tree follow from the others (Knuth and Stevenson, 1973).
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace roofline::x86 {

struct Arc {
  int from = 0;
  int to = 0;
  double cost = 0;  ///< Of a counter there.
};

class FlowCounters {
 public:
  FlowCounters() = default;
  /// Vertex 0 is all that lies outside. Leaves the most costly arcs without a counter.
  FlowCounters(int vertices, std::vector<Arc> arcs);

  /// Counters are numbered from 0. An arc without one has -1.
  [[nodiscard]] int counter_of(int arc) const { return counter_of_[arc]; }
  [[nodiscard]] int counter_count() const { return counter_count_; }

  /// How often each arc was passed. `arrivals` has, for a vertex, how often a thread was put there
  /// less how often one was taken from there.
  [[nodiscard]] std::vector<std::int64_t> passes(const std::uint64_t* counters,
                                                 const std::map<int, std::int64_t>& arrivals) const;

 private:
  int vertices_ = 0;
  std::vector<Arc> arcs_;
  std::vector<int> counter_of_;
  int counter_count_ = 0;
  /// Each vertex with its arc towards vertex 0, the nearest first.
  std::vector<std::pair<int, int>> tree_;
};

}  // namespace roofline::x86
