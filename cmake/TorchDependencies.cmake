# Finds LibTorch, and what only the code that uses it needs.

# CMake remembers the first LibTorch it found, whichever one ci/with-deps offers later.
if(PROJECT_IS_TOP_LEVEL AND DEFINED ENV{CI_DEPS_ACTIVE} AND Torch_DIR
   AND NOT Torch_DIR STREQUAL "$ENV{Torch_DIR}")
  message(FATAL_ERROR
    "This build folder uses the LibTorch in ${Torch_DIR}, but the $ENV{CI_DEPS_ACTIVE} route has "
    "$ENV{Torch_DIR}. Configure with --fresh, or use another build folder.")
endif()

# Without a list, a CUDA LibTorch asks the GPU, and cannot configure where there is none. PTX for
# the oldest architecture that CUDA 13 supports runs on all the later ones.
if(NOT DEFINED TORCH_CUDA_ARCH_LIST AND NOT DEFINED ENV{TORCH_CUDA_ARCH_LIST})
  set(TORCH_CUDA_ARCH_LIST "7.5+PTX")
endif()

# TorchConfig.cmake warns when there is no separate kineto library, but a shared LibTorch holds it.
if(PROJECT_IS_TOP_LEVEL)
  set(kineto_LIBRARY torch)
endif()

# LibTorch's targets refer to each other by name, and CMake 3.25 looks such names up in the folder of
# whichever target links them.
if(NOT PROJECT_IS_TOP_LEVEL AND CMAKE_VERSION VERSION_LESS 3.26)
  find_package(Torch 2.10 REQUIRED GLOBAL)
else()
  find_package(Torch 2.10 REQUIRED)
endif()

if(NOT TARGET ZLIB::ZLIB)
  find_package(ZLIB REQUIRED)
endif()
if(NOT TARGET OpenSSL::Crypto)
  find_package(OpenSSL 1.1.1 REQUIRED COMPONENTS Crypto)
endif()
