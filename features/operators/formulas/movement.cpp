// The formulas of copies, gathers and scatters. A table is charged only for what is picked from it.
#include <algorithm>

#include "features/operators/formula.hpp"

namespace roofline::operators {
namespace {

/// (destination, source).
OperatorWork copy_work(const Call& call) {
  const Tensor& to = call.tensor(0);
  const Tensor& from = call.tensor(1);
  return {.read = from.bytes(),
          .written = to.dense_bytes(),
          .result_elements = to.elements(),
          .variant = from.type != to.type ? "cast" : ""};
}

OperatorWork concatenation(const Call& call) {
  double elements = 0;
  for (const Tensor& part : call.list(0)) {
    elements += part.elements();
  }
  return {.read = call.bytes(0),
          .written = elements * call.list(0).front().itemsize(),
          .result_elements = elements};
}

OperatorWork picking(const Tensor& table, const Tensor& indices, double elements) {
  const double bytes = elements * table.itemsize();
  return {.read = indices.bytes() + std::min(bytes, table.bytes()),
          .written = bytes,
          .result_elements = elements};
}

OperatorWork embedding(const Call& call) {
  return picking(call.tensor(0), call.tensor(1),
                 call.tensor(1).elements() * call.tensor(0).dim(-1));
}

/// (table, dimension, indices).
OperatorWork index_select(const Call& call) {
  const Tensor& table = call.tensor(0);
  const double slice = table.elements() / table.dim(as_integer(call.number(1, 0)));
  return picking(table, call.tensor(2), call.tensor(2).elements() * slice);
}

/// (gradient, indices, rows): it returns the whole table.
OperatorWork embedding_backward(const Call& call) {
  const Tensor& gradient = call.tensor(0);
  const Tensor table{gradient.type, {as_integer(call.number(2, 0)), as_integer(gradient.dim(-1))}};
  return reads_and_writes(call, 2, table, gradient.elements());
}

/// (target, dimension, indices, source). Unless it is in place, it copies all of the target.
OperatorWork scattering(const Call& call) {
  const Tensor& target = call.tensor(0);
  const double elements = call.tensor(call.name.starts_with("aten::index") ? 3 : 2).elements();
  const double bytes = elements * target.itemsize();
  const bool is_in_place = call.name.ends_with('_');
  const bool sums = call.name.find("_add") != std::string::npos;
  const double written = is_in_place ? std::min(bytes, target.bytes()) : target.dense_bytes();
  return {
      .type = target.type,
      .other_ops = sums ? elements : 0,
      .read = call.bytes(2) + std::min(bytes, call.bytes(3)) + (sums || !is_in_place ? written : 0),
      .written = written,
      .updated = sums && is_in_place ? written : 0};
}

OperatorWork advanced_indexing(const Call& /*call*/) {
  throw Unknown{"the profiler records no shapes for its indices"};
}

}  // namespace

std::vector<Formula> movement_formulas() {
  using enum Family;
  return {
      {"copy_", copy, copy_work},
      {"cat", copy, concatenation},
      {"embedding", gather, embedding},
      {"index_select", gather, index_select},
      {"gather", gather,
       [](const Call& call) {
         return picking(call.tensor(0), call.tensor(2), call.tensor(2).elements());
       }},
      {"embedding_dense_backward", gather, embedding_backward},
      {"index_add index_copy scatter scatter_add", gather, scattering},
      {"index _unsafe_index _index_put_impl_", gather, advanced_indexing},
  };
}

}  // namespace roofline::operators
