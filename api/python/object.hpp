// References, errors and the interpreter's lock, on the stable ABI of Python 3.10.
//
// One wheel thus serves every Python from 3.10 on. nanobind offers that only from 3.12, or with a
// second package at run time.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace roofline::python {

/// An owned reference, or none.
class Object {
 public:
  Object() = default;
  explicit Object(PyObject* owned) : object_(owned) {}
  Object(const Object& other) : object_(other.object_) { Py_XINCREF(object_); }
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() { Py_XDECREF(object_); }

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

 private:
  PyObject* object_ = nullptr;
};

/// Takes over Python's pending exception. It may pass through code that has let go of the lock.
class PythonError : public std::exception {
 public:
  PythonError();
  void restore() const;

 private:
  std::shared_ptr<std::array<PyObject*, 3>> type_value_traceback_;
};

/// The result of a function of Python's that returns a new reference, or null for an error.
inline Object steal(PyObject* result) {
  return result != nullptr ? Object(result) : throw PythonError();
}

inline Object borrow(PyObject* object) {
  Py_XINCREF(object);
  return Object(object);
}

/// The result of a function of Python's that is negative for an error.
inline Py_ssize_t checked(Py_ssize_t result) {
  return result >= 0 ? result : throw PythonError();
}

/// `format` is that of `Py_BuildValue`.
Object call(const char* module, const char* function, const char* format, auto... arguments) {
  return steal(PyObject_CallMethod(steal(PyImport_ImportModule(module)).get(), function, format,
                                   arguments...));
}

inline Object to_python(double value) {
  return steal(PyFloat_FromDouble(value));
}

inline Object to_python(bool value) {
  return borrow(value ? Py_True : Py_False);
}

inline Object to_python(std::optional<double> value) {
  return value ? to_python(*value) : borrow(Py_None);
}

/// None for an empty name.
Object to_python(std::string_view name);

/// The paths in a message need not be UTF-8.
Object decoded(std::string_view text);

std::string repr(PyObject* value);

/// In a `catch`, makes what was caught Python's pending exception.
void raise_current_exception();

/// Runs what returns an `Object` for the interpreter, which no C++ exception may reach.
PyObject* for_python(const auto& answer) {
  try {
    return answer().release();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

template <Object (*Answer)(PyObject* self)>
PyMethodDef without_arguments(const char* name) noexcept {
  return {name, [](PyObject* self, PyObject*) { return for_python([&] { return Answer(self); }); },
          METH_NOARGS};
}

template <Object (*Answer)(PyObject* self, PyObject* arguments)>
PyMethodDef with_arguments(const char* name) noexcept {
  return {name,
          [](PyObject* self, PyObject* arguments) {
            return for_python([&] { return Answer(self, arguments); });
          },
          METH_VARARGS};
}

/// Holds the interpreter's lock.
class Locked {
 public:
  Locked() = default;
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(before_); }

 private:
  PyGILState_STATE before_ = PyGILState_Ensure();
};

/// Lets other threads run.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { PyEval_RestoreThread(thread_); }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

}  // namespace roofline::python
