find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# The package is an installation, with the module at its prefix.
Python_add_library(_core MODULE core.cpp object.cpp queries.cpp)
target_link_libraries(_core PRIVATE roofline_library)
# core.cpp says why it calls a deprecated function.
target_compile_options(_core PRIVATE -fno-plt -Wno-deprecated-declarations $<$<CONFIG:Release>:-O3>)
set_target_properties(_core PROPERTIES CXX_VISIBILITY_PRESET hidden)
# A free-threaded Python, whose ABI ends in "t", has no stable ABI.
if(NOT Python_SOABI MATCHES "^cpython-[0-9]+t")
  target_compile_definitions(_core PRIVATE Py_LIMITED_API=0x030A0000)
  set_target_properties(_core PROPERTIES SUFFIX .abi3.so)
endif()
set(package ${PROJECT_BINARY_DIR}/python/roofline)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                       INSTALL_RPATH $ORIGIN/lib)
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS roofline/*.py roofline/*.pyi roofline/py.typed)
foreach(path IN LISTS sources ITEMS ${PROJECT_BINARY_DIR}/bin)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
