// Passes errors and text between C++ and Python.
#include "api/python/object.hpp"

#include <roofline/roofline.hpp>

namespace roofline::python {
namespace {

using Raised = std::array<PyObject*, 3>;

void raise(const Error& error) {
  const Object types = steal(
      PyObject_GetAttrString(steal(PyImport_ImportModule("roofline._errors")).get(), "BY_STATUS"));
  PyErr_SetObject(steal(PySequence_GetItem(types.get(), error.status())).get(),
                  decoded(error.what()).get());
}

}  // namespace

PythonError::PythonError()
    : type_value_traceback_(new Raised{}, [](const Raised* raised) {
        const Locked locked;
        for (PyObject* part : *raised) {
          Py_XDECREF(part);
        }
        delete raised;
      }) {
  auto& [type, value, traceback] = *type_value_traceback_;
  PyErr_Fetch(&type, &value, &traceback);
}

void PythonError::restore() const {
  const auto [type, value, traceback] = *type_value_traceback_;
  PyErr_Restore(Py_XNewRef(type), Py_XNewRef(value), Py_XNewRef(traceback));
}

Object to_python(std::string_view name) {
  return name.empty() ? borrow(Py_None) : decoded(name);
}

Object decoded(std::string_view text) {
  return steal(PyUnicode_DecodeUTF8(text.begin(), std::ssize(text), "replace"));
}

std::string repr(PyObject* value) {
  const Object text = steal(
      PyUnicode_AsEncodedString(steal(PyObject_Repr(value)).get(), "utf-8", "backslashreplace"));
  return PyBytes_AsString(text.get());
}

void raise_current_exception() {
  try {
    try {
      throw;
    } catch (const Error& error) {
      raise(error);
    }
  } catch (const PythonError& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace roofline::python
