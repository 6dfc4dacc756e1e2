# Finds the dependencies, and defines perfgate_torch (LibTorch) and PERFGATE_WITH_CUDA.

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

# A project that embeds this one may have built any of the others itself.
if(NOT TARGET GTest::gtest)
  find_package(GTest REQUIRED)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 REQUIRED)
endif()
# Only its headers are used, so a LibTorch that brings another version does no harm.
if(NOT TARGET fmt::fmt-header-only)
  find_package(fmt 8 REQUIRED)
endif()
if(NOT TARGET CLI11::CLI11)
  find_package(CLI11 2.1 REQUIRED)
endif()
if(NOT TARGET ZLIB::ZLIB)
  find_package(ZLIB REQUIRED)
endif()
if(NOT TARGET OpenSSL::Crypto)
  find_package(OpenSSL 1.1.1 REQUIRED COMPONENTS Crypto)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/Libdw.cmake")
find_path(PERFGATE_LIBDW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)

# Only Boost's headers are used, and header-only packages of Boost have no CMake package.
if(NOT TARGET Boost::headers)
  find_package(Boost 1.74 CONFIG QUIET)
endif()
if(NOT TARGET Boost::headers)
  find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions.hpp REQUIRED)
  add_library(Boost::headers INTERFACE IMPORTED)
  target_include_directories(Boost::headers INTERFACE "${BOOST_MATH_INCLUDE_DIR}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/LibTorch.cmake")
