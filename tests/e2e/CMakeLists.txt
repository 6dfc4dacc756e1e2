include(GoogleTest)
include(Fixture.cmake)

add_library(e2e_sandbox STATIC sandbox.cpp)
perfgate_project_target(e2e_sandbox)
target_include_directories(e2e_sandbox PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(e2e_sandbox PUBLIC perfgate_gate GTest::gtest)
target_compile_options(e2e_sandbox PRIVATE -O0)
target_compile_definitions(e2e_sandbox PRIVATE
  "CLI_PROGRAM=\"$<TARGET_FILE:perfgate_cli>\"" "CTEST_PROGRAM=\"${CMAKE_CTEST_COMMAND}\""
  "BUILD_CONFIG=\"$<CONFIG>\"")

foreach(work IN ITEMS 1 10)
  add_library(e2e_library_${work} SHARED library.cpp)
  perfgate_project_target(e2e_library_${work})
  target_compile_definitions(e2e_library_${work} PRIVATE WORK=${work})
  set_target_properties(e2e_library_${work} PROPERTIES
    OUTPUT_NAME own LIBRARY_OUTPUT_DIRECTORY work_${work} BUILD_RPATH "$ORIGIN/siblings")
  target_link_libraries(e2e_library_${work} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
add_executable(moved_program moved_program.cpp)
perfgate_project_target(moved_program)
target_link_libraries(moved_program PRIVATE e2e_library_1 ${CMAKE_DL_LIBS})
# The rarer forms: an RPATH, and packed relocations where the linker has them.
target_link_options(moved_program PRIVATE LINKER:--disable-new-dtags,-z,pack-relative-relocs)
add_executable(reference_test inputs_test.cpp moved_code_test.cpp reference_test.cpp)
perfgate_project_target(reference_test)
target_link_libraries(reference_test PRIVATE test_support GTest::gtest_main)
target_compile_options(reference_test PRIVATE -O0)
target_compile_definitions(reference_test PRIVATE "MOVED_PROGRAM=\"$<TARGET_FILE:moved_program>\""
  "LIBRARY=\"$<TARGET_FILE:e2e_library_1>\"" "SLOW_LIBRARY=\"$<TARGET_FILE:e2e_library_10>\"")
add_dependencies(reference_test e2e_library_1 e2e_library_10 moved_program)
add_fixture(library_cases reference_test library_cases.cpp surroundings_cases.cpp WITHOUT_TORCH)
target_link_libraries(library_cases PRIVATE e2e_library_1)
# An RPATH, which outranks LD_LIBRARY_PATH, into the folder of whichever test runs it.
target_link_options(library_cases BEFORE PRIVATE LINKER:--disable-new-dtags,-rpath,project/lib)
gtest_discover_tests(reference_test
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS test)

add_executable(instrumented_test instrumented_test.cpp)
perfgate_project_target(instrumented_test)
target_link_libraries(instrumented_test PRIVATE GTest::gtest_main)
target_compile_options(instrumented_test PRIVATE -O0)
add_fixture(instrumented_cases instrumented_test instrumented_cases.cpp WITHOUT_TORCH)
target_compile_options(instrumented_cases PRIVATE -fsanitize=address --coverage)
target_link_options(instrumented_cases PRIVATE -fsanitize=address --coverage)
gtest_discover_tests(instrumented_test
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES LABELS test)

add_executable(stand_in_cases stand_in.cpp)
perfgate_project_target(stand_in_cases)
target_link_libraries(stand_in_cases PRIVATE test_support)

# add_driver(<name> <source>...): tests that run the command line on a fixture, or on the stand-in.
function(add_driver name)
  perfgate_unit_test(${name} ${ARGN})
  target_compile_definitions(${name} PRIVATE
    "CLI_PROGRAM=\"$<TARGET_FILE:perfgate_cli>\"" "STAND_IN=\"$<TARGET_FILE:stand_in_cases>\"")
  add_dependencies(${name} stand_in_cases)
endfunction()

add_driver(plain_test accident_test.cpp commands_test.cpp ctest_test.cpp fault_test.cpp
  kept_files_test.cpp plain_record_test.cpp plain_test.cpp process_test.cpp)
add_fixture(plain_cases plain_test plain_cases.cpp process_cases.cpp WITHOUT_TORCH)

if(NOT PERFGATE_WITH_TORCH)
  return()
endif()

add_driver(e2e_test check_test.cpp evidence_test.cpp locale_test.cpp record_test.cpp shard_test.cpp
  state_test.cpp tensor_accident_test.cpp untrusted_test.cpp)
add_fixture(e2e_cases e2e_test cases.cpp plain_cases.cpp state_cases.cpp)

add_library(e2e_compiled_model MODULE compiled_model.cpp)
perfgate_project_target(e2e_compiled_model)
add_driver(process_test tensor_process_test.cpp)
add_fixture(process_cases process_test tensor_process_cases.cpp)
add_dependencies(process_cases e2e_compiled_model)
target_compile_definitions(process_cases PRIVATE "COMPILED_MODEL=\"$<TARGET_FILE:e2e_compiled_model>\"")
