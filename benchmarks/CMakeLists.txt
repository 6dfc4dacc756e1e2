add_subdirectory(gate)
add_subdirectory(ops)
add_subdirectory(scale)
# It times the layers of perf_tests/.
if(PERFGATE_BUILD_TESTS)
  add_subdirectory(opacus)
endif()

# Never built: own_code/, causes/, deployed/ and sources/ are projects of their own. This tells clang-tidy how.
file(GLOB own_code CONFIGURE_DEPENDS own_code/*.cpp causes/*.cpp deployed/*.cpp sources/*.cpp)
add_library(own_code_sources OBJECT EXCLUDE_FROM_ALL ${own_code})
perfgate_project_target(own_code_sources)
target_compile_definitions(own_code_sources PRIVATE SOURCE_FOLDER="")
find_package(benchmark REQUIRED)
target_link_libraries(own_code_sources PRIVATE perfgate::perfgate dpnn::dpnn benchmark::benchmark)
