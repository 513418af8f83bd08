# Finds the newest supported LLVM that has both its headers and its clang. A plugin only loads into
# the clang of its own version, so the program is tied to that one.
#
# Sets ROOFLINE_CLANG (empty if there is none), ROOFLINE_LLVM_INCLUDE_DIR and ROOFLINE_LLVM_RTTI.

set(ROOFLINE_LLVM_CONFIG "" CACHE FILEPATH "The llvm-config to use, in place of the newest")
set(supported_versions 22 21 20 19)

function(roofline_try_llvm config)
  foreach(query version bindir includedir has-rtti)
    execute_process(COMMAND ${config} --${query} OUTPUT_VARIABLE ${query}
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endforeach()
  string(REGEX MATCH "^[0-9]+" major "${version}")
  if(major IN_LIST supported_versions AND EXISTS "${bindir}/clang"
     AND EXISTS "${includedir}/llvm/IR/Module.h")
    message(STATUS "Using LLVM ${version}")
    set(ROOFLINE_CLANG "${bindir}/clang" PARENT_SCOPE)
    set(ROOFLINE_LLVM_INCLUDE_DIR "${includedir}" PARENT_SCOPE)
    set(ROOFLINE_LLVM_RTTI "${has-rtti}" PARENT_SCOPE)
  endif()
endfunction()

set(ROOFLINE_CLANG "")
if(ROOFLINE_WITH_LLVM AND ROOFLINE_LLVM_CONFIG)
  roofline_try_llvm(${ROOFLINE_LLVM_CONFIG})
  if(NOT ROOFLINE_CLANG)
    message(FATAL_ERROR "${ROOFLINE_LLVM_CONFIG} is not an LLVM 19 to 22 with headers and clang")
  endif()
elseif(ROOFLINE_WITH_LLVM)
  list(TRANSFORM supported_versions PREPEND llvm-config- OUTPUT_VARIABLE configs)
  foreach(config IN LISTS configs ITEMS llvm-config)
    if(NOT ROOFLINE_CLANG)
      roofline_try_llvm(${config})
    endif()
  endforeach()
  if(NOT ROOFLINE_CLANG)
    message(WARNING "No LLVM 19 to 22 with headers and clang: building without `roofline analyze`")
  endif()
endif()

# Debian's libomp packages exclude each other, so this clang may lack its own. Another version's
# serves as well, and `analyze` finds it through links in this folder.
set(openmp_links ${ROOFLINE_PARTS_DIR}/openmp)
file(REMOVE_RECURSE ${openmp_links})
get_filename_component(llvm_root "${ROOFLINE_LLVM_INCLUDE_DIR}" DIRECTORY)
file(GLOB openmp_headers /usr/lib/llvm-*/lib/clang/*/include/omp.h)
file(GLOB openmp_libraries /usr/lib/llvm-*/lib/libomp.so)
if(ROOFLINE_CLANG AND NOT EXISTS ${llvm_root}/lib/libomp.so AND openmp_headers AND openmp_libraries)
  list(GET openmp_headers -1 header)
  list(GET openmp_libraries -1 library)
  file(MAKE_DIRECTORY ${openmp_links})
  file(CREATE_LINK ${header} ${openmp_links}/omp.h SYMBOLIC)
  file(CREATE_LINK ${library} ${openmp_links}/libomp.so SYMBOLIC)
endif()
