# Compiles a target's sources several at a time. Most of a small file's cost is the templates of its
# headers, which a batch pays once. CMake's UNITY_BUILD would name the sources by absolute paths, so
# that ccache could not serve a copy of the checkout, which the tests of packages build.

set(ROOFLINE_BATCH_SIZE 14 CACHE STRING "Sources that are compiled together; 1 suits editing")

# Sets `out` to whether the source has settings of its own.
function(stands_alone target source out)
  set(${out} FALSE PARENT_SCOPE)
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    get_source_file_property(value ${source} TARGET_DIRECTORY ${target} ${property})
    if(value)
      set(${out} TRUE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(batch_sources target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  set(compiled "")
  set(lines "")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    stands_alone(${target} ${source} alone)
    if(alone)
      list(APPEND compiled ${source})
    else()
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      list(APPEND lines "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
    endif()
  endforeach()

  # clang-tidy looks for its settings in the folders above a batch.
  set(place ${PROJECT_BINARY_DIR}/batches)
  file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${folder})
  if(relative MATCHES ^tests)
    string(APPEND place /tests)
    configure_file(${PROJECT_SOURCE_DIR}/tests/.clang-tidy ${place}/.clang-tidy COPYONLY)
  endif()

  list(LENGTH lines count)
  math(EXPR last "${count} - 1")
  foreach(first RANGE 0 ${last} ${ROOFLINE_BATCH_SIZE})
    list(SUBLIST lines ${first} ${ROOFLINE_BATCH_SIZE} batch)
    list(JOIN batch "" text)
    set(path ${place}/${target}_${first}.cpp)
    file(CONFIGURE OUTPUT ${path} CONTENT "${text}")
    list(APPEND compiled ${path})
  endforeach()
  set_property(TARGET ${target} PROPERTY SOURCES ${compiled})
endfunction()

# Targets that this build leaves out are passed over.
function(compile_in_batches)
  foreach(target ${ARGN})
    if(ROOFLINE_BATCH_SIZE GREATER 1 AND TARGET ${target})
      batch_sources(${target})
    endif()
  endforeach()
endfunction()
