# Once GTest and any Torch are found, defines perfgate_torch, perfgate_runtime, PERFGATE_WITH_CUDA and
# PERFGATE_LIBTORCH. The targets hold this machine's paths, so a package does not export them: it
# runs this file again where it is used.

if(NOT PERFGATE_WITH_TORCH)
  set(PERFGATE_WITH_CUDA OFF)
  set(PERFGATE_LIBTORCH "no LibTorch")
elseif(TARGET torch_cuda)
  set(PERFGATE_WITH_CUDA ON)
  find_package(CUDAToolkit REQUIRED)
  set(PERFGATE_LIBTORCH "LibTorch ${Torch_VERSION} for CUDA ${CUDAToolkit_VERSION_MAJOR}")
else()
  set(PERFGATE_WITH_CUDA OFF)
  set(PERFGATE_LIBTORCH "LibTorch ${Torch_VERSION} for the CPU")
endif()

if(TARGET perfgate_torch)
  return()
endif()

# conda-forge's libraries need their environment's libstdc++, which is newer than the system's.
add_library(perfgate_runtime INTERFACE IMPORTED)
block()
  foreach(folder IN ITEMS "${TORCH_INSTALL_PREFIX}/lib" "${GTest_DIR}/../..")
    if(EXISTS "${folder}/libstdc++.so" AND EXISTS "${folder}/../conda-meta")
      get_filename_component(folder "${folder}" ABSOLUTE)
      target_link_directories(perfgate_runtime INTERFACE "${folder}")
      break()
    endif()
  endforeach()
endblock()

# LibTorch's own targets make its headers system headers, and wrap its libraries in --no-as-needed:
# nothing refers to the CUDA one, which only registers kernels as it loads.
add_library(perfgate_torch INTERFACE IMPORTED)
target_link_libraries(perfgate_torch INTERFACE perfgate_runtime)
if(PERFGATE_WITH_TORCH)
  target_link_libraries(perfgate_torch INTERFACE ${TORCH_LIBRARIES})
endif()
