# It links nothing above judge/, so that a changed rule is tried within seconds.
file(GLOB judge_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(judge_test ${judge_tests})
perfgate_project_target(judge_test)
target_link_libraries(judge_test PRIVATE perfgate_judge test_samples GTest::gtest_main)
target_compile_options(judge_test PRIVATE -O0)
target_compile_definitions(judge_test PRIVATE "CORPUS_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/corpus\"")
gtest_discover_tests(judge_test
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES LABELS test)
