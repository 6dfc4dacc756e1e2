set(PERFGATE_OPACUS_CONFIG "${PROJECT_SOURCE_DIR}/../shared/samples/opacus_config.json"
  CACHE FILEPATH "Opacus's benchmarks/config.json; the test that reads it skips if it is absent")

perfgate_unit_test(layers_test config_test.cpp workload_test.cpp LINK layer_factory perfgate_libtorch)
target_compile_definitions(layers_test PRIVATE "OPACUS_CONFIG=\"${PERFGATE_OPACUS_CONFIG}\"")

perfgate_unit_test(layer_bench_test layer_bench_test.cpp)
target_compile_definitions(layer_bench_test PRIVATE LAYER_BENCH="$<TARGET_FILE:layer_bench>")
add_dependencies(layer_bench_test layer_bench)
