// Python objects that each hold one C++ value.
#pragma once

#include <vector>

#include "api/python/object.hpp"

namespace roofline::python {

template <class Value>
struct Instance {
  PyObject head;
  Value value;
};

template <class Value>
Value& value_in(PyObject* instance) {
  return reinterpret_cast<Instance<Value>*>(instance)->value;
}

/// `name` must outlive the type. Python can neither construct nor derive from it.
template <class Value>
Object add_type(PyObject* module, const char* name, std::vector<PyType_Slot> slots) {
  const destructor destroy = [](PyObject* instance) {
    const Object type(reinterpret_cast<PyObject*>(Py_TYPE(instance)));
    std::destroy_at(&value_in<Value>(instance));
    ::operator delete(instance);
  };
  slots.insert(slots.end(), {{Py_tp_dealloc, reinterpret_cast<void*>(destroy)}, {}});
  PyType_Spec spec{name, sizeof(Instance<Value>), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  Object type = steal(PyType_FromSpec(&spec));
  checked(PyModule_AddType(module, reinterpret_cast<PyTypeObject*>(type.get())));
  return type;
}

template <class Value>
Object make_instance(const Object& type, auto&&... arguments) {
  auto* instance = new Instance<Value>{{}, Value(std::forward<decltype(arguments)>(arguments)...)};
  return Object(PyObject_Init(&instance->head, reinterpret_cast<PyTypeObject*>(type.get())));
}

}  // namespace roofline::python
