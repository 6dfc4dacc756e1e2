# add_fixture(<name> <driver> <source>... [BENCHMARKS] [WITHOUT_TORCH])
#
# Builds perf cases as a user would, for the test program <driver> to run. Many of them fail on
# purpose, so their ctest list is taken out of this folder's tests and handed to the driver.
function(add_fixture name driver)
  get_property(own_lists DIRECTORY PROPERTY TEST_INCLUDE_FILES)
  cmake_parse_arguments(PARSE_ARGV 2 arg BENCHMARKS "" "")
  set(arguments ${name} BASELINES "${CMAKE_CURRENT_BINARY_DIR}/baselines" SOURCES ${arg_UNPARSED_ARGUMENTS})
  if(arg_BENCHMARKS)
    perfgate_add_benchmarks(${arguments})
  else()
    perfgate_add_tests(${arguments})
  endif()
  get_property(lists DIRECTORY PROPERTY TEST_INCLUDE_FILES)
  list(GET lists -1 fixture_list)
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${own_lists})

  perfgate_project_target(${name})
  # A user's debug build must work against a release LibTorch.
  target_compile_options(${name} PRIVATE -O0 -UNDEBUG)
  target_link_libraries(${driver} PRIVATE e2e_sandbox)
  add_dependencies(${driver} ${name})
  target_compile_definitions(${driver} PRIVATE
    "FIXTURE_BINARY=\"$<TARGET_FILE:${name}>\"" "FIXTURE_LIST=\"${fixture_list}\"")
endfunction()
