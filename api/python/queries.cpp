// The queries of the Python package.
#include "api/python/queries.hpp"

#include <cmath>
#include <roofline/roofline.hpp>

#include "api/python/fast_call.hpp"
#include "api/python/instance.hpp"

namespace roofline::python {
namespace {

struct Open {
  Object owner;
  const Machine* machine = nullptr;
};

/// The last few machines that were asked for, by the identity of the arguments that named them.
struct Recent {
  std::array<Object, 3> names;
  Open open;
};

/// Guarded by the interpreter's lock.
struct State {
  ArgumentReader reader;
  Object placement_type;
  Object dtype_names = steal(PyDict_New());
  std::array<Recent, 4> recent;
  std::size_t oldest = 0;
};

// It is never destroyed, since the interpreter may be gone by then.
State* state = nullptr;

PyObject* or_none(PyObject* value) {
  return value != nullptr ? value : Py_None;
}

[[noreturn, gnu::noinline]] void refuse(const char* what, const char* wanted, PyObject* value) {
  throw InvalidArgument(
      (std::string(what) + " must be " + wanted + ", not " + repr(or_none(value))).c_str());
}

[[gnu::noinline]] Open open_machine(const std::array<PyObject*, 3>& names) {
  const Object owner = call("roofline._machines", "machine_for", "(OOO)", or_none(names[0]),
                            or_none(names[1]), or_none(names[2]));
  Open machine{owner, &value_in<Machine>(owner.get())};
  state->recent.at(state->oldest++ % state->recent.size()) = {
      {borrow(names[0]), borrow(names[1]), borrow(names[2])}, machine};
  return machine;
}

Open machine_of(const Arguments& arguments) {
  const std::array names = {arguments[kTarget], arguments[kMachine], arguments[kDevice]};
  for (const Recent& recent : state->recent) {
    if (recent.open.owner && std::ranges::equal(recent.names, names, {}, &Object::get)) {
      return recent.open;
    }
  }
  return open_machine(names);
}

const char* text_of(PyObject* value, const char* what) {
  Py_ssize_t size = 0;
  const char* text = value != nullptr ? PyUnicode_AsUTF8AndSize(value, &size) : nullptr;
  if (text == nullptr || std::find(text, text + size, '\0') != text + size) {
    PyErr_Clear();
    refuse(what, "a name", value);
  }
  return text;
}

const char* dtype_of(PyObject* value, const char* what = "a dtype") {
  if (value == nullptr || PyUnicode_CheckExact(value) || PyUnicode_Check(value)) {
    return text_of(value, what);
  }
  if (PyObject* known = PyDict_GetItem(state->dtype_names.get(), value)) {
    return text_of(known, what);
  }
  const Object name = call("roofline._dtypes", "roof_name", "(O)", value);
  // Another thread may have added the name meanwhile, and borrows its text.
  const Object kept =
      steal(PyObject_CallMethod(state->dtype_names.get(), "setdefault", "OO", value, name.get()));
  return text_of(kept.get(), what);
}

const char* level_of(PyObject* value) {
  return text_of(value, "a level");
}

double number_of(PyObject* value, const char* what) {
  PyObject* given = or_none(value);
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
        arguments[kMeasure] == nullptr || checked(PyObject_IsTrue(arguments[kMeasure])) != 0;
    query.miss = measures ? ROOFLINE_MISS_MEASURE : ROOFLINE_MISS_READ_CACHE;
  }
  const Unlocked unlocked;
  return question(machine, query);
}

/// A few references. Unlike an array of `Object`, it costs nothing for those that it lacks.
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
    Object dictionary = borrow(mapping);
    if (!PyDict_CheckExact(mapping)) {
      dictionary = steal(PyDict_New());
      if (PyDict_Update(dictionary.get(), mapping) != 0) {
        PyErr_Clear();
        refuse(what, "a mapping from names to amounts", mapping);
      }
    }
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0, left = PyDict_Size(dictionary.get());
         left > 0 && PyDict_Next(dictionary.get(), &at, &key, &value) != 0; --left) {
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
                   [](PyObject* value) { return borrow(value); });
  }

  Work work;
  Placement placement;
  std::array<Object, kMeasure> options;
};

Object roof_from(const Roof& roof) {
  return call("roofline._machines", "Roof", "(dsssiOOOOs)", roof.per_second, roof.name, roof.label,
              roof.origin, roof.threads, to_python(detail::known(roof.spread)).get(),
              to_python(roof.disturbed).get(), to_python(roof.lower_bound).get(),
              to_python(roof.emulated).get(), roof.json);
}

/// The machine owns what it returns, and `configure` may drop that at any time.
template <class Question>
Object ask_for_roof(const Arguments& arguments, const Question& question) {
  const auto [machine, roof] = ask(arguments, [&](const Machine& asked, const Query& query) {
    return std::pair(asked, &question(asked, query));
  });
  return roof_from(*roof);
}

Object peak(const Arguments& arguments) {
  const char* dtype = dtype_of(arguments[kDType]);
  return to_python(
      ask(arguments, [&](const Machine& on, const Query& query) { return on.peak(dtype, query); }));
}

Object bandwidth(const Arguments& arguments) {
  const char* level = level_of(arguments[kLevel]);
  return to_python(ask(arguments, [&](const Machine& on, const Query& query) {
    return on.bandwidth(level, query);
  }));
}

Object ridge_point(const Arguments& arguments) {
  const char* dtype = dtype_of(arguments[kDType]);
  const char* level = arguments[kLevel] != nullptr ? level_of(arguments[kLevel]) : "dram";
  return to_python(ask(arguments, [&](const Machine& on, const Query& query) {
    return on.ridge_point(dtype, level, query);
  }));
}

Object min_time(const Arguments& arguments) {
  const Work work(arguments);
  return to_python(ask(arguments, [&](const Machine& on, const Query& query) {
    return on.min_time(work.ops.amounts(), work.bytes.amounts(), query);
  }));
}

Object place(const Arguments& arguments) {
  return make_instance<Placed>(state->placement_type, arguments,
                               number_of(arguments[kSeconds], "seconds"));
}

Object compute_roof(const Arguments& arguments) {
  const char* dtype = dtype_of(arguments[kDType]);
  return ask_for_roof(arguments, [&](const Machine& on, const Query& query) -> const Roof& {
    return on.compute_roof(dtype, query);
  });
}

Object memory_roof(const Arguments& arguments) {
  const char* level = level_of(arguments[kLevel]);
  return ask_for_roof(arguments, [&](const Machine& on, const Query& query) -> const Roof& {
    return on.memory_roof(level, query);
  });
}

template <const Signature& Own, Object (*Answer)(const Arguments&)>
PyObject* entry(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                PyObject* keywords) {
  return for_python([&] { return Answer(state->reader.read(Own, values, count, keywords)); });
}

template <const Signature& Own, Object (*Answer)(const Arguments&)>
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

template <auto Member>
PyGetSetDef figure(const char* name) noexcept {
  return {name, [](PyObject* self, void* /*closure*/) {
            return for_python([&] { return to_python(value_in<Placed>(self).placement.*Member); });
          }};
}

Object list_of(const Entries& entries) {
  Object list = steal(PyList_New(0));
  for (const RooflineAmount& entry : entries.amounts()) {
    checked(
        PyList_Append(list.get(), steal(Py_BuildValue("(sd)", entry.name, entry.amount)).get()));
  }
  return list;
}

Object question_of(PyObject* self) {
  const Placed& placed = value_in<Placed>(self);
  const Object options = steal(PyDict_New());
  for (std::size_t i = 0; i < placed.options.size(); ++i) {
    checked(PyDict_SetItemString(options.get(), kParameterNames.at(i),
                                 or_none(placed.options.at(i).get())));
  }
  return steal(PyTuple_Pack(3, list_of(placed.work.ops).get(), list_of(placed.work.bytes).get(),
                            options.get()));
}

Object reduced(PyObject* self) {
  return call("roofline._timing", "reduced", "(O)", self);
}

Object chart_of(PyObject* self) {
  return call("roofline._display", "chart_of_placement", "(O)", self);
}

PyObject* describe(PyObject* self) {
  return for_python([&] { return call("roofline._display", "describe", "(O)", self); });
}

Object add_placement(PyObject* module) {
  static std::array figures = {figure<&Placement::seconds>("seconds"),
                               figure<&Placement::min_seconds>("min_seconds"),
                               figure<&Placement::efficiency>("efficiency"),
                               figure<&Placement::at_least>("at_least"),
                               figure<&Placement::explained>("explained"),
                               figure<&Placement::ops_per_second>("ops_per_second"),
                               figure<&Placement::intensity>("intensity"),
                               figure<&Placement::bound>("bound"),
                               figure<&Placement::intensity_level>("intensity_level"),
                               PyGetSetDef{}};
  static std::array methods = {without_arguments<question_of>("_question"),
                               without_arguments<reduced>("__reduce__"),
                               without_arguments<chart_of>("_repr_svg_"), PyMethodDef{}};
  return add_type<Placed>(
      module, "roofline._core.Placement",
      {{Py_tp_doc, const_cast<char*>("Where declared work stands under the roofs.")},
       {Py_tp_getset, figures.data()},
       {Py_tp_methods, methods.data()},
       {Py_tp_repr, reinterpret_cast<void*>(describe)}});
}

Object forget_machines(PyObject* /*module*/) {
  state->recent = {};
  return borrow(Py_None);
}

}  // namespace

void add_queries(PyObject* module) {
  static std::array methods = {
      method<kPeak, peak>("The most operations of a dtype in a second."),
      method<kBandwidth, bandwidth>("The most bytes in a second at a level, as STREAM counts."),
      method<kRidgePoint, ridge_point>("The operations for each byte where the two roofs meet."),
      method<kMinTime, min_time>("The least seconds for operations by dtype and bytes by level."),
      method<kPlace, place>("The same, held against a measured time."),
      method<kComputeRoof, compute_roof>("A peak, with how it was obtained."),
      method<kMemoryRoof, memory_roof>("A bandwidth, with how it was obtained."),
      without_arguments<forget_machines>("forget_machines"),
      PyMethodDef{}};
  state = new State;
  checked(PyModule_AddFunctions(module, methods.data()));
  state->placement_type = add_placement(module);
}

}  // namespace roofline::python
