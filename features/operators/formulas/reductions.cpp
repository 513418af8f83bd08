// The formulas of reductions, and of what is made of them: norms, softmax, losses and pooling.
#include <algorithm>
#include <cmath>

#include "features/operators/formula.hpp"

namespace roofline::operators {
namespace {

/// What is left of the first argument without the dimensions at `index`. None means all.
Tensor reduced(const Call& call, std::size_t index) {
  Tensor result{call.tensor(0).type, call.tensor(0).dims};
  const std::vector<double>& axes = call.numbers(index);
  if (axes.empty() || result.dims.empty()) {
    return {result.type};
  }
  for (const double axis : axes) {
    const auto position = as_integer(axis);
    if (result.dim(position) != 1) {
      result.dims[position + (position < 0 ? std::ssize(result.dims) : 0)] = 1;
    }
  }
  return result;
}

/// Sums and products of integers are 64 bits wide.
const ElementType* result_type(const Call& call) {
  const ElementType* type = call.tensor(0).type;
  const bool widens = call.name.ends_with("sum") || call.name.ends_with("prod");
  return widens && type != nullptr && type->category < 2 ? element_type("int64") : type;
}

OperatorWork scan(const Call& call) {
  return reads_and_writes(call, 1, {result_type(call), call.tensor(0).dims},
                          call.tensor(0).elements());
}

/// Each element of the result is `values` of the input's dtype, and `more_bytes`.
Formula reducing(std::string_view names, std::size_t axes_at, double values,
                 double more_bytes = 0) {
  return {names, Family::reduction, [=](const Call& call) {
            const Tensor& input = call.tensor(0);
            // Without dimensions, a number there is a dtype.
            const bool is_whole = call.arguments.size() == 2 && values == 1 && more_bytes == 0 &&
                                  call.name != "aten::norm";
            Tensor result = is_whole ? Tensor{input.type} : reduced(call, axes_at);
            result.type = result_type(call);
            OperatorWork work = reads_and_writes(call, 1, result, input.elements());
            work.written = (values * work.written) + (more_bytes * result.elements());
            return work;
          }};
}

/// Of all elements, of one dimension with the indices, or of two tensors.
OperatorWork extremum(const Call& call) {
  if (call.find(1) != nullptr) {
    return reads_and_writes(call, 2, broadcast({&call.tensor(0), &call.tensor(1)}));
  }
  return reducing("", 1, 1, call.arguments.size() > 2 ? 8 : 0).work(call);
}

/// (input, k, dimension).
OperatorWork top_k(const Call& call) {
  const Tensor& input = call.tensor(0);
  const double elements =
      input.elements() / input.dim(as_integer(call.number(2, -1))) * call.number(1, 1);
  return {.read = input.bytes(), .written = elements * (input.itemsize() + 8)};
}

/// Reads `inputs` arguments, and writes a tensor like the one at `like`.
Formula like(std::string_view names, Family family, std::size_t inputs, std::size_t like_at,
             double ops) {
  return {names, family, [=](const Call& call) {
            const Tensor& model = call.tensor(like_at);
            return reads_and_writes(call, inputs, model, ops * model.elements());
          }};
}

/// The same, with `more` written besides.
template <class More>
Formula with_more(Formula formula, More more) {
  formula.work = [=, main = formula.work](const Call& call) {
    OperatorWork work = main(call);
    work.written += more(call);
    return work;
  };
  return formula;
}

/// Statistics are kept in at least fp32.
double statistic_bytes(const Tensor& input, double count) {
  return count * std::max(4.0, input.itemsize());
}

/// (input, the shape that is normalised, ...).
double row_statistic_bytes(const Call& call) {
  double rows = call.tensor(0).elements();
  for (const double size : call.numbers(1)) {
    rows /= size;
  }
  return statistic_bytes(call.tensor(0), rows);
}

/// In training it returns a mean and a deviation, and updates the running ones.
Formula batch_norm(std::string_view names, std::size_t training_at) {
  return with_more(like(names, Family::norm, 5, 0, 4), [=](const Call& call) {
    const Tensor& input = call.tensor(0);
    return call.number(training_at, 0) *
           (statistic_bytes(input, 2 * input.dim(1)) + call.bytes(3) + call.bytes(4));
  });
}

/// Also writes the gradients of a weight and, if `count` is 2, of a bias.
Formula norm_backward(std::string_view names, std::size_t inputs, std::size_t weight_at,
                      double count = 2) {
  return with_more(like(names, Family::norm, inputs, 0, 8),
                   [=](const Call& call) { return count * call.bytes(weight_at); });
}

/// (input, target, weights, reduction): one element of the input for each target.
OperatorWork negative_log_likelihood(const Call& call) {
  const Tensor& input = call.tensor(0);
  const double targets = call.tensor(1).elements();
  const double results = call.number(3, 1) == 0 ? targets : 1;
  return {.type = input.type,
          .other_ops = targets,
          .read = call.bytes(1) + (targets * input.itemsize()) +
                  std::min(call.bytes(2), targets * input.itemsize()),
          .written = (results + 1) * input.itemsize()};
}

/// (gradient, input, target, ...): the input only gives its shape.
OperatorWork negative_log_likelihood_backward(const Call& call) {
  OperatorWork work = reads_and_writes(call, 7, call.tensor(1));
  work.read -= call.bytes(1);
  return work;
}

/// The argument after its `inputs` says whether it is reduced to a number.
Formula pointwise_loss(std::string_view names, std::size_t inputs) {
  return {names, Family::loss, [=](const Call& call) {
            const Tensor all = broadcast({&call.tensor(0), &call.tensor(1)});
            return reads_and_writes(call, inputs,
                                    call.number(inputs, 1) == 0 ? all : Tensor{all.type},
                                    3 * all.elements());
          }};
}

/// The 1, 2 or 3 of "pool2d".
std::int64_t axes_in_name(const Call& call) {
  return call.name[call.name.find_first_of("123")] - '0';
}

/// (input, window, stride, padding, [dilation,] ceil_mode). A maximum also gives its indices.
OperatorWork pool(const Call& call) {
  const bool is_maximum = call.name.find("max") != std::string::npos;
  const Tensor& input = call.tensor(0);
  Tensor output{input.type, input.dims};
  const std::int64_t axes = axes_in_name(call);
  double window = 1;
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const double size = call.number(1, 1, axis);
    const double stride = std::max(1.0, call.number(2, size, axis));
    const double padding = call.number(3, 0, axis);
    const double reach = ((is_maximum ? call.number(4, 1, axis) : 1) * (size - 1)) + 1;
    const double length = input.dim(axis - axes);
    const double exact = (length + (2 * padding) - reach) / stride;
    double last = call.number(is_maximum ? 5 : 4, 0) != 0 ? std::ceil(exact) : std::floor(exact);
    // No window starts in the padding at the end.
    last -= last * stride >= length + padding ? 1 : 0;
    output.dims[output.dims.size() + axis - axes] = as_integer(last) + 1;
    window *= size;
  }
  OperatorWork work = reads_and_writes(call, 1, output, window * output.elements());
  work.written += is_maximum ? 8 * output.elements() : 0;
  return work;
}

/// Reads the first argument, and writes one like it whose last sizes are those at `sizes_at`.
Formula resizing(std::string_view names, std::size_t sizes_at, double more_bytes = 0) {
  return {names, Family::pooling, [=](const Call& call) {
            const Tensor& input = call.tensor(0);
            const std::vector<double>& sizes = call.numbers(sizes_at);
            if (sizes.empty() || sizes.size() > input.dims.size()) {
              throw Unknown{"its size is in the operator that it calls"};
            }
            Tensor output{input.type, input.dims};
            std::ranges::transform(sizes, output.dims.end() - std::ssize(sizes), as_integer);
            OperatorWork work = reads_and_writes(call, 1, output, input.elements());
            work.written += more_bytes * output.elements();
            if (call.name.find("nearest") != std::string::npos && sizes_at == 1) {
              work.read = std::min(work.read, work.written);
            }
            return work;
          }};
}

/// (gradient, input, ..., [indices]): the input only gives its shape.
OperatorWork pool_backward(const Call& call) {
  OperatorWork work = reads_and_writes(call, 8, call.tensor(1), call.tensor(0).elements());
  work.read -= call.bytes(1);
  return work;
}

}  // namespace

std::vector<Formula> reduction_formulas() {
  using enum Family;
  return {
      reducing("sum nansum mean prod amax amin logsumexp var std", 1, 1),
      reducing("var_mean std_mean aminmax", 1, 2),
      reducing("linalg_vector_norm norm", 2, 1),
      reducing("all any", 1, 0, 1),
      reducing("argmax argmin", 1, 0, 8),
      {"max min", reduction, extremum},
      {"topk", reduction, top_k},
      {"cumsum cumprod logcumsumexp", reduction, scan},
      with_more(like("sort", reduction, 1, 0, 0),
                [](const Call& call) { return 8 * call.tensor(0).elements(); }),

      with_more(like("native_layer_norm", norm, 4, 0, 7),
                [](const Call& call) { return 2 * row_statistic_bytes(call); }),
      with_more(like("_fused_rms_norm", norm, 3, 0, 4), row_statistic_bytes),
      with_more(like("native_group_norm", norm, 3, 0, 7),
                [](const Call& call) {
                  return statistic_bytes(call.tensor(0), 2 * call.number(3, 1) * call.number(6, 1));
                }),
      batch_norm("native_batch_norm _native_batch_norm_legit cudnn_batch_norm miopen_batch_norm",
                 5),
      like("_native_batch_norm_legit_no_training", norm, 5, 0, 2),
      norm_backward("native_layer_norm_backward", 6, 5),
      norm_backward("_fused_rms_norm_backward", 5, 4, 1),
      norm_backward("native_group_norm_backward", 5, 4),
      norm_backward("native_batch_norm_backward cudnn_batch_norm_backward "
                    "miopen_batch_norm_backward",
                    7, 2),

      // The third argument widens the result to fp32.
      with_more(like("_softmax _log_softmax", softmax, 1, 0, 5),
                [](const Call& call) {
                  return call.has_numbers ? call.number(2, 0) * call.tensor(0).dense_bytes() : 0;
                }),
      like("_safe_softmax", softmax, 1, 0, 5),
      like("_softmax_backward_data _log_softmax_backward_data", softmax, 2, 0, 4),

      {"nll_loss_forward nll_loss2d_forward", loss, negative_log_likelihood},
      {"nll_loss_backward nll_loss2d_backward", loss, negative_log_likelihood_backward},
      pointwise_loss("mse_loss smooth_l1_loss huber_loss", 2),
      pointwise_loss("binary_cross_entropy", 3),
      pointwise_loss("binary_cross_entropy_with_logits", 4),
      like("mse_loss_backward smooth_l1_loss_backward huber_loss_backward", loss, 3, 1, 2),
      like("binary_cross_entropy_backward", loss, 4, 1, 4),

      {"max_pool2d_with_indices max_pool3d_with_indices avg_pool2d avg_pool3d", pooling, pool},
      {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward avg_pool2d_backward "
       "avg_pool3d_backward _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward "
       "adaptive_max_pool2d_backward adaptive_max_pool3d_backward",
       pooling, pool_backward},
      resizing("_adaptive_avg_pool2d _adaptive_avg_pool3d upsample_nearest1d upsample_nearest2d "
               "upsample_nearest3d upsample_linear1d upsample_bilinear2d upsample_bicubic2d "
               "upsample_trilinear3d",
               1),
      resizing("adaptive_max_pool2d adaptive_max_pool3d", 1, 8),
      resizing(
          "upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
          "upsample_linear1d_backward upsample_bilinear2d_backward "
          "upsample_bicubic2d_backward upsample_trilinear3d_backward",
          2),
  };
}

}  // namespace roofline::operators
