include(GoogleTest)

add_executable(dpnn_test grad_sample_test.cpp linear_test.cpp)
perfgate_project_target(dpnn_test)
target_link_libraries(dpnn_test PRIVATE dpnn::dpnn GTest::gtest_main)
# Test code gains nothing from the optimiser, and LibTorch's headers compile faster without it.
target_compile_options(dpnn_test PRIVATE -O0)
gtest_discover_tests(dpnn_test
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES LABELS test)
