# Finds the dependencies, and defines perfgate_torch (LibTorch) and PERFGATE_WITH_CUDA.

if(PERFGATE_WITH_TORCH)
  include("${CMAKE_CURRENT_LIST_DIR}/TorchDependencies.cmake")
endif()

# A project that embeds this one may have built any of these itself. A wheel has no GoogleTest.
if(NOT TARGET GTest::gtest AND NOT SKBUILD)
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
