# It needs no part of the CUDA toolkit to build: the driver is loaded at run time, and compiles PTX.
add_folder_library(cuda . EXCLUDE "^(hook|self_check)/" USES
  roofline_host roofline_imports roofline_ptx ${CMAKE_DL_LIBS})
add_wrapper_links(nvcc)

# The hook goes into users' programs, so it brings its own C++ library and shows none of it.
file(GLOB hook_sources CONFIGURE_DEPENDS hook/*.cpp)
add_library(roofline_activity_hook MODULE ${hook_sources})
target_link_options(roofline_activity_hook PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hook/exports.map)
target_compile_options(roofline_activity_hook PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_libraries(roofline_activity_hook PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(roofline_activity_hook PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${ROOFLINE_PARTS_DIR} CXX_VISIBILITY_PRESET hidden)
add_dependencies(roofline_cuda roofline_activity_hook)
install(TARGETS roofline_activity_hook DESTINATION ${ROOFLINE_PARTS})

add_folder_library(gpu_check self_check EXCLUDE main USES roofline_cuda)
add_executable(roofline-gpu-check self_check/main.cpp)
target_link_libraries(roofline-gpu-check PRIVATE roofline_gpu_check roofline_backends CLI11::CLI11)
set_target_properties(roofline-gpu-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(roofline-gpu-check roofline)
