# Writes to the file `missing` the Debian names of the libraries that cmake/Dependencies.cmake
# would not find, so that ci/with-deps installs nothing that is already there.
cmake_minimum_required(VERSION 3.25)
project(probe LANGUAGES CXX)

find_package(GTest QUIET)
find_package(nlohmann_json 3.11 QUIET)
find_package(CLI11 2.1 QUIET)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions.hpp)

set(missing "")
if(NOT TARGET GTest::gmock)
  string(APPEND missing "libgtest-dev\nlibgmock-dev\n")
endif()
if(NOT nlohmann_json_FOUND)
  string(APPEND missing "nlohmann-json3-dev\n")
endif()
if(NOT CLI11_FOUND)
  string(APPEND missing "libcli11-dev\n")
endif()
if(NOT BOOST_MATH_INCLUDE_DIR)
  string(APPEND missing "libboost-dev\n")
endif()
file(WRITE "${PROJECT_BINARY_DIR}/missing" "${missing}")
