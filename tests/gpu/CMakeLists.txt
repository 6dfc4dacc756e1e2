if(NOT PERFGATE_WITH_CUDA)
  return()
endif()
add_subdirectory(mock)

include(GoogleTest)
include(../e2e/Fixture.cmake)

add_executable(gpu_tests
  commands_test.cpp device_test.cpp driver_test.cpp gate_test.cpp nvtx_test.cpp verdict_test.cpp)
perfgate_project_target(gpu_tests)
target_link_libraries(gpu_tests PRIVATE perfgate_libtorch CUDA::cudart CUDA::nvtx3 GTest::gtest_main)
target_compile_options(gpu_tests PRIVATE -O0)
target_compile_definitions(gpu_tests PRIVATE
  "CLI_PROGRAM=\"$<TARGET_FILE:perfgate_cli>\"" "LAYER_BENCH=\"$<TARGET_FILE:layer_bench>\"")

add_fixture(gpu_cases gpu_tests cases.cpp)
target_link_libraries(gpu_cases PRIVATE perfgate_libtorch CUDA::cudart)
target_include_directories(gpu_cases PRIVATE ../e2e)

# On a real card they take turns. On the mock each process has a card of its own.
gtest_discover_tests(gpu_tests TEST_FILTER "-Mock*"
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
gtest_discover_tests(gpu_tests TEST_FILTER "Mock*"
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS mock-gpu)
