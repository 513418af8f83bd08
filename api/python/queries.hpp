// The queries of the Python package.
#pragma once

#include "api/python/object.hpp"

namespace roofline::python {

void add_queries(PyObject* module);

}  // namespace roofline::python
