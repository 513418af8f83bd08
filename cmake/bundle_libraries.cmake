# Copies the shared libraries that an installation needs into it, with their licences.

function(roofline_bundle_libraries prefix)
  set(folder ${prefix}/lib/roofline/bundled)
  # The C and C++ libraries stay the machine's own, since clang and the GPU driver are built for them.
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES ${prefix}/bin/roofline
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so")
  file(MAKE_DIRECTORY ${folder})
  set(patterns)
  foreach(library IN LISTS libraries)
    get_filename_component(name ${library} NAME)
    get_filename_component(real ${library} REALPATH)
    file(INSTALL ${real} DESTINATION ${folder} RENAME ${name})
    list(APPEND patterns */${name})
  endforeach()

  execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE owners
                  RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[a-z0-9.+-]+:amd64" owners "${owners}")
  foreach(owner IN LISTS owners)
    string(REPLACE :amd64 "" package ${owner})
    if(EXISTS /usr/share/doc/${package}/copyright)
      get_filename_component(real /usr/share/doc/${package}/copyright REALPATH)
      file(INSTALL ${real} DESTINATION ${folder}/licences RENAME ${package})
    else()
      set(failed ON)
    endif()
  endforeach()
  if(failed)
    message(WARNING "Some licences of the bundled libraries were not found; add them to "
                    "lib/roofline/bundled/licences before you pass this package on")
  endif()
endfunction()
