# cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(roofline_clients CXX)

set(CMAKE_CXX_STANDARD 20)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(roofline REQUIRED)
find_package(benchmark REQUIRED)

add_executable(pick_unrolling pick_unrolling.cpp)
target_link_libraries(pick_unrolling PRIVATE roofline::roofline)

add_executable(saxpy_benchmark saxpy_benchmark.cpp)
target_link_libraries(saxpy_benchmark PRIVATE roofline::roofline benchmark::benchmark_main)
