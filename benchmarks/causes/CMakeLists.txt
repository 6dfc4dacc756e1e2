# A project as a user's would be. project.py builds it against an installed perfgate.
cmake_minimum_required(VERSION 3.25)
project(causes LANGUAGES CXX)

find_package(perfgate REQUIRED)
include_directories("${PROJECT_BINARY_DIR}")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_library(text SHARED library.cpp)
add_library(kernels SHARED kernel.cpp)
target_compile_features(text PUBLIC cxx_std_20)
target_compile_features(kernels PUBLIC cxx_std_20)
perfgate_add_tests(stage_cases SOURCES cases.cpp program.cpp BASELINES "${PROJECT_BINARY_DIR}/baselines")
target_link_libraries(stage_cases PRIVATE text kernels)
