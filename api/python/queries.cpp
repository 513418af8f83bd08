// The queries of the Python package.
#include "api/python/queries.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <cmath>

#include "api/python/fast_call.hpp"

namespace roofline::python {

namespace nb = nanobind;

namespace {

struct Open {
  nb::object owner;
  const Machine* machine = nullptr;
};

/// The last few machines that were asked for, by the identity of the arguments that named them.
struct Recent {
  std::array<nb::object, 3> names;
  Open open;
};

/// Guarded by the interpreter's lock.
struct State {
  ArgumentReader reader;
  nb::object errors = nb::module_::import_("roofline._errors");
  nb::handle placement_type;
  nb::dict dtype_names;
  std::array<Recent, 4> recent;
  std::size_t oldest = 0;
};

// It is never destroyed, since the interpreter may be gone by then.
State* state = nullptr;

nb::object call(const char* module, const char* function, auto... arguments) {
  return nb::module_::import_(module).attr(function)(arguments...);
}

nb::handle or_none(PyObject* value) {
  return value != nullptr ? value : Py_None;
}

[[noreturn, gnu::noinline]] void refuse(const char* what, const char* wanted, PyObject* value) {
  throw InvalidArgument(
      (std::string(what) + " must be " + wanted + ", not " + nb::repr(or_none(value)).c_str())
          .c_str());
}

[[gnu::noinline]] Open open_machine(const std::array<PyObject*, 3>& names) {
  const nb::object owner = call("roofline._machines", "machine_for", or_none(names[0]),
                                or_none(names[1]), or_none(names[2]));
  Open machine{owner, nb::inst_ptr<Machine>(owner)};
  state->recent.at(state->oldest++ % state->recent.size()) = {
      {nb::borrow(names[0]), nb::borrow(names[1]), nb::borrow(names[2])}, machine};
  return machine;
}

Open machine_of(const Arguments& arguments) {
  const std::array names = {arguments[kTarget], arguments[kMachine], arguments[kDevice]};
  for (const Recent& recent : state->recent) {
    if (recent.open.owner && std::ranges::equal(recent.names, names, {}, &nb::object::ptr)) {
      return recent.open;
    }
  }
  return open_machine(names);
}

const char* text_of(PyObject* value, const char* what) {
  Py_ssize_t size = 0;
  const char* text = nullptr;
  if (value != nullptr && PyUnicode_Check(value) && PyUnicode_IS_COMPACT_ASCII(value)) {
    text = static_cast<const char*>(PyUnicode_DATA(value));
    size = PyUnicode_GET_LENGTH(value);
  } else if (value != nullptr) {
    text = PyUnicode_AsUTF8AndSize(value, &size);
  }
  if (text == nullptr || std::find(text, text + size, '\0') != text + size) {
    PyErr_Clear();
    refuse(what, "a name", value);
  }
  return text;
}

const char* dtype_of(PyObject* value, const char* what = "a dtype") {
  if (value == nullptr || PyUnicode_Check(value)) {
    return text_of(value, what);
  }
  if (PyObject* known = PyDict_GetItem(state->dtype_names.ptr(), value)) {
    return text_of(known, what);
  }
  const nb::object name = call("roofline._dtypes", "roof_name", nb::handle(value));
  PyObject* kept = PyDict_SetDefault(state->dtype_names.ptr(), value, name.ptr());
  return kept != nullptr ? text_of(kept, what) : throw nb::python_error();
}

const char* level_of(PyObject* value) {
  return text_of(value, "a level");
}

double number_of(PyObject* value, const char* what) {
  if (value != nullptr && PyFloat_CheckExact(value)) {
    return PyFloat_AS_DOUBLE(value);
  }
  PyObject* given = or_none(value).ptr();
  if (int overflow = 0; PyLong_CheckExact(given)) {
    const long whole = PyLong_AsLongAndOverflow(given, &overflow);
    if (overflow == 0) {
      return static_cast<double>(whole);
    }
  }
  const double number = PyFloat_AsDouble(given);
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse(what, "a number", value);
  }
  return number;
}

Query query_of(const Arguments& arguments) {
  Query query{.miss = ROOFLINE_MISS_FAIL};
  if (PyObject* threads = arguments[kThreads]) {
    const long count = PyLong_AsLong(threads);
    if (count < 1 || count > INT_MAX) {
      PyErr_Clear();
      refuse("threads", "a whole number from 1 up", threads);
    }
    query.threads = static_cast<int>(count);
  }
  query.unit = arguments[kUnit] ? text_of(arguments[kUnit], "a unit") : nullptr;
  query.pattern = arguments[kPattern] ? text_of(arguments[kPattern], "a pattern") : nullptr;
  query.accumulator =
      arguments[kAccumulator] ? dtype_of(arguments[kAccumulator], "an accumulator") : nullptr;
  return query;
}

/// Other threads run while this one waits for a roof.
template <class Question>
auto ask(const Arguments& arguments, const Question& question) {
  Query query = query_of(arguments);
  const Open open = machine_of(arguments);
  const Machine& machine = *open.machine;
  try {
    return question(machine, query);
  } catch (const NotMeasured&) {
    const bool measures =
        arguments[kMeasure] == nullptr || nb::bool_(nb::handle(arguments[kMeasure]));
    query.miss = measures ? ROOFLINE_MISS_MEASURE : ROOFLINE_MISS_READ_CACHE;
  }
  const nb::gil_scoped_release unlocked;
  return question(machine, query);
}

/// A few references. Unlike an array of `nb::object`, it costs nothing for those that it lacks.
template <std::size_t Most>
class References {
 public:
  References() = default;
  References(const References&) = delete;
  References& operator=(const References&) = delete;
  ~References() {
    std::for_each_n(objects_.begin(), size_, [](PyObject* own) { Py_DECREF(own); });
  }

  void add(PyObject* object) { objects_[size_++] = Py_NewRef(object); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::size_t size_ = 0;
  std::array<PyObject*, Most> objects_;
};

/// The entries of a mapping. It holds their keys, whose text the amounts borrow.
class Entries {
 public:
  template <class NameOf>
  Entries(PyObject* mapping, const char* what, const NameOf& name_of) {
    if (mapping == nullptr) {
      return;
    }
    nb::object dictionary = nb::borrow(mapping);
    if (!PyDict_Check(mapping)) {
      dictionary = nb::dict();
      if (PyDict_Update(dictionary.ptr(), mapping) != 0) {
        PyErr_Clear();
        refuse(what, "a mapping from names to amounts", mapping);
      }
    }
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0, left = PyDict_GET_SIZE(dictionary.ptr());
         left > 0 && PyDict_Next(dictionary.ptr(), &at, &key, &value) != 0; --left) {
      if (keys_.size() == kMost) {
        refuse(what, "a mapping with fewer entries", mapping);
      }
      keys_.add(key);
      amounts_[keys_.size() - 1] = {name_of(key), number_of(value, "an amount")};
    }
  }

  [[nodiscard]] Amounts amounts() const { return Amounts(amounts_.data(), keys_.size()); }

 private:
  static constexpr std::size_t kMost = 12;

  References<kMost> keys_;
  std::array<RooflineAmount, kMost> amounts_;
};

struct Work {
  explicit Work(const Arguments& arguments)
      : ops(arguments[kOps], "ops", [](PyObject* key) { return dtype_of(key); }),
        bytes(arguments[kBytes], "bytes", level_of) {}

  Entries ops;
  Entries bytes;
};

/// With what a chart of it needs.
struct Placed {
  Placed(const Arguments& arguments, double seconds)
      : work(arguments), placement(ask(arguments, [&](const Machine& machine, const Query& query) {
          return machine.place(work.ops.amounts(), work.bytes.amounts(), seconds, query);
        })) {
    std::transform(arguments.begin(), arguments.begin() + kMeasure, options.begin(),
                   [](PyObject* value) { return nb::borrow(value); });
  }

  Work work;
  Placement placement;
  std::array<nb::object, kMeasure> options;
};

nb::object roof_from(const Roof& roof) {
  return call("roofline._machines", "Roof", roof.per_second, roof.name, roof.label, roof.origin,
              roof.threads, std::isnan(roof.spread) ? std::nullopt : std::optional(roof.spread),
              roof.disturbed, roof.lower_bound, roof.emulated, roof.json);
}

/// The machine owns what it returns, and `configure` may drop that at any time.
template <class Question>
nb::object ask_for_roof(const Arguments& arguments, const Question& question) {
  const auto [machine, roof] = ask(arguments, [&](const Machine& asked, const Query& query) {
    return std::pair(asked, &question(asked, query));
  });
  return roof_from(*roof);
}

nb::object peak(const Arguments& arguments) {
  const char* dtype = dtype_of(arguments[kDType]);
  return nb::float_(
      ask(arguments, [&](const Machine& on, const Query& query) { return on.peak(dtype, query); }));
}

nb::object bandwidth(const Arguments& arguments) {
  const char* level = level_of(arguments[kLevel]);
  return nb::float_(ask(arguments, [&](const Machine& on, const Query& query) {
    return on.bandwidth(level, query);
  }));
}

nb::object ridge_point(const Arguments& arguments) {
  const char* dtype = dtype_of(arguments[kDType]);
  const char* level = arguments[kLevel] != nullptr ? level_of(arguments[kLevel]) : "dram";
  return nb::float_(ask(arguments, [&](const Machine& on, const Query& query) {
    return on.ridge_point(dtype, level, query);
  }));
}

nb::object min_time(const Arguments& arguments) {
  const Work work(arguments);
  return nb::float_(ask(arguments, [&](const Machine& on, const Query& query) {
    return on.min_time(work.ops.amounts(), work.bytes.amounts(), query);
  }));
}

nb::object place(const Arguments& arguments) {
  nb::object placed = nb::inst_alloc(state->placement_type);
  new (nb::inst_ptr<Placed>(placed)) Placed(arguments, number_of(arguments[kSeconds], "seconds"));
  nb::inst_mark_ready(placed);
  return placed;
}

nb::object compute_roof(const Arguments& arguments) {
  const char* dtype = dtype_of(arguments[kDType]);
  return ask_for_roof(arguments, [&](const Machine& on, const Query& query) -> const Roof& {
    return on.compute_roof(dtype, query);
  });
}

nb::object memory_roof(const Arguments& arguments) {
  const char* level = level_of(arguments[kLevel]);
  return ask_for_roof(arguments, [&](const Machine& on, const Query& query) -> const Roof& {
    return on.memory_roof(level, query);
  });
}

template <const Signature& Own, nb::object (*Answer)(const Arguments&)>
PyObject* entry(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                PyObject* keywords) {
  try {
    return Answer(state->reader.read(Own, values, count, keywords)).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    raise(error);
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <const Signature& Own, nb::object (*Answer)(const Arguments&)>
PyMethodDef method(const char* text) noexcept {
  return {Own.name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry<Own, Answer>)),
          METH_FASTCALL | METH_KEYWORDS, text};
}

constexpr unsigned kWhere = bits(kThreads, kTarget, kMachine, kDevice, kMeasure);
constexpr unsigned kCompute = kWhere | bits(kUnit, kAccumulator);
constexpr unsigned kMemory = kWhere | bits(kPattern);
constexpr unsigned kWork = kCompute | kMemory | bits(kOps, kBytes);

constexpr Signature kPeak{"peak", {kDType}, 1, kCompute | bits(kDType)};
constexpr Signature kBandwidth{"bandwidth", {kLevel}, 1, kMemory | bits(kLevel)};
constexpr Signature kRidgePoint{
    "ridge_point", {kDType, kLevel}, 2, kCompute | kMemory | bits(kDType, kLevel)};
constexpr Signature kMinTime{"min_time", {kOps, kBytes}, 2, kWork};
constexpr Signature kPlace{"place", {kOps, kBytes, kSeconds}, 3, kWork | bits(kSeconds)};
constexpr Signature kComputeRoof{"compute_roof", {kDType}, 1, kPeak.keywords};
constexpr Signature kMemoryRoof{"memory_roof", {kLevel}, 1, kBandwidth.keywords};

void add_placement(nb::module_& module) {
  nb::class_<Placed> type(module, "Placement", nb::pooled(),
                          "Where declared work stands under the roofs.");
  state->placement_type = type;
  const auto add = [&](const char* name, auto member) {
    type.def_prop_ro(name, [member](const Placed& placed) { return placed.placement.*member; });
  };
  const auto add_text = [&](const char* name, std::string_view Placement::* member) {
    type.def_prop_ro(name, [member](const Placed& placed) {
      const std::string_view text = placed.placement.*member;
      return text.empty() ? std::nullopt : std::optional(text);
    });
  };
  add("seconds", &Placement::seconds);
  add("min_seconds", &Placement::min_seconds);
  add("efficiency", &Placement::efficiency);
  add("at_least", &Placement::at_least);
  add("explained", &Placement::explained);
  add("ops_per_second", &Placement::ops_per_second);
  add("intensity", &Placement::intensity);
  add_text("bound", &Placement::bound);
  add_text("intensity_level", &Placement::intensity_level);
  type.def("_question", [](const Placed& placed) {
    const auto listed = [](const Entries& entries) {
      nb::list list;
      for (const RooflineAmount& entry : entries.amounts()) {
        list.append(nb::make_tuple(entry.name, entry.amount));
      }
      return list;
    };
    nb::dict options;
    for (std::size_t i = 0; i < placed.options.size(); ++i) {
      options[kParameterNames.at(i)] = or_none(placed.options.at(i).ptr());
    }
    return nb::make_tuple(listed(placed.work.ops), listed(placed.work.bytes), options);
  });
  type.def("__reduce__", [](nb::handle self) { return call("roofline._timing", "reduced", self); });
  type.def("__repr__", [](nb::handle self) { return call("roofline._display", "describe", self); });
  type.def("_repr_svg_",
           [](nb::handle self) { return call("roofline._display", "chart_of_placement", self); });
}

}  // namespace

void raise(const Error& error) {
  PyErr_SetObject(state->errors.attr("BY_STATUS")[nb::int_(+error.status())].ptr(),
                  decoded(error.what()).ptr());
}

nb::object decoded(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.begin(), std::ssize(text), "replace"));
}

void add_queries(nb::module_& module) {
  static std::array methods = {
      method<kPeak, peak>("The most operations of a dtype in a second."),
      method<kBandwidth, bandwidth>("The most bytes in a second at a level, as STREAM counts."),
      method<kRidgePoint, ridge_point>("The operations for each byte where the two roofs meet."),
      method<kMinTime, min_time>("The least seconds for operations by dtype and bytes by level."),
      method<kPlace, place>("The same, held against a measured time."),
      method<kComputeRoof, compute_roof>("A peak, with how it was obtained."),
      method<kMemoryRoof, memory_roof>("A bandwidth, with how it was obtained."),
      PyMethodDef{}};
  state = new State;
  if (PyModule_AddFunctions(module.ptr(), methods.data()) != 0) {
    throw nb::python_error();
  }
  add_placement(module);
  module.def("forget_machines", [] { state->recent = {}; });
}

}  // namespace roofline::python
