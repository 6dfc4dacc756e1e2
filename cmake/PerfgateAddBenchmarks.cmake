# perfgate_add_benchmarks(<name> SOURCES <file>... BASELINES <folder> [TIER pre-merge|nightly]
#                         [WITHOUT_TORCH])
#
# perfgate_add_tests for unchanged Google Benchmark sources, which need no main(). It uses the
# project's own benchmark::benchmark, or finds one.
function(perfgate_add_benchmarks name)
  if(NOT TARGET benchmark::benchmark)
    find_package(benchmark 1.7 REQUIRED)
  endif()
  _perfgate_add_program(perfgate_add_benchmarks ${ARGV})
  perfgate_gate_benchmarks_in(${name})

  # The layout of the library's classes differs between its versions, so this is compiled here.
  get_target_property(folder perfgate::gbench PERFGATE_BINDING)
  add_library(${name}_binding OBJECT "${folder}/binding.cpp")
  add_library(${name}_default_main STATIC "${folder}/main.cpp")
  foreach(part IN ITEMS ${name}_binding ${name}_default_main)
    target_compile_features(${part} PRIVATE cxx_std_17)
    target_link_libraries(${part} PRIVATE benchmark::benchmark)
    perfgate_gate_benchmarks_in(${part})
  endforeach()

  # It names each function that it stands in for.
  file(STRINGS "${folder}/binding.cpp" lines REGEX _ZN9benchmark)
  string(REGEX MATCHALL "_ZN9benchmark[A-Za-z0-9_]+" symbols "${lines}")
  list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
  target_link_options(${name} PRIVATE LINKER:--wrap=main ${symbols})
  target_link_libraries(${name} PRIVATE
    ${name}_binding ${name}_default_main $<LINK_ONLY:perfgate::gbench> benchmark::benchmark)
  if(NOT arg_WITHOUT_TORCH)
    target_link_libraries(${name} PRIVATE perfgate::adapter)
  endif()
endfunction()

# perfgate_gate_benchmarks_in(<target>)
#
# For an object or static library of benchmarks that such an executable links. Only those can link
# it afterwards.
function(perfgate_gate_benchmarks_in target)
  get_target_property(folder perfgate::gbench PERFGATE_BINDING)
  target_include_directories(${target} BEFORE PRIVATE "${folder}")
endfunction()
