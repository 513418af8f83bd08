# Finds Zydis, which decodes the code that other compilers built.
#
# Sets ROOFLINE_ZYDIS, and ZYDIS_INCLUDE_DIR and ZYDIS_LIBRARY (empty if there is none).

set(ROOFLINE_ZYDIS OFF)
if(ROOFLINE_WITH_ZYDIS)
  set(where)
  if(CMAKE_CXX_COMPILER MATCHES "-conda-linux-gnu-")
    # conda's compiler has a C library of its own, with which /usr/include must not mix.
    set(unpacked ${PROJECT_BINARY_DIR}/zydis)
    set(where NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH PATHS ${unpacked}/include ${unpacked}/lib)
    find_library(ZYDIS_LIBRARY Zydis ${where})
    if(NOT ZYDIS_LIBRARY)
      message(STATUS "conda-forge has no Zydis: unpacking the distribution's into ${unpacked}")
      execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/unpack-zydis ${unpacked})
    endif()
    if(EXISTS ${unpacked} AND NOT ROOFLINE_PORTABLE)
      install(DIRECTORY ${unpacked}/lib/ ${unpacked}/licences DESTINATION ${ROOFLINE_PARTS}/bundled)
    endif()
  endif()
  find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h ${where})
  find_library(ZYDIS_LIBRARY Zydis ${where})
  if(ZYDIS_INCLUDE_DIR AND ZYDIS_LIBRARY)
    set(ROOFLINE_ZYDIS ON)
  else()
    message(WARNING "No Zydis 4 in CMAKE_PREFIX_PATH or the system: only code from roofline's "
                    "compilers will be counted")
  endif()
endif()

if(NOT ROOFLINE_ZYDIS)
  set(ZYDIS_INCLUDE_DIR "")
  set(ZYDIS_LIBRARY "")
  if(ROOFLINE_TESTS)
    message(FATAL_ERROR "The tests need Zydis 4")
  endif()
endif()
