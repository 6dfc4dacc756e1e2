# A team's Google Benchmark suite. benchmarks/gate/driver builds it against an installed perfgate, and
# writes another variant.h for every run.
cmake_minimum_required(VERSION 3.25)
project(sources LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(perfgate REQUIRED)
include_directories("${PROJECT_BINARY_DIR}")

perfgate_add_benchmarks(gated SOURCES ../own_code/unrelated.cpp suite.cpp
  BASELINES "${PROJECT_BINARY_DIR}/baselines" WITHOUT_TORCH)

# The same, as the team had it.
add_executable(ungated ../own_code/unrelated.cpp suite.cpp)
target_link_libraries(ungated PRIVATE benchmark::benchmark_main benchmark::benchmark)
