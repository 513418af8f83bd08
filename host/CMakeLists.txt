add_folder_library(host . USES roofline_backend roofline_profile ${CMAKE_DL_LIBS})
# The manylinux wheel must not look for a program at a path of the machine that built it.
target_compile_definitions(roofline_host PRIVATE
  ROOFLINE_CLANG="$<$<NOT:$<BOOL:${ROOFLINE_PORTABLE}>>:${ROOFLINE_CLANG}>"
  ROOFLINE_LLVM_VERSION=${ROOFLINE_LLVM_VERSION})
