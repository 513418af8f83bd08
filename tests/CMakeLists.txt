find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

option(ROOFLINE_SANITIZED "The flags are those of scripts/sanitize" OFF)
add_subdirectory(fuzz)

add_library(roofline_test_support STATIC
  support/cuda_code.cpp support/fake_target.cpp support/harness.cpp support/invented.cpp
  support/workshop.cpp)
target_link_libraries(roofline_test_support PUBLIC roofline_analysis roofline_backends GTest::gmock GTest::gtest_main)
target_compile_definitions(roofline_test_support PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY_DIR="${PROJECT_BINARY_DIR}")
# Optimising the tests would only slow their build.
target_compile_options(roofline_test_support PUBLIC -O0)

# The tests with the label `quick` are the tier for daily work: `scripts/test --quick`.
set(quick_suites counted_program figures files gate help imported_profiles imported_tables
                 json_output links mishaps queries schemas second_run sharing signals terminal_chart
                 traces windows)

function(roofline_tests name label)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE roofline_test_support)
  add_dependencies(${name} roofline roofline-microbench)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${label})
endfunction()

roofline_tests(unit_tests quick
  roofline/advice_test.cpp
  roofline/chart_lines_test.cpp
  roofline/code_profile_test.cpp
  roofline/comparison_test.cpp
  roofline/formats_test.cpp
  roofline/gpu_steps_test.cpp
  roofline/launch_limits_test.cpp
  roofline/limiter_reports_test.cpp
  roofline/limiter_advice_test.cpp
  roofline/limiter_test.cpp
  roofline/placement_test.cpp
  roofline/ranks_test.cpp
  roofline/reports_test.cpp
  roofline/spec_test.cpp
  microbench/event_cost_test.cpp
  microbench/peak_cache_test.cpp
  microbench/resources_test.cpp
  microbench/sampling_test.cpp
  features/access_patterns.cpp
  features/cache_test.cpp
  features/call_tree_test.cpp
  features/code_inside_test.cpp
  features/cpu_contention_test.cpp
  features/imports_test.cpp
  features/instruction_list_test.cpp
  features/limiters_test.cpp
  features/machine_code_test.cpp
  features/sampled_cache_test.cpp
  features/sampled_traffic_test.cpp
  features/stall_tally_test.cpp
  features/tallies_test.cpp
  features/time_tally_test.cpp
  features/trace_windows_test.cpp
  targets/x86/counted_copy_test.cpp
  targets/x86/emulator_test.cpp
  targets/x86/overheads_test.cpp
  targets/x86/probes_test.cpp
  targets/x86/random_code.cpp
  analysis/safe_text_test.cpp
  cli/peaks_test.cpp)
# It makes hundreds of millions of accesses.
set_source_files_properties(features/access_patterns.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(unit_tests PRIVATE PkgConfig::hwloc fuzz_readers)

# It answers to the names of NVIDIA's libraries only for tests that put its folder on their path.
add_library(cuda_stand_in MODULE
  targets/cuda/stand_in/card.cpp
  targets/cuda/stand_in/driver.cpp
  targets/cuda/stand_in/interpreter.cpp
  targets/cuda/stand_in/libraries.cpp
  targets/cuda/stand_in/matrices.cpp
  targets/cuda/stand_in/parser.cpp
  targets/cuda/stand_in/tensor_memory.cpp
  targets/cuda/stand_in/user_kernels.cpp)
target_link_libraries(cuda_stand_in PRIVATE roofline_ptx)
set(stand_in_folder ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
file(MAKE_DIRECTORY ${stand_in_folder})
foreach(name libcuda.so.1 libnvidia-ml.so.1 libcublasLt.so.13)
  file(CREATE_LINK ../libcuda_stand_in.so ${stand_in_folder}/${name} SYMBOLIC)
endforeach()

roofline_tests(cuda_tests cuda
  features/ptx_blocks_test.cpp
  features/ptx_images_test.cpp
  features/ptx_instructions_test.cpp
  features/ptx_kernels_test.cpp
  features/ptx_tensors_test.cpp
  features/ptx_text_test.cpp
  features/ptx_traffic_test.cpp
  support/recorded_launches.cpp
  targets/cuda/bounds_test.cpp
  targets/cuda/counters_test.cpp
  targets/cuda/embedded_ptx_test.cpp
  targets/cuda/failures_test.cpp
  targets/cuda/link_test.cpp
  targets/cuda/peaks_test.cpp
  targets/cuda/recorded_test.cpp
  targets/cuda/records_test.cpp
  targets/cuda/tables_test.cpp
  targets/cuda/self_check_test.cpp
  cli/cuda_arguments_test.cpp
  cli/cuda_kernels_test.cpp
  cli/cuda_launches_test.cpp
  cli/cuda_programs_test.cpp
  ../targets/cuda/hook/embedded_ptx.cpp)
target_link_libraries(cuda_tests PRIVATE roofline_gpu_check)
add_dependencies(cuda_tests cuda_stand_in roofline-gpu-check)

foreach(name assembly headers)
  add_test(NAME CudaToolkit.${name}
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/targets/cuda/${name}_test.py)
  set_tests_properties(CudaToolkit.${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "ROOFLINE_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER}")
endforeach()

if(ROOFLINE_CLANG)
  roofline_tests(compiler_tests compilers
    features/counting_test.cpp
    features/hints_test.cpp
    features/intrinsics_test.cpp
    features/regions_test.cpp
    features/three_counters_test.cpp
    features/traffic_test.cpp
    analysis/program_test.cpp
    cli/analyze_test.cpp
    cli/compilers_test.cpp
    cli/run_test.cpp
    cli/spec_test.cpp)
  get_target_property(eigen_include Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
  target_compile_definitions(compiler_tests PRIVATE EIGEN_INCLUDE_DIR="${eigen_include}")
else()
  message(WARNING "Without LLVM, the tests of counting and of `roofline analyze` are skipped")
endif()

# roofline compiles these itself. The target is never built: it tells clang-tidy their flags.
file(GLOB programs cli/programs/*.c features/programs/*.c features/programs/*.cpp
                   targets/cuda/*.c
                   ${PROJECT_SOURCE_DIR}/examples/*.c ${PROJECT_SOURCE_DIR}/examples/*.cpp
                   ${PROJECT_SOURCE_DIR}/examples/tutorial/*.c
                   ${PROJECT_SOURCE_DIR}/examples/pairs/*.c ${PROJECT_SOURCE_DIR}/benchmarks/*.c)
add_library(analysed_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_compile_options(analysed_programs PRIVATE -march=sapphirerapids)
target_include_directories(analysed_programs PRIVATE ${PROJECT_SOURCE_DIR}/features/runtime/include)
target_link_libraries(analysed_programs PRIVATE Eigen3::Eigen)
set_source_files_properties(cli/programs/hazards.c cli/programs/intrusions.c
                            cli/programs/rewriting.c
                            PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)
pkg_check_modules(mpi QUIET ompi-c)
target_include_directories(analysed_programs SYSTEM PRIVATE ${mpi_INCLUDE_DIRS})

add_subdirectory(api/library)
add_subdirectory(architecture)
if(ROOFLINE_SANITIZED)
  # These have ThreadSanitizer, which excludes AddressSanitizer.
  set_target_properties(roofline_sanitized sanitized_tests PROPERTIES EXCLUDE_FROM_ALL ON)
  # Programs without ASan load it too.
  set_target_properties(cuda_stand_in PROPERTIES LINK_FLAGS ${CMAKE_SHARED_LINKER_FLAGS_SANITIZE})
endif()

if(ROOFLINE_PYTHON AND ROOFLINE_CLANG)
  file(GLOB suites CONFIGURE_DEPENDS api/python/*_test.py cli/*_test.py docs/*_test.py)
  # With the same compiler, the build of the wheel finds its objects in ccache.
  set(settings ROOFLINE_BUILD=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/python
               CXX=${CMAKE_CXX_COMPILER})
  foreach(suite ${suites})
    get_filename_component(name ${suite} NAME_WE)
    set(python ${Python_EXECUTABLE})
    # Python needs ASan first to load the library, and leaves its own objects unfreed.
    if(ROOFLINE_SANITIZED AND suite MATCHES /api/python/)
      list(PREPEND python sh -c "LD_PRELOAD=$ROOFLINE_ASAN_RUNTIME LSAN_OPTIONS=detect_leaks=0 \"$@\"" sh)
    endif()
    add_test(NAME Python.${name} COMMAND ${python} -m pytest -q -p no:cacheprovider ${suite})
    set_tests_properties(Python.${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${settings}")
    string(REGEX REPLACE _test$ "" subject ${name})
    if(subject IN_LIST quick_suites)
      set_tests_properties(Python.${name} PROPERTIES LABELS quick)
    endif()
  endforeach()

  # Their kernels last milliseconds, and get no counted copy in time while other tests take the CPUs.
  set_tests_properties(Python.machine_code_test Python.first_run_test Python.limiters_test
                       PROPERTIES RUN_SERIAL ON)
  # Its hundreds of threads would keep the programs of other tests from the CPUs.
  set_tests_properties(Python.crowd_test PROPERTIES RUN_SERIAL ON)
  # Its kernels get no copy in time beside other tests if roofline is slowed by the sanitizers.
  set_tests_properties(Python.transparency_test PROPERTIES RUN_SERIAL ${ROOFLINE_SANITIZED})

  # PyTorch has an environment of its own, since its CUDA libraries would change what the others find.
  # Its bytecode is kept, or each of its many imports would take several times as long.
  file(GLOB suites CONFIGURE_DEPENDS torch/*_test.py)
  foreach(suite ${suites})
    get_filename_component(name ${suite} NAME_WE)
    add_test(NAME PyTorch.${name} COMMAND sh -c [[test -f "$0/requirements.txt" || exit 77; exec "$0/bin/python" "$@"]]
             ${PROJECT_BINARY_DIR}/torch-tools -m pytest -q -p no:cacheprovider ${suite})
    set_tests_properties(PyTorch.${name} PROPERTIES
      TIMEOUT 900 SKIP_RETURN_CODE 77 DISABLED ${ROOFLINE_SANITIZED} ENVIRONMENT
      "${settings};PYTHONDONTWRITEBYTECODE=;PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/bytecode")
  endforeach()
endif()
