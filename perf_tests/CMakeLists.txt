include(GoogleTest)

# The layer factory: a config becomes a module, its inputs and its steps.
add_library(layer_factory STATIC layers/config.cpp layers/workload.cpp)
perfgate_project_target(layer_factory)
target_include_directories(layer_factory PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(layer_factory PUBLIC perfgate_torch PRIVATE dpnn::dpnn perfgate_core)

set(config_dir "LAYERS_CONFIG_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}/configs\"")

perfgate_add_tests(layers_perf
  SOURCES example_perf.cpp layers_perf.cpp
  BASELINES "${PROJECT_SOURCE_DIR}/baselines")
perfgate_project_target(layers_perf)
target_link_libraries(layers_perf PRIVATE layer_factory)
target_compile_definitions(layers_perf PRIVATE "${config_dir}")

set(PERFGATE_OPACUS_CONFIG "${PROJECT_SOURCE_DIR}/../shared/samples/opacus_config.json"
  CACHE FILEPATH "Opacus's benchmarks/config.json; the test that reads it skips if it is absent")

add_executable(layers_test layers/layers_test.cpp)
perfgate_project_target(layers_test)
target_link_libraries(layers_test PRIVATE layer_factory GTest::gtest_main)
target_compile_options(layers_test PRIVATE -O0)
target_compile_definitions(layers_test PRIVATE
  "${config_dir}" "OPACUS_CONFIG=\"${PERFGATE_OPACUS_CONFIG}\"")
gtest_discover_tests(layers_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS test)
