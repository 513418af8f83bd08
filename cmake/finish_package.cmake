# CPack runs this on the files that it is about to pack.

set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
if(CPACK_GENERATOR STREQUAL "DEB")
  # Debian has its own places for these.
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
  file(CREATE_LINK LICENSE ${prefix}/share/doc/roofline/copyright SYMBOLIC)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/bundle_libraries.cmake)
  roofline_bundle_libraries(${prefix})
endif()

# Whatever the packer's umask, all users can run it.
execute_process(COMMAND chmod -R go+rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
