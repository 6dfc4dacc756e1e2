perfgate_unit_test(report_test
  command_test.cpp export_test.cpp page_test.cpp remark_test.cpp report_test.cpp review_test.cpp
  runs_test.cpp)
target_compile_definitions(report_test PRIVATE
  "CLI_PROGRAM=\"$<TARGET_FILE:perfgate_cli>\"" "REPORT_TESTS=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
add_dependencies(report_test perfgate_cli)
