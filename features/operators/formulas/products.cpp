// The formulas of products of matrices, and of convolutions. A bias adds bytes, and no operations.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "features/operators/formula.hpp"

namespace roofline::operators {
namespace {

/// The size along which a matrix is contiguous, which decides whether its rows are aligned.
std::int64_t contiguous_size(const Tensor& matrix) {
  const bool is_transposed = matrix.strides.size() == matrix.dims.size() &&
                             matrix.dims.size() >= 2 && matrix.strides.back() != 1;
  return as_integer(matrix.dim(is_transposed ? -2 : -1));
}

/// Of the arguments `first` and `first + 1`, each a vector, a matrix or a batch of them.
OperatorWork matrix_product(const Call& call, std::size_t first, const ElementType* result_type) {
  const Tensor& left = call.tensor(first);
  const Tensor& right = call.tensor(first + 1);
  const double columns = right.dims.size() > 1 ? right.dim(-1) : 1;
  const double depth = left.dim(-1);
  double elements = depth > 0 ? left.elements() / depth * columns : 0;
  const double ops = 2 * elements * depth;
  elements /= call.name.starts_with("aten::addbmm") ? left.dim(0) : 1;
  const Tensor result{result_type != nullptr ? result_type : left.type};
  return {.type = left.type,
          .product_ops = ops,
          .read = left.bytes() + right.bytes(),
          .written = elements * result.itemsize(),
          .result_elements = elements,
          .has_out = call.out(first + 2) != nullptr,
          .aligned_sizes = {contiguous_size(left), contiguous_size(right), as_integer(columns)}};
}

/// The type that an argument names by its code. Null for None.
const ElementType* type_at(const Call& call, std::size_t index) {
  return call.has_numbers ? element_type(as_integer(call.number(index, -1))) : nullptr;
}

OperatorWork plain_product(const Call& call) {
  return matrix_product(call, 0, type_at(call, 2));
}

/// (self, left, right, [out_dtype,] beta, alpha).
OperatorWork added_product(const Call& call) {
  const std::size_t scalars = call.arguments.size() - (call.out(5) != nullptr ? 1 : 0) - 3;
  const bool has_type = scalars == 3 && call.name != "aten::_addmm_activation";
  OperatorWork work = matrix_product(call, 1, has_type ? type_at(call, 3) : nullptr);
  const bool reads_self = !call.has_numbers || call.number(has_type ? 4 : 3, 1) != 0;
  work.read += reads_self ? call.bytes(0) : 0;
  work.updated = reads_self && call.name.ends_with('_') ? call.bytes(0) : 0;
  return work;
}

/// (left, right, scale, scale, bias, scale, out_dtype).
OperatorWork scaled_product(const Call& call) {
  OperatorWork work = matrix_product(call, 0, type_at(call, 6));
  work.read = call.bytes_before(6);
  // An element of fp4 holds two numbers, which are neighbours along the depth.
  work.product_ops *= work.type != nullptr && work.type->dtype == DType::fp4 ? 2 : 1;
  return work;
}

/// The weight is [outputs, inputs], and the bias or the scales follow it.
OperatorWork linear(const Call& call, std::size_t weight_at) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(weight_at);
  const double elements = input.elements() / input.dim(-1) * weight.dim(0);
  return {.type = input.type,
          .product_ops = 2 * elements * input.dim(-1),
          .read = input.bytes() + weight.dense_bytes() + call.bytes(weight_at + 1),
          .written = elements * input.itemsize(),
          .result_elements = elements};
}

/// Where the parameters of a convolution are among its arguments. 0 for one that it lacks.
struct ConvolutionLayout {
  std::size_t stride, padding, dilation;
  std::size_t transposed = 0;  ///< Followed by the output padding and the groups.
};

std::string variant_of(const Call& call, const ConvolutionLayout& at, bool is_transposed) {
  const double stride = call.number(at.stride, 1);
  return fmt::format("{}{}{}", is_transposed ? "transposed" : "",
                     is_transposed && stride > 1 ? ", " : "",
                     stride > 1 ? fmt::format("stride {}", stride) : "");
}

/// Each element of the side that is not spread out meets one filter, whatever the groups.
double convolution_ops(const Tensor& narrow_side, const Tensor& weight) {
  return 2 * narrow_side.elements() * weight.elements() / weight.dim(0);
}

OperatorWork convolution_forward(const Call& call, const ConvolutionLayout& at) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(1);
  const bool is_transposed = at.transposed != 0 && call.number(at.transposed, 0) != 0;
  const double channels =
      is_transposed ? weight.dim(1) * call.number(at.transposed + 2, 1) : weight.dim(0);
  Tensor output{input.type, {as_integer(input.dim(0)), as_integer(channels)}};
  double share_read = 1;  // A stride that is longer than the window skips elements.
  for (std::int64_t axis = 0; axis + 2 < std::ssize(weight.dims); ++axis) {
    const double stride = std::max(1.0, call.number(at.stride, 1, axis));
    const double reach = (call.number(at.dilation, 1, axis) * (weight.dim(axis + 2) - 1)) -
                         (2 * call.number(at.padding, 0, axis));
    share_read *= is_transposed ? 1 : std::min(1.0, weight.dim(axis + 2) / stride);
    const double last = input.dim(axis + 2) - 1;
    const double size = is_transposed
                            ? (last * stride) + reach + call.number(at.transposed + 1, 0, axis)
                            : std::floor((last - reach) / stride);
    output.dims.push_back(as_integer(size) + 1);
  }
  OperatorWork work = reads_and_writes(call, 3, output);
  work.read -= (1 - share_read) * input.bytes();
  work.updated = 0;
  work.product_ops = convolution_ops(is_transposed ? input : output, weight);
  work.aligned_sizes = {weight.dims.at(0), as_integer(weight.dim(1))};
  work.variant = variant_of(call, at, is_transposed);
  return work;
}

/// (gradient, input, weight, ...), and last which of the three gradients are wanted.
OperatorWork convolution_backward(const Call& call) {
  constexpr ConvolutionLayout kAt{4, 5, 6, 7};
  constexpr std::size_t kMask = 10;
  const Tensor& gradient = call.tensor(0);
  const Tensor& input = call.tensor(1);
  const Tensor& weight = call.tensor(2);
  const bool is_transposed = call.number(kAt.transposed, 0) != 0;
  const double of_input = call.number(kMask, 1, 0);
  const double of_weight = call.number(kMask, 1, 1);
  const double of_bias = call.number(kMask, 0, 2);
  return {.type = input.type,
          .product_ops =
              (of_input + of_weight) * convolution_ops(is_transposed ? input : gradient, weight),
          .read = gradient.bytes() + (of_weight * input.bytes()) + (of_input * weight.bytes()),
          .written = (of_input * input.dense_bytes()) + (of_weight * weight.dense_bytes()) +
                     (of_bias * gradient.dim(1) * weight.itemsize()),
          .result_elements = input.elements(),
          .aligned_sizes = {weight.dims.at(0), as_integer(weight.dim(1))},
          .variant = variant_of(call, kAt, is_transposed)};
}

auto convolution_with(ConvolutionLayout at) {
  return [at](const Call& call) { return convolution_forward(call, at); };
}

}  // namespace

std::vector<Formula> product_formulas() {
  using enum Family;
  return {
      {"mm bmm mv dot vdot", product, plain_product},
      {"addmm baddbmm addbmm addmv _addmm_activation", product, added_product},
      {"_scaled_mm", product, scaled_product},
      {"_int_mm", product,
       [](const Call& call) { return matrix_product(call, 0, element_type("int32")); }},
      {"mkldnn_linear _weight_int8pack_mm mkldnn::_linear_pointwise", product,
       [](const Call& call) { return linear(call, 1); }},
      {"mkl::_mkl_linear", product, [](const Call& call) { return linear(call, 2); }},
      {"convolution _convolution convolution_overrideable", convolution,
       convolution_with({3, 4, 5, 6})},
      {"cudnn_convolution", convolution, convolution_with({3, 2, 4})},
      {"miopen_convolution miopen_depthwise_convolution mkldnn_convolution", convolution,
       convolution_with({4, 3, 5})},
      {"convolution_backward", convolution, convolution_backward},
  };
}

}  // namespace roofline::operators
