# perfgate_add_ops(<name> CONFIG <file> | CATALOGUE <all|category|operator>... [SIZES <size>...]
#                  BASELINES <folder> [TIER pre-merge|nightly] [BACKWARD] [SOURCES <file>...])
#
# Builds the executable <name>, and gives ctest one perf case for each distinct case of the config,
# which is read whenever the executable starts. SOURCES may register operators, iterators and data
# generators from static initialisers.
function(perfgate_add_ops name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BACKWARD" "CONFIG;BASELINES;TIER"
                        "CATALOGUE;SIZES;SOURCES")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT arg_BASELINES
     OR (arg_CONFIG AND (arg_CATALOGUE OR arg_SIZES)) OR NOT (arg_CONFIG OR arg_CATALOGUE))
    message(FATAL_ERROR
      "usage: perfgate_add_ops(${name} CONFIG <file> | CATALOGUE <all|category|operator>... "
      "[SIZES <size>...] BASELINES <folder> [TIER pre-merge|nightly] [BACKWARD] "
      "[SOURCES <file>...])")
  endif()
  if(NOT TARGET perfgate::ops_main)
    message(FATAL_ERROR "perfgate_add_ops(${name}) needs a perfgate with PERFGATE_WITH_TORCH=ON")
  endif()
  set(config "")
  if(arg_CONFIG)
    cmake_path(ABSOLUTE_PATH arg_CONFIG NORMALIZE)
    string(REGEX REPLACE "([\"\\])" "\\\\\\1" config "${arg_CONFIG}")
  endif()
  string(MAKE_C_IDENTIFIER "${name}" suite)
  string(TOLOWER "${arg_BACKWARD}" backward)
  if(NOT arg_TIER)
    set(arg_TIER pre-merge)
  endif()

  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}_perfgate_ops.cpp")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gated_ops.cpp.in" "${source}" @ONLY)
  perfgate_add_tests(${name}
    SOURCES "${source}" ${arg_SOURCES} BASELINES "${arg_BASELINES}" TIER "${arg_TIER}")
  target_link_libraries(${name} PRIVATE perfgate::ops_main)
endfunction()
