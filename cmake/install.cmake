# Installs the program and its parts, so that the whole can be moved. api/library installs itself.

# Each looks first in the folder where a tarball or a wheel has its libraries.
function(roofline_finds_bundled folder)
  file(RELATIVE_PATH bundled /${folder} /${ROOFLINE_PARTS}/bundled)
  set_target_properties(${ARGN} PROPERTIES
    INSTALL_RPATH $ORIGIN/${bundled} INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  # Unlike RUNPATH, RPATH also serves the libraries that those need.
  set_property(TARGET ${ARGN} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endfunction()

roofline_finds_bundled(bin roofline)
roofline_finds_bundled(lib roofline_library)
roofline_finds_bundled(${ROOFLINE_PARTS} roofline-worker)

install(TARGETS roofline DESTINATION bin)
install(TARGETS roofline-worker roofline_runtime DESTINATION ${ROOFLINE_PARTS})
if(TARGET roofline_plugin)
  install(TARGETS roofline_plugin DESTINATION ${ROOFLINE_PARTS})
endif()
foreach(folder borrowed-openmp configs include recorder)
  install(DIRECTORY ${ROOFLINE_PARTS_DIR}/${folder} DESTINATION ${ROOFLINE_PARTS}
          PATTERN __pycache__ EXCLUDE)
endforeach()

if(SKBUILD)
  set(share ${SKBUILD_DATA_DIR}/share)
  if(ROOFLINE_PORTABLE)
    # conda's compiler adds its own folder to each search path. auditwheel bundles the libraries, and
    # mends the paths of the files that need them, which these two do not.
    foreach(name plugin activity_hook)
      install(CODE "file(RPATH_REMOVE FILE \"\${CMAKE_INSTALL_PREFIX}/${ROOFLINE_PARTS}/libroofline_${name}.so\")")
    endforeach()
  else()
    install(CODE "include([[${CMAKE_CURRENT_LIST_DIR}/bundle_libraries.cmake]])")
    install(CODE [[roofline_bundle_libraries("${CMAKE_INSTALL_PREFIX}")]])
  endif()
  # Tells roofline-get-clang which version to get, and the program that there is such a command.
  file(CONFIGURE OUTPUT clang-version CONTENT "${ROOFLINE_LLVM_VERSION}\n")
  install(FILES ${PROJECT_BINARY_DIR}/clang-version DESTINATION ${ROOFLINE_PARTS})
else()
  set(share share)
endif()
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md DESTINATION ${share}/doc/roofline)
install(DIRECTORY docs examples DESTINATION ${share}/doc/roofline PATTERN __pycache__ EXCLUDE)
install(FILES cli/completions/roofline.bash DESTINATION ${share}/bash-completion/completions
        RENAME roofline)
install(FILES cli/completions/roofline.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES cli/completions/roofline.zsh DESTINATION ${share}/zsh/site-functions RENAME _roofline)
