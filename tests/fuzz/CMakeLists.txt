add_library(fuzz_targets STATIC
  baseline_target.cpp config_target.cpp evidence_target.cpp mutator.cpp trace_target.cpp)
perfgate_project_target(fuzz_targets)
target_include_directories(fuzz_targets PUBLIC ..)
target_link_libraries(fuzz_targets
  PUBLIC perfgate_gate PRIVATE perfgate_operators perfgate_traces replay_traces test_support)

perfgate_unit_test(mutation_test mutation_test.cpp)
target_link_libraries(mutation_test PRIVATE fuzz_targets)

# Any compiler builds and lints this. ci/fuzz has clang link it with libFuzzer's main().
add_library(fuzz_entry OBJECT libfuzzer_entry.cpp)
perfgate_project_target(fuzz_entry)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_entry)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()
