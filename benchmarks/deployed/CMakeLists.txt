# A project whose speed is decided by its files and its threads. benchmarks/gate/driver copies it into
# a repository, with unrelated.cpp and edits.h from own_code/, and builds it against an installed perfgate.
cmake_minimum_required(VERSION 3.25)
project(deployed LANGUAGES CXX)

find_package(perfgate REQUIRED)
perfgate_add_tests(deployed_cases SOURCES unrelated.cpp work.cpp cases.cpp BASELINES baselines)
target_compile_definitions(deployed_cases PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
