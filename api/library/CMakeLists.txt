# The tests build these again, with ThreadSanitizer.
add_library(roofline_library_sources INTERFACE)
target_sources(roofline_library_sources INTERFACE
  analysis.cpp conversation.cpp machine.cpp program_cache.cpp queries.cpp)
target_include_directories(roofline_library_sources INTERFACE ../include)
target_compile_definitions(roofline_library_sources INTERFACE ROOFLINE_VERSION="${PROJECT_VERSION}")
target_compile_options(roofline_library_sources INTERFACE -fno-semantic-interposition)
target_link_libraries(roofline_library_sources INTERFACE roofline_process ${CMAKE_DL_LIBS})
target_link_options(roofline_library_sources INTERFACE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)

add_library(roofline_library SHARED)
add_library(roofline::roofline ALIAS roofline_library)
target_link_libraries(roofline_library PRIVATE roofline_library_sources)
target_include_directories(roofline_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include> $<INSTALL_INTERFACE:include>)
set_target_properties(roofline_library PROPERTIES
  OUTPUT_NAME roofline EXPORT_NAME roofline SOVERSION 1 VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(roofline-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(roofline.pc.in roofline.pc @ONLY)
install(TARGETS roofline_library EXPORT roofline LIBRARY DESTINATION lib)
install(DIRECTORY ../include/ DESTINATION include)
install(EXPORT roofline NAMESPACE roofline:: FILE roofline-config.cmake
        DESTINATION lib/cmake/roofline)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/roofline-config-version.cmake
        DESTINATION lib/cmake/roofline)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/roofline.pc DESTINATION lib/pkgconfig)
