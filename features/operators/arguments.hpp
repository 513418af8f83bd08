// One call of an operator, as a profiler records it: shapes, strides, dtypes and small numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "roofline/model/operators.hpp"

namespace roofline::operators {

struct ElementType {
  std::string_view name;       ///< Ours.
  std::string_view spellings;  ///< The profiler's, separated by `|`.
  int code;                    ///< PyTorch's `ScalarType`.
  int bytes;
  std::optional<DType> dtype;  ///< Of its arithmetic, where that can have a roof.
  int category;                ///< In type promotion: 0 bool, 1 integer, 2 real, 3 complex.
};

/// Each is null for a type that is not in the table.
const ElementType* element_type(std::string_view spelling);
const ElementType* element_type(std::int64_t code);

/// A size or an index from a trace, which may be damaged. Throws `Unknown` if it is out of range.
std::int64_t as_integer(double number);

/// A call that its formula cannot judge. The reason is the same for all calls of its kind.
struct Unknown {
  std::string reason;
};

struct Tensor {
  const ElementType* type = nullptr;  ///< The trace has none for a tensor in a list.
  Dims dims;
  Dims strides;  ///< Empty if the trace has none.
  bool is_sparse = false;

  [[nodiscard]] double elements() const;
  /// As a fresh tensor of that shape would take. These throw Unknown if it has no type.
  [[nodiscard]] double dense_bytes() const;
  /// Without those that a broadcast or an overlap repeats.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double itemsize() const;
  /// A negative index counts from the end. Throws Unknown if there is no such dimension.
  [[nodiscard]] double dim(std::int64_t index) const;
};

struct Argument {
  std::vector<Tensor> tensors;  ///< One, or those of a list.
  bool is_list = false;
  std::vector<double> numbers;  ///< A scalar, or a list of them. True is 1.
};

/// Its accessors throw Unknown for an argument that the trace lacks.
struct Call {
  std::string name;
  std::vector<Argument> arguments;
  bool has_numbers = true;           ///< Old versions of PyTorch record no scalars.
  std::optional<double> stated_ops;  ///< What Inductor says of its kernel, if it is told to.

  /// Null unless that argument is one tensor.
  [[nodiscard]] const Tensor* find(std::size_t index) const;
  [[nodiscard]] const Tensor& tensor(std::size_t index) const;
  /// A list that is not empty, or one tensor.
  [[nodiscard]] const std::vector<Tensor>& list(std::size_t index) const;
  [[nodiscard]] const std::vector<double>& numbers(std::size_t index) const;
  /// `otherwise` stands for None. A list of one number holds for each `position`.
  [[nodiscard]] double number(std::size_t index, double otherwise, std::size_t position = 0) const;
  /// The bytes of that tensor or list, or 0 for anything else.
  [[nodiscard]] double bytes(std::size_t index) const;
  /// The same, summed over the arguments before `end`.
  [[nodiscard]] double bytes_before(std::size_t end) const;
  /// The `out=` tensor, which is the last argument, if that is at `least` or later.
  [[nodiscard]] const Tensor* out(std::size_t least) const;
};

/// The shape to which they broadcast, with the type to which PyTorch promotes them.
Tensor broadcast(const std::vector<const Tensor*>& tensors);

}  // namespace roofline::operators
