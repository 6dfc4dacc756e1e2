# perfgate_add_tests(<name> SOURCES <file>... BASELINES <folder> [TIER pre-merge|nightly])
#
# Builds the executable <name>, and gives ctest one test for each of its GoogleTest tests, labelled
# with the tier and the device. A main() among the sources takes the place of perfgate's.
function(perfgate_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BASELINES;TIER" "SOURCES")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT arg_SOURCES OR NOT arg_BASELINES)
    message(FATAL_ERROR "usage: perfgate_add_tests(${name} SOURCES <file>... BASELINES <folder> "
                        "[TIER pre-merge|nightly])")
  endif()
  if(NOT arg_TIER)
    set(arg_TIER pre-merge)
  elseif(NOT arg_TIER MATCHES "^(pre-merge|nightly)$")
    message(FATAL_ERROR "perfgate_add_tests(${name}): TIER is \"${arg_TIER}\", "
                        "but must be pre-merge or nightly")
  endif()
  cmake_path(ABSOLUTE_PATH arg_BASELINES NORMALIZE)

  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}_perfgate")
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/build_info.cpp.in" build_info)
  string(CONFIGURE "${build_info}" build_info @ONLY)
  file(GENERATE OUTPUT "${stem}_$<CONFIG>.cpp" CONTENT "${build_info}")
  add_executable(${name} ${arg_SOURCES} "${stem}_$<CONFIG>.cpp")
  target_link_libraries(${name} PRIVATE perfgate::main)
  add_dependencies(${name} perfgate::cli)
  # Its libraries are known only once the whole project is.
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL perfgate_align_code ${name})")

  # The tests are listed when ctest starts, since the device is known only then.
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ListTests.cmake.in" list_tests)
  string(CONFIGURE "${list_tests}" list_tests @ONLY)
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    file(GENERATE OUTPUT "${stem}_$<CONFIG>.cmake" CONTENT "${list_tests}")
    file(WRITE "${stem}.cmake" "include(\"${stem}_\${CTEST_CONFIGURATION_TYPE}.cmake\")\n")
  else()
    file(GENERATE OUTPUT "${stem}.cmake" CONTENT "${list_tests}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${stem}.cmake")
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/PerfgateAddOps.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/PerfgateAlignCode.cmake")
