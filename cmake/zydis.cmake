# Finds Zydis, which decodes the code that other compilers built.
#
# Sets ROOFLINE_ZYDIS, and ZYDIS_INCLUDE_DIR and ZYDIS_LIBRARY (empty if there is none).

set(ROOFLINE_ZYDIS OFF)
if(ROOFLINE_WITH_ZYDIS)
  find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h)
  find_library(ZYDIS_LIBRARY Zydis)
  if(ZYDIS_INCLUDE_DIR AND ZYDIS_LIBRARY)
    set(ROOFLINE_ZYDIS ON)
  else()
    message(WARNING "No Zydis: only code from roofline's compilers will be counted")
  endif()
endif()

if(NOT ROOFLINE_ZYDIS)
  set(ZYDIS_INCLUDE_DIR "")
  set(ZYDIS_LIBRARY "")
  if(ROOFLINE_TESTS)
    message(FATAL_ERROR "The tests need Zydis 4")
  endif()
endif()
