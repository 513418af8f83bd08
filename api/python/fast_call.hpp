// Reads the arguments of a query straight from the interpreter's stack.
//
// With eight optional parameters, a general parser alone takes longer than five calls of an empty
// Python function.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "api/python/object.hpp"

namespace roofline::python {

enum Parameter : std::uint8_t {
  kThreads,
  kTarget,
  kUnit,
  kMachine,
  kPattern,
  kAccumulator,
  kDevice,
  kMeasure,
  kDType,
  kLevel,
  kOps,
  kBytes,
  kSeconds,
  kParameterCount
};

inline constexpr std::array<const char*, kParameterCount> kParameterNames = {
    "threads", "target", "unit",  "machine", "pattern", "accumulator", "device",
    "measure", "dtype",  "level", "ops",     "bytes",   "seconds"};

/// Null where none, or None, was given.
using Arguments = std::array<PyObject*, kParameterCount>;

struct Signature {
  const char* name;
  std::array<Parameter, 3> positional;
  Py_ssize_t positional_count;
  unsigned keywords;  ///< A bit for each parameter.
};

template <class... Parameters>
constexpr unsigned bits(Parameters... parameters) {
  return ((1U << parameters) | ...);
}

class ArgumentReader {
 public:
  ArgumentReader() {
    std::ranges::transform(kParameterNames, names_.begin(), PyUnicode_InternFromString);
  }

  Arguments read(const Signature& signature, PyObject* const* values, Py_ssize_t count,
                 PyObject* keywords) const {
    if (count > signature.positional_count) {
      refuse(signature, "takes at most " + std::to_string(signature.positional_count) +
                            " arguments without their names");
    }
    Arguments arguments{};
    unsigned open = signature.keywords;
    const auto take = [&](unsigned parameter, PyObject* value) {
      arguments[parameter] = value != Py_None ? value : nullptr;
      open &= ~(1U << parameter);
    };
    for (Py_ssize_t i = 0; i < count; ++i) {
      take(signature.positional[i], values[i]);
    }
    for (Py_ssize_t i = 0; keywords != nullptr && i < Py_SIZE(keywords); ++i) {
      PyObject* keyword = PyTuple_GetItem(keywords, i);
      const unsigned parameter = parameter_named(keyword);
      if ((open >> parameter & 1U) == 0) {
        refuse(signature, "got an unexpected or repeated argument " + repr(keyword));
      }
      take(parameter, values[count + i]);
    }
    return arguments;
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse(const Signature& signature,
                                                 const std::string& cause) {
    PyErr_Format(PyExc_TypeError, "%s() %s", signature.name, cause.c_str());
    throw PythonError();
  }

  /// Names in source code are interned, and those from a dictionary may not be.
  unsigned parameter_named(PyObject* keyword) const {
    const auto* found = std::find(names_.begin(), names_.end(), keyword);
    if (found == names_.end()) {
      found = std::ranges::find_if(
          names_, [&](PyObject* name) { return PyUnicode_Compare(name, keyword) == 0; });
    }
    return found - names_.begin();
  }

  std::array<PyObject*, kParameterCount> names_{};
};

}  // namespace roofline::python
