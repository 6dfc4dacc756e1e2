# perfgate_add_tests(<name> SOURCES <file>... BASELINES <folder> [TIER pre-merge|nightly]
#                    [WITHOUT_TORCH])
#
# Builds the executable <name>, and gives ctest one test for each of its GoogleTest tests, labelled
# with the tier and the device. A main() among the sources takes the place of perfgate's.
function(perfgate_add_tests name)
  _perfgate_add_program(perfgate_add_tests ${ARGV})
  target_link_libraries(${name} PRIVATE perfgate::gtest_main)
  if(arg_WITHOUT_TORCH)
    target_link_libraries(${name} PRIVATE perfgate::without_torch)
  else()
    target_link_libraries(${name} PRIVATE perfgate::perfgate)
  endif()
endfunction()

# Checks the arguments that every kind of test has, as parsed into arg_*.
macro(_perfgate_check_arguments command name usage)
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT arg_SOURCES OR NOT arg_BASELINES)
    message(FATAL_ERROR "usage: ${command}(${name} SOURCES <file>... BASELINES <folder> "
                        "[TIER pre-merge|nightly] ${usage})")
  endif()
  if(NOT arg_TIER)
    set(arg_TIER pre-merge)
  elseif(NOT arg_TIER MATCHES "^(pre-merge|nightly)$")
    message(FATAL_ERROR "${command}(${name}): TIER is \"${arg_TIER}\", "
                        "but must be pre-merge or nightly")
  endif()
  cmake_path(ABSOLUTE_PATH arg_BASELINES NORMALIZE)
endmacro()

# Has ctest list the tests of <binary> when it starts, since the device is known only then. Any
# further arguments are flags for `perfgate`.
function(_perfgate_list_tests name binary tier)
  set(flags "")
  foreach(flag IN LISTS ARGN)
    string(APPEND flags " [==[${flag}]==]")
  endforeach()
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ListTests.cmake.in" list_tests)
  string(CONFIGURE "${list_tests}" list_tests @ONLY)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}_perfgate")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    file(GENERATE OUTPUT "${stem}_$<CONFIG>.cmake" CONTENT "${list_tests}")
    file(WRITE "${stem}.cmake" "include(\"${stem}_\${CTEST_CONFIGURATION_TYPE}.cmake\")\n")
  else()
    file(GENERATE OUTPUT "${stem}.cmake" CONTENT "${list_tests}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${stem}.cmake")
endfunction()

# Makes the executable and its tests, and sets arg_WITHOUT_TORCH for the caller, which links it.
function(_perfgate_add_program command name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "WITHOUT_TORCH" "BASELINES;TIER" "SOURCES")
  _perfgate_check_arguments(${command} ${name} "[WITHOUT_TORCH]")
  set(arg_WITHOUT_TORCH ${arg_WITHOUT_TORCH} PARENT_SCOPE)

  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}_perfgate_$<CONFIG>.cpp")
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/build_info.cpp.in" build_info)
  string(CONFIGURE "${build_info}" build_info @ONLY)
  file(GENERATE OUTPUT "${source}" CONTENT "${build_info}")
  add_executable(${name} ${arg_SOURCES} "${source}")
  add_dependencies(${name} perfgate::cli)
  # Its libraries are known only once the whole project is.
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL perfgate_align_code ${name})")
  _perfgate_list_tests(${name} "$<TARGET_FILE:${name}>" ${arg_TIER})
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/PerfgateAddBenchmarks.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PerfgateAddOps.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PerfgateAddPythonTests.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PerfgateAlignCode.cmake")
