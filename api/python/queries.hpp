// The queries of the Python package.
#pragma once

#include <nanobind/nanobind.h>

#include <roofline/roofline.hpp>

namespace roofline::python {

void add_queries(nanobind::module_& module);

/// Sets Python's error to the exception of that status.
void raise(const Error& error);

/// The paths in a message need not be UTF-8.
nanobind::object decoded(std::string_view text);

}  // namespace roofline::python
