// The extension module of the Python package. `roofline/_core.pyi` has its types.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <deque>

#include "api/python/queries.hpp"

namespace roofline::python {
namespace {

namespace nb = nanobind;

std::string bytes_in(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

/// Ctrl-C raises here, and so cancels the call.
RooflineReply hook(const Event& event) {
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
  const nb::object goes_on =
      nb::module_::import_("roofline._hooks")
          .attr("dispatch")(+event.kind, decoded(event.text),
                            event.failure != nullptr ? decoded(event.failure) : nb::none(),
                            std::isnan(event.value) ? std::nullopt : std::optional(event.value));
  return goes_on.is(Py_False) ? ROOFLINE_SKIP : ROOFLINE_CONTINUE;
}

Machine open_machine(const std::string& target, const nb::bytes& machine, int device,
                     const nb::bytes& cache_dir, const nb::bytes& preset, bool measures,
                     bool refresh, bool validates) {
  const Options options{target,
                        device,
                        bytes_in(machine),
                        bytes_in(cache_dir),
                        bytes_in(preset),
                        !measures,
                        refresh,
                        !validates,
                        hook};
  const nb::gil_scoped_release unlocked;
  return Machine(options);
}

/// Lends the memory of objects such as NumPy's arrays.
class Buffers {
 public:
  Buffers() = default;
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers() {
    for (Py_buffer& view : views_) {
      PyBuffer_Release(&view);
    }
  }

  /// A number stands for an array of that many bytes, which will not be read.
  Array lend(const std::string& name, nb::handle object) {
    if (nb::isinstance<nb::int_>(object)) {
      return {name.c_str(), "", nb::cast<std::size_t>(object)};
    }
    Py_buffer& view = views_.emplace_back();
    if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_SIMPLE) != 0) {
      throw nb::python_error();
    }
    return {name.c_str(), view.buf, static_cast<std::size_t>(view.len)};
  }

 private:
  std::deque<Py_buffer> views_;
};

Analysis analyze(const Machine& machine, const std::string& spec, const nb::bytes& spec_file,
                 const nb::bytes& code, const std::vector<std::string>& defines,
                 const std::vector<std::pair<std::string, nb::object>>& arrays, bool dynamic,
                 bool count_only, const std::string& traffic, int threads, int warmup_calls,
                 double time_limit, bool cached_only) {
  Kernel kernel{spec,       bytes_in(spec_file), bytes_in(code), defines, {},
                dynamic,    count_only,          traffic,        threads, warmup_calls,
                time_limit, cached_only};
  Buffers buffers;
  for (const auto& [name, array] : arrays) {
    kernel.arrays.push_back(buffers.lend(name, array));
  }
  const nb::gil_scoped_release unlocked;
  return machine.analyze(kernel);
}

}  // namespace
}  // namespace roofline::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace roofline;
  namespace nb = nanobind;
  nb::set_leak_warnings(false);
  python::add_queries(module);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      python::raise(error);
    }
  });
  nb::class_<Analysis>(module, "Analysis")
      .def_prop_ro("json", &Analysis::json)
      .def_prop_ro("partial", &Analysis::partial);
  nb::class_<Machine>(module, "Machine")
      .def_prop_ro("json", [](const Machine& machine) { return machine.device().json; })
      .def("analyze", python::analyze);
  module.def("open_machine", python::open_machine);
  module.attr("version") = roofline_version();
}
