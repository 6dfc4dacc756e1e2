# Defines perfgate_libdw, which names the functions of sampled stacks. elfutils has no CMake package.
# The target holds this machine's paths, so a package runs this file again where it is used.

if(NOT TARGET perfgate_libdw)
  find_library(PERFGATE_LIBDW_LIBRARY NAMES dw libdw.so.1)
  add_library(perfgate_libdw INTERFACE IMPORTED)
  target_link_libraries(perfgate_libdw INTERFACE "${PERFGATE_LIBDW_LIBRARY}")
endif()
