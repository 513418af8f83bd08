// The extension module of the Python package. `roofline/_core.pyi` has its types.
#include <roofline/roofline.hpp>

#include "api/python/instance.hpp"
#include "api/python/queries.hpp"

// The stable ABI has this for good, though newer headers leave it out. It has the buffer protocol
// only from Python 3.11.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int PyObject_AsReadBuffer(PyObject* object, const void** buffer, Py_ssize_t* size);

namespace roofline::python {
namespace {

struct Types {
  Object machine;
  Object analysis;
};

// It is never destroyed, since the interpreter may be gone by then.
const Types* types = nullptr;

/// Ctrl-C raises here, and so cancels the call.
RooflineReply hook(const Event& event) {
  const Locked locked;
  checked(PyErr_CheckSignals());
  const Object failure = event.failure != nullptr ? decoded(event.failure) : borrow(Py_None);
  const Object goes_on =
      call("roofline._hooks", "dispatch", "(iOOO)", +event.kind, decoded(event.text).get(),
           failure.get(), to_python(detail::known(event.value)).get());
  return goes_on.get() == Py_False ? ROOFLINE_SKIP : ROOFLINE_CONTINUE;
}

/// For "O&" of `PyArg_ParseTuple`: a str or bytes as a `std::string`.
int read_text(PyObject* value, void* text) {
  const char* start = nullptr;
  Py_ssize_t size = 0;
  if (PyArg_Parse(value, "s#", &start, &size) == 0) {
    return 0;
  }
  static_cast<std::string*>(text)->assign(start, size);
  return 1;
}

/// `format` is that of `PyArg_ParseTuple`.
void unpack(PyObject* tuple, const char* format, auto... places) {
  if (PyArg_ParseTuple(tuple, format, places...) == 0) {
    throw PythonError();
  }
}

Object open_machine(PyObject* /*module*/, PyObject* fields) {
  Options options{.hook = hook};
  int measures = 0;
  int refresh = 0;
  int validates = 0;
  unpack(fields, "O&O&iO&O&ppp", read_text, &options.target, read_text, &options.machine,
         &options.device, read_text, &options.cache_dir, read_text, &options.preset, &measures,
         &refresh, &validates);
  options.never_measure = measures == 0;
  options.refresh = refresh != 0;
  options.skip_validation = validates == 0;
  return make_instance<Machine>(types->machine, [&] {
    const Unlocked unlocked;
    return Machine(options);
  }());
}

/// `views` keeps the memory of an object such as a NumPy array in its place. A number stands for an
/// array of that many bytes, which will not be read.
Array borrow_array(const char* name, PyObject* array, std::vector<Object>& views) {
  if (PyLong_Check(array)) {
    return {name, "", static_cast<std::size_t>(checked(PyLong_AsSsize_t(array)))};
  }
  const void* start = nullptr;
  Py_ssize_t size = 0;
  views.push_back(steal(PyMemoryView_FromObject(array)));
  checked(PyObject_AsReadBuffer(views.back().get(), &start, &size));
  return {name, start, static_cast<std::size_t>(size)};
}

Object analyze(PyObject* self, PyObject* fields) {
  Kernel kernel;
  PyObject* defines = nullptr;
  PyObject* arrays = nullptr;
  std::string traffic;
  int dynamic = 0;
  int count_only = 0;
  int cached_only = 0;
  unpack(fields, "O&O&O&O!O!ppO&iidp", read_text, &kernel.spec, read_text, &kernel.spec_file,
         read_text, &kernel.code, &PyList_Type, &defines, &PyList_Type, &arrays, &dynamic,
         &count_only, read_text, &traffic, &kernel.threads, &kernel.warmup_calls,
         &kernel.time_limit, &cached_only);
  kernel.traffic = traffic;
  kernel.dynamic = dynamic != 0;
  kernel.count_only = count_only != 0;
  kernel.cached_only = cached_only != 0;
  for (Py_ssize_t i = 0; i < PyList_Size(defines); ++i) {
    if (read_text(PyList_GetItem(defines, i), &kernel.defines.emplace_back()) == 0) {
      throw PythonError();
    }
  }
  std::vector<Object> views;
  for (Py_ssize_t i = 0; i < PyList_Size(arrays); ++i) {
    const char* name = nullptr;
    PyObject* array = nullptr;
    unpack(PyList_GetItem(arrays, i), "sO", &name, &array);
    kernel.arrays.push_back(borrow_array(name, array, views));
  }
  return make_instance<Analysis>(types->analysis, [&] {
    const Unlocked unlocked;
    return value_in<Machine>(self).analyze(kernel);
  }());
}

template <class Value, auto Text>
PyGetSetDef text_attribute(const char* name) noexcept {
  return {name, [](PyObject* self, void* /*closure*/) {
            return for_python([&] { return decoded(std::invoke(Text, value_in<Value>(self))); });
          }};
}

std::string_view json_of(const Machine& machine) {
  return machine.device().json;
}

Object make_module() {
  static std::array functions = {with_arguments<open_machine>("open_machine"), PyMethodDef{}};
  static std::array of_machine = {text_attribute<Machine, json_of>("json"), PyGetSetDef{}};
  static std::array methods = {with_arguments<analyze>("analyze"), PyMethodDef{}};
  static std::array of_analysis = {text_attribute<Analysis, &Analysis::json>("json"),
                                   text_attribute<Analysis, &Analysis::partial>("partial"),
                                   PyGetSetDef{}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_core", nullptr, -1, functions.data()};

  Object module = steal(PyModule_Create(&definition));
  types = new Types{
      add_type<Machine>(module.get(), "roofline._core.Machine",
                        {{Py_tp_getset, of_machine.data()}, {Py_tp_methods, methods.data()}}),
      add_type<Analysis>(module.get(), "roofline._core.Analysis",
                         {{Py_tp_getset, of_analysis.data()}})};
  add_queries(module.get());
  checked(PyModule_AddStringConstant(module.get(), "version", roofline_version()));
  return module;
}

}  // namespace
}  // namespace roofline::python

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__core() {
  return roofline::python::for_python(roofline::python::make_module);
}
