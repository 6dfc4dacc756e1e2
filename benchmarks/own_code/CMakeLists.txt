# A project as a user's would be: its own code, half of it in a shared library. benchmarks/gate/driver
# builds it against an installed perfgate, and writes another variant.h for every run.
cmake_minimum_required(VERSION 3.25)
project(own_code LANGUAGES CXX)

find_package(perfgate REQUIRED)
find_package(benchmark REQUIRED)
include_directories("${PROJECT_BINARY_DIR}")

# unrelated.cpp comes first, so that all else moves.
add_library(own_library SHARED unrelated.cpp library.cpp kernel.cpp)
target_link_libraries(own_library PRIVATE torch)
target_compile_features(own_library PUBLIC cxx_std_20)

add_library(own_steps OBJECT unrelated.cpp faults.cpp program.cpp steps.cpp)
target_link_libraries(own_steps PUBLIC own_library dpnn::dpnn)

perfgate_add_tests(own_cases SOURCES cases.cpp BASELINES "${PROJECT_BINARY_DIR}/baselines")
target_link_libraries(own_cases PRIVATE own_steps)

add_executable(own_gbench gbench.cpp)
target_link_libraries(own_gbench PRIVATE own_steps benchmark::benchmark)
