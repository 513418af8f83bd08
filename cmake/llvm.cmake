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
