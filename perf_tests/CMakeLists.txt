add_subdirectory(operators)

# Layer names, config files and memory budgets: all that needs no tensor.
add_library(layer_config STATIC
  layers/config.cpp layers/config_files.cpp layers/memory_need.cpp
  layers/names.cpp)
perfgate_project_target(layer_config)
target_include_directories(layer_config PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(layer_config
  PUBLIC perfgate::layer_bench PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)
target_compile_definitions(layer_config
  PRIVATE "LAYERS_CONFIG_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}/configs\"")
# It holds this folder's path, and must not be linked into the installed layer_bench.
set_source_files_properties(layers/config_files.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A config becomes a module, its inputs and its steps.
add_library(layer_factory STATIC
  layers/model.cpp layers/per_sample.cpp layers/steps.cpp layers/vmap.cpp layers/whole_steps.cpp
  layers/workload.cpp)
perfgate_project_target(layer_factory)
target_link_libraries(layer_factory PUBLIC layer_config PRIVATE dpnn::dpnn)
set_target_properties(layer_config layer_factory PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(layer_gate STATIC gate_step.cpp)
perfgate_project_target(layer_gate)
target_link_libraries(layer_gate PUBLIC layer_factory perfgate perfgate_libtorch)

perfgate_add_tests(layers_perf
  SOURCES example_perf.cpp large_perf.cpp layers_perf.cpp
  BASELINES "${PROJECT_SOURCE_DIR}/baselines")
perfgate_add_tests(layers_nightly_perf
  SOURCES layers_nightly_perf.cpp
  BASELINES "${PROJECT_SOURCE_DIR}/baselines"
  TIER nightly)
foreach(target IN ITEMS layers_perf layers_nightly_perf)
  perfgate_project_target(${target})
  target_link_libraries(${target} PRIVATE layer_gate)
endforeach()

add_executable(layer_bench layer_bench/main.cpp)
perfgate_project_target(layer_bench)
target_link_libraries(layer_bench PRIVATE layer_factory)
file(GENERATE OUTPUT "$<TARGET_FILE_DIR:layer_bench>/../share/perfgate/configs/opacus.json"
  INPUT "${CMAKE_CURRENT_SOURCE_DIR}/configs/opacus.json")
