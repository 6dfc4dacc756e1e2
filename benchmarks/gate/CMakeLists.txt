find_package(benchmark REQUIRED)

add_library(gate_workloads STATIC
  workloads/injection.cpp workloads/kinds_suite.cpp workloads/main_suite.cpp
  workloads/peak_memory.cpp)
perfgate_project_target(gate_workloads)
target_include_directories(gate_workloads PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(gate_workloads PRIVATE perfgate_torch)
set_target_properties(gate_workloads PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_executable(gate_cases gate_cases.cpp)
target_link_libraries(gate_cases PRIVATE perfgate::main)

add_executable(gbench_cases gbench_cases.cpp)
target_link_libraries(gbench_cases PRIVATE benchmark::benchmark)

add_executable(true_sizes true_sizes.cpp)

# pytest_cases.py loads this through ctypes. The driver looks for it beside the programs.
add_library(ctypes_cases MODULE ctypes_cases.cpp)
set_target_properties(ctypes_cases PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

foreach(target gate_cases gbench_cases true_sizes ctypes_cases)
  perfgate_project_target(${target})
  target_link_libraries(${target} PRIVATE gate_workloads)
endforeach()

add_custom_target(gate_benchmark)
add_dependencies(gate_benchmark gate_cases gbench_cases true_sizes ctypes_cases)
