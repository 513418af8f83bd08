# The tarball and the .deb that CPack makes.

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME roofline-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_VENDOR "The roofline contributors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The maintainer that the .deb names")
string(JOIN "\n" CPACK_PACKAGE_DESCRIPTION
  "It counts the operations and bytes of a CUDA kernel or of a program's loops,"
  "measures the machine's roofs, and places each kernel under them. It needs no"
  "hardware counters and no root.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish_package.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(ROOFLINE_CLANG)
  set(llvm ${ROOFLINE_LLVM_VERSION})
  set(CPACK_DEBIAN_PACKAGE_DEPENDS clang-${llvm})
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libomp-${llvm}-dev | libomp-x.y-dev, lld-${llvm}, llvm-${llvm}")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS flang-${llvm})
endif()

include(CPack)
