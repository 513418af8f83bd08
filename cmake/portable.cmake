# What a manylinux wheel needs of the build. scripts/wheel provides the compiler and the libraries.

if(NOT ROOFLINE_CLANG OR NOT ROOFLINE_ZYDIS)
  message(FATAL_ERROR "The manylinux wheel must have all parts, so it needs LLVM and Zydis")
endif()

# An old distribution's C++ library lacks C++20, so each binary has its own and shows none of it.
# Libraries that are written in C++ would load the system's, and are therefore linked in as well.
add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(fmt::fmt PROPERTIES INTERFACE_COMPILE_DEFINITIONS FMT_HEADER_ONLY)
find_library(ROOFLINE_YAML_ARCHIVE libyaml-cpp.a REQUIRED)
add_library(yaml_archive STATIC IMPORTED)
set_target_properties(yaml_archive PROPERTIES IMPORTED_LOCATION ${ROOFLINE_YAML_ARCHIVE})
set(ROOFLINE_YAML_TARGET yaml_archive)

# Before glibc 2.34, these are libraries of their own.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lpthread -ldl -lrt")

install(DIRECTORY ${ROOFLINE_LICENCES}/ ${PROJECT_BINARY_DIR}/zydis/licences/
        DESTINATION ${ROOFLINE_PARTS}/bundled/licences)
