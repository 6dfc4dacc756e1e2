# The mock GPU: libraries to preload in place of CUDA's. See docs/gpu.md.

# A wheel has the headers of CUPTI and cuDNN in packages beside it.
set(hints ${CUDAToolkit_INCLUDE_DIRS} "${TORCH_INSTALL_PREFIX}/../nvidia/cu13/include"
  "${TORCH_INSTALL_PREFIX}/../nvidia/cudnn/include")
find_path(MOCK_GPU_CUPTI_INCLUDE_DIR cupti.h HINTS ${hints})
find_path(MOCK_GPU_CUDNN_INCLUDE_DIR cudnn.h HINTS ${hints})
if(NOT CUDAToolkit_VERSION_MAJOR EQUAL 13 OR NOT MOCK_GPU_CUPTI_INCLUDE_DIR
   OR NOT MOCK_GPU_CUDNN_INCLUDE_DIR)
  message(STATUS "No mock GPU: it needs CUDA 13, with the headers of CUPTI and cuDNN")
  return()
endif()

set(importers $<TARGET_FILE:c10_cuda> $<TARGET_FILE:torch_cuda> $<TARGET_FILE:torch_cpu>)
add_custom_command(OUTPUT remainder.cpp
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARIES=${importers}" -DOUTPUT=remainder.cpp
          -P "${CMAKE_CURRENT_SOURCE_DIR}/Remainder.cmake"
  DEPENDS Remainder.cmake ${importers} VERBATIM)

add_library(mock_gpu SHARED behaviour.cpp card.cpp clock.cpp cublas.cpp cudnn.cpp device.cpp
  kernels.cpp memory.cpp tracing.cpp remainder.cpp)
set_source_files_properties(remainder.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(mock_gpu PRIVATE fmt::fmt-header-only ${CMAKE_DL_LIBS})
target_include_directories(mock_gpu PRIVATE . "${PROJECT_BINARY_DIR}/folders/model")
target_include_directories(mock_gpu SYSTEM PRIVATE
  ${CUDAToolkit_INCLUDE_DIRS} "${MOCK_GPU_CUPTI_INCLUDE_DIR}" "${MOCK_GPU_CUDNN_INCLUDE_DIR}")
target_link_options(mock_gpu PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

add_library(mock_nvml SHARED nvml.cpp)
add_dependencies(mock_gpu mock_nvml)

# Under the driver's names, so that whoever opens its libraries is given these.
set_target_properties(mock_gpu PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
perfgate_project_target(mock_gpu)
perfgate_project_target(mock_nvml)
