cmake_minimum_required(VERSION 3.25)
project(words LANGUAGES CXX)
enable_testing()

find_package(perfgate REQUIRED)
add_library(words words.cpp)

perfgate_add_tests(words_perf SOURCES words_perf.cpp BASELINES baselines)
target_link_libraries(words_perf PRIVATE words)

perfgate_add_benchmarks(words_bench SOURCES words_bench.cpp BASELINES baselines)
target_link_libraries(words_bench PRIVATE words)
