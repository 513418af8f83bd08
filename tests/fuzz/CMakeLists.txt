add_library(fuzz_readers STATIC readers.cpp)
target_link_libraries(fuzz_readers PUBLIC roofline_cuda roofline_imports roofline_profile roofline_ptx)
target_compile_options(fuzz_readers PRIVATE -O0)
target_compile_definitions(fuzz_readers PRIVATE
  ROOFLINE_FUZZ_MACHINE="${ROOFLINE_PARTS_DIR}/configs/machines/h100-sxm.yaml")

# Only scripts/fuzz builds it.
add_executable(fuzzer EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_readers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# Only the parsers guide it, so that the rest of the sanitized suite is not slowed.
if(ROOFLINE_SANITIZED)
  set(parsers
    roofline/spec/expression.cpp roofline/formats/json_text.cpp roofline/spec/npy.cpp
    roofline/formats/yaml.cpp roofline/text/parse.cpp roofline/spec/signature.cpp
    roofline/formats/result_reader.cpp roofline/formats/code_file.cpp
    roofline/formats/machine_file.cpp roofline/formats/operator_file.cpp
    features/profile/harvest.cpp features/profile/module_meaning.cpp
    features/profile/region_tally.cpp features/profile/sampling.cpp
    features/ptx/classify.cpp features/ptx/data_flow.cpp features/ptx/matrices.cpp
    features/ptx/module.cpp features/ptx/parser.cpp features/ptx/rewriter.cpp
    features/ptx/scopes.cpp features/ptx/tokens.cpp
    targets/cuda/programs/cublas_log.cpp targets/cuda/programs/records.cpp)
  list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/)
  set_property(SOURCE ${parsers} TARGET_DIRECTORY roofline_model roofline_ptx roofline_cuda
               APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  target_compile_options(roofline_imports PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(roofline_operators PRIVATE -fsanitize=fuzzer-no-link)
  # RapidJSON compares an offset from its empty stack's null pointer before it allocates.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/features/imports/torch/trace_reader.cpp
               TARGET_DIRECTORY roofline_imports APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
