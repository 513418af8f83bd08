cmake_minimum_required(VERSION 3.22)
project(roofline VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Says how fast a kernel could run, what stops it, and what would help")

option(ROOFLINE_TESTS "Build the tests" OFF)
option(ROOFLINE_PYTHON "Build the Python package" OFF)
option(ROOFLINE_PORTABLE "Build for a manylinux wheel, as scripts/wheel does" OFF)
option(ROOFLINE_WITH_LLVM "Build the compiler plugin, if LLVM is found" ON)
option(ROOFLINE_WITH_ZYDIS "Count code that other compilers built, if Zydis is found" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Designated initialisers leave out the members that keep their defaults.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# GCC takes a source in a batch for a header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms inside std::string and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
# Most of the code runs once for each result, and compiles in half the time at -Og. What runs for each
# kernel adds `ROOFLINE_WARM`; the simulator, the interpreter and the queries add `ROOFLINE_HOT`.
add_compile_options($<$<CONFIG:Release>:-Og> -fno-semantic-interposition)
set(ROOFLINE_WARM $<$<CONFIG:Release>:-O1>)
set(ROOFLINE_HOT $<$<CONFIG:Release>:-O2>)
# GCC otherwise spends a seventh of its time on collecting its own garbage.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
include_directories(${PROJECT_SOURCE_DIR})

# The build tree has the layout of an installation: the program finds its parts relative to itself.
set(ROOFLINE_PARTS lib/roofline)
set(ROOFLINE_PARTS_DIR ${PROJECT_BINARY_DIR}/${ROOFLINE_PARTS})

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(benchmark REQUIRED)
find_package(yaml-cpp REQUIRED)
# yaml-cpp 0.8 gave its target a namespace.
set(ROOFLINE_YAML_TARGET $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.4)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET zlib libzstd liblz4)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
include(cmake/folders.cmake)
include(cmake/llvm.cmake)
include(cmake/zydis.cmake)
if(ROOFLINE_PORTABLE)
  include(cmake/portable.cmake)
endif()

# Each folder may use only those before it; tests/architecture checks that.
foreach(folder roofline system microbench features backend host targets analysis worker api cli)
  add_subdirectory(${folder})
endforeach()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS configs/gpu-check configs/machines
                                                               configs/sampling)
file(GLOB configs RELATIVE ${PROJECT_SOURCE_DIR} configs/*/*.yaml configs/*/*.cu configs/*/*.py
                                                  configs/gpu-check/programs/*)
foreach(config ${configs})
  configure_file(${config} ${ROOFLINE_PARTS_DIR}/${config} COPYONLY)
endforeach()
# These need no compiled module, so the self-check can take them to any Python.
foreach(name _command _errors torch)
  configure_file(api/python/roofline/${name}.py
                 ${ROOFLINE_PARTS_DIR}/configs/gpu-check/roofline/${name}.py COPYONLY)
endforeach()

include(cmake/install.cmake)
if(NOT SKBUILD)
  include(cmake/packages.cmake)
endif()

if(ROOFLINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# Not the runtime: a user's program takes from it only the objects that it needs.
include(cmake/batches.cmake)
get_property(libraries GLOBAL PROPERTY ROOFLINE_FOLDER_LIBRARIES)
compile_in_batches(
  ${libraries} roofline_plugin roofline_library roofline_sanitized roofline-worker roofline roofline-gpu-check
  roofline_test_support unit_tests cuda_stand_in cuda_tests compiler_tests library_tests)
