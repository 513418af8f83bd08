// One call of an operator, as a profiler records it.
#include "features/operators/arguments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "roofline/text/parse.hpp"

namespace roofline::operators {
namespace {

constexpr auto kElementTypes = std::to_array<ElementType>({
    {"bool", "bool", 11, 1, std::nullopt, 0},
    {"uint8", "unsigned char", 0, 1, DType::int8, 1},
    {"int8", "signed char", 1, 1, DType::int8, 1},
    {"int16", "short int|short", 2, 2, DType::int16, 1},
    {"int32", "int", 3, 4, DType::int32, 1},
    {"int64", "long int|long|long long|__int64", 4, 8, DType::int64, 1},
    {"uint16", "short unsigned int|unsigned short", 27, 2, DType::int16, 1},
    {"uint32", "unsigned int", 28, 4, DType::int32, 1},
    {"uint64", "long unsigned int|unsigned long", 29, 8, DType::int64, 1},
    {"fp8", "c10::Float8_e4m3fn", 24, 1, DType::fp8, 2},
    {"fp8", "c10::Float8_e5m2", 23, 1, DType::fp8, 2},
    {"fp8", "c10::Float8_e5m2fnuz", 25, 1, DType::fp8, 2},
    {"fp8", "c10::Float8_e4m3fnuz", 26, 1, DType::fp8, 2},
    {"e8m0", "c10::Float8_e8m0fnu", 44, 1, std::nullopt, 2},
    {"fp4x2", "c10::Float4_e2m1fn_x2", 45, 1, DType::fp4, 2},
    {"fp16", "c10::Half", 5, 2, DType::fp16, 2},
    {"bf16", "c10::BFloat16", 15, 2, DType::bf16, 2},
    {"fp32", "float", 6, 4, DType::fp32, 2},
    {"fp64", "double", 7, 8, DType::fp64, 2},
    {"complex32", "c10::complex<c10::Half>", 8, 4, DType::fp16, 3},
    {"complex64", "c10::complex<float>", 9, 8, DType::fp32, 3},
    {"complex128", "c10::complex<double>", 10, 16, DType::fp64, 3},
});

constexpr const char* kOtherArguments = "its arguments are not those that its formula knows";

}  // namespace

const ElementType* element_type(std::string_view spelling) {
  const auto* found = std::ranges::find_if(kElementTypes, [&](const ElementType& type) {
    return type.name == spelling || (type.spellings.find(spelling) != std::string_view::npos &&
                                     std::ranges::count(split(type.spellings, "|"), spelling) > 0);
  });
  return found != kElementTypes.end() ? found : nullptr;
}

std::int64_t as_integer(double number) {
  constexpr double kLargest = 0x1p62;
  return std::abs(number) <= kLargest ? static_cast<std::int64_t>(number)
                                      : throw Unknown{"a size in the trace is out of range"};
}

const ElementType* element_type(std::int64_t code) {
  const auto* found = std::ranges::find(kElementTypes, code, &ElementType::code);
  return found != kElementTypes.end() ? found : nullptr;
}

double Tensor::elements() const {
  double count = 1;
  for (const std::int64_t size : dims) {
    count *= static_cast<double>(size);
  }
  return count;
}

double Tensor::itemsize() const {
  return type != nullptr ? type->bytes : throw Unknown{"the trace lacks the dtype of its tensors"};
}

double Tensor::dense_bytes() const {
  return elements() * itemsize();
}

double Tensor::bytes() const {
  if (is_sparse) {
    throw Unknown{"the trace lacks how many elements a sparse tensor has"};
  }
  if (strides.size() != dims.size() || elements() == 0) {
    return dense_bytes();
  }
  double distinct = 1;
  double span = 1;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    distinct *= strides[i] == 0 ? 1 : static_cast<double>(dims[i]);
    span += static_cast<double>(dims[i] - 1) * static_cast<double>(strides[i]);
  }
  return std::min(distinct, span) * itemsize();
}

double Tensor::dim(std::int64_t index) const {
  index += index < 0 ? std::ssize(dims) : 0;
  return index >= 0 && index < std::ssize(dims) ? static_cast<double>(dims[index])
                                                : throw Unknown{kOtherArguments};
}

const Tensor* Call::find(std::size_t index) const {
  return index < arguments.size() && !arguments[index].is_list && !arguments[index].tensors.empty()
             ? arguments[index].tensors.data()
             : nullptr;
}

const Tensor& Call::tensor(std::size_t index) const {
  return find(index) != nullptr ? *find(index) : throw Unknown{kOtherArguments};
}

const std::vector<Tensor>& Call::list(std::size_t index) const {
  if (index < arguments.size() && !arguments[index].tensors.empty()) {
    return arguments[index].tensors;
  }
  throw Unknown{index < arguments.size() && arguments[index].is_list
                    ? "the profiler records no shapes for a list of over 30 tensors"
                    : kOtherArguments};
}

const std::vector<double>& Call::numbers(std::size_t index) const {
  static const std::vector<double> kNone;
  if (!has_numbers) {
    throw Unknown{"the trace lacks its scalar arguments, which PyTorch records from 2.1 on"};
  }
  return index < arguments.size() ? arguments[index].numbers : kNone;
}

double Call::number(std::size_t index, double otherwise, std::size_t position) const {
  const std::vector<double>& all = numbers(index);
  return all.empty() ? otherwise : all[std::min(position, all.size() - 1)];
}

double Call::bytes(std::size_t index) const {
  double sum = 0;
  for (std::size_t i = 0; index < arguments.size() && i < arguments[index].tensors.size(); ++i) {
    sum += arguments[index].tensors[i].bytes();
  }
  return sum;
}

double Call::bytes_before(std::size_t end) const {
  double sum = 0;
  for (std::size_t i = 0; i < std::min(end, arguments.size()); ++i) {
    sum += bytes(i);
  }
  return sum;
}

const Tensor* Call::out(std::size_t least) const {
  return arguments.size() > least ? find(arguments.size() - 1) : nullptr;
}

Tensor broadcast(const std::vector<const Tensor*>& tensors) {
  Tensor whole;
  std::tuple<int, bool, double> best_rank;
  for (const Tensor* own : tensors) {
    if (own->dims.size() > whole.dims.size()) {
      whole.dims.insert(whole.dims.begin(), own->dims.size() - whole.dims.size(), 1);
    }
    auto size = whole.dims.end() - std::ssize(own->dims);
    for (const std::int64_t other : own->dims) {
      *size = *size == 1 ? other : *size;
      ++size;
    }
    // A tensor with no dimensions decides only where it is of a higher category.
    const double itemsize = own->itemsize();
    const std::tuple rank(own->type->category, !own->dims.empty(), itemsize);
    if (rank == best_rank && own->type->category == 2 && own->type != whole.type) {
      whole.type = element_type("fp32");  // Of fp16 with bf16.
    } else if (whole.type == nullptr || rank > best_rank) {
      // A Python float is recorded as a double, and makes integers fp32.
      const bool is_python_float =
          own->dims.empty() && own->type->name == "fp64" && tensors.size() > 1;
      whole.type = is_python_float ? element_type("fp32") : own->type;
      best_rank = rank;
    }
  }
  return tensors.empty() ? throw Unknown{kOtherArguments} : whole;
}

}  // namespace roofline::operators
