include(GoogleTest)

# perfgate_unit_test(<name> <source>... [LINK <library>...])
function(perfgate_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  perfgate_project_target(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK} test_support GTest::gtest_main)
  # Test code gains nothing from the optimiser, and compiles faster without it.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name}
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES LABELS test)
endfunction()

function(perfgate_script_test name script)
  add_test(NAME ${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS test SKIP_RETURN_CODE 77)
endfunction()

add_library(test_samples STATIC support/samples.cpp)
perfgate_project_target(test_samples)
target_include_directories(test_samples PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_samples PUBLIC perfgate_model)
target_compile_options(test_samples PRIVATE -O0)
add_library(test_support INTERFACE)
target_link_libraries(test_support INTERFACE test_samples perfgate_gate)
target_compile_definitions(test_support INTERFACE
  FORMAT_V1_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/store/format_v1")

# The folders that need no LibTorch and run no program of this build.
file(GLOB core_tests CONFIGURE_DEPENDS io/*_test.cpp model/*_test.cpp process/*_test.cpp
  store/*_test.cpp measure/*_test.cpp gate/*_test.cpp gate/jobs/*_test.cpp)
perfgate_unit_test(core_test ${core_tests})
perfgate_unit_test(stacks_test stacks/names_test.cpp stacks/sampler_test.cpp LINK perfgate_stacks GTest::gmock)
target_compile_options(stacks_test PRIVATE -g1)
perfgate_script_test(CiScripts.routes ci/routes.sh)
perfgate_script_test(CiScripts.steps ci/steps.sh)
add_subdirectory(judge)
add_subdirectory(e2e)
add_subdirectory(sources/gbench)
add_subdirectory(report)
add_subdirectory(doctor)
add_subdirectory(gate/jobs)
if(NOT PERFGATE_WITH_TORCH)
  return()
endif()

perfgate_unit_test(libtorch_test libtorch/runtime_test.cpp libtorch/scrub_test.cpp
  libtorch/switches_test.cpp libtorch/threads_test.cpp libtorch/trace_test.cpp
  LINK perfgate_libtorch)

perfgate_script_test(CommittedBaselines.HoldOnAnotherInstructionSet store/portable_counts.sh
  $<TARGET_FILE:perfgate_cli> $<TARGET_FILE:layers_perf>)
perfgate_script_test(Release.TheirBaselinesResultsHistoryAndExampleWorkUnchanged release/works_unchanged.sh
  $<TARGET_FILE:perfgate_cli> $<TARGET_FILE:layers_perf> $<TARGET_FILE:ops_perf>)

add_subdirectory(dpnn)
add_subdirectory(gpu)
add_subdirectory(sources/layers)
add_subdirectory(sources/ops)
add_subdirectory(sources/traces)
add_subdirectory(fuzz)
add_subdirectory(package)
