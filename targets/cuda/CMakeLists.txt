# It needs no part of the CUDA toolkit to build: the driver is loaded at run time, and compiles PTX.
add_library(roofline_cuda STATIC
  activity.cpp
  architectures.cpp
  context.cpp
  core_code.cpp
  driver.cpp
  elements.cpp
  entry.cpp
  fragments.cpp
  gpu.cpp
  instructions.cpp
  kernel_run.cpp
  library.cpp
  measurement.cpp
  memory_plan.cpp
  mma_code.cpp
  program.cpp
  references.cpp
  registration.cpp
  stopwatch.cpp
  stream_code.cpp
  target.cpp
  throttling.cpp
  wgmma_code.cpp)
target_link_libraries(roofline_cuda PUBLIC roofline_microbench PRIVATE ${CMAKE_DL_LIBS})

add_library(roofline_activity_hook MODULE activity_hook.cpp)
target_compile_options(roofline_activity_hook PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_libraries(roofline_activity_hook PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(roofline_activity_hook PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${ROOFLINE_PARTS_DIR} CXX_VISIBILITY_PRESET hidden)
