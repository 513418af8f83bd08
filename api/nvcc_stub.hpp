// Adds a counted copy of each kernel to the host stub that nvcc generates for a source file.
#pragma once

#include <string>
#include <string_view>

#include "api/installation.hpp"

namespace roofline::api {

/// Of the host source that nvcc generates. It includes the stub, which lies beside it with the PTX.
inline constexpr std::string_view kNvccHostSuffix = ".cudafe1.cpp";

/// `architectures` is as ",800,900,", or empty if nvcc does not say. A stub without kernels stays
/// as it is. Throws why its kernels cannot be counted.
void add_to_stub(const std::string& host_source, const std::string& architectures,
                 const Installation& installation);

}  // namespace roofline::api
