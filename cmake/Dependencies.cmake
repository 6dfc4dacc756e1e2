# Finds the dependencies, and defines perfgate_torch (LibTorch) and PERFGATE_WITH_CUDA.

find_package(Torch 2.10 REQUIRED)
find_package(GTest REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 2.1 REQUIRED)

# conda-forge's libraries need the environment's libstdc++, which is newer than the system's.
add_library(perfgate_runtime INTERFACE)
if(EXISTS "${TORCH_INSTALL_PREFIX}/lib/libstdc++.so")
  target_link_directories(perfgate_runtime INTERFACE "${TORCH_INSTALL_PREFIX}/lib")
endif()

add_library(perfgate_torch INTERFACE)
target_link_libraries(perfgate_torch INTERFACE ${TORCH_LIBRARIES} perfgate_runtime)

if(TARGET torch_cuda)
  set(PERFGATE_WITH_CUDA ON)
  find_package(CUDAToolkit REQUIRED)
else()
  set(PERFGATE_WITH_CUDA OFF)
endif()
