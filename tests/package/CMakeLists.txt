# Never built: the tests below compile these in projects of their own. This tells clang-tidy how.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL
  ../../examples/attention/attention.cpp ../../examples/attention/attention_perf.cpp
  ../../examples/words/words.cpp ../../examples/words/words_bench.cpp
  ../../examples/words/words_perf.cpp extras/mixed.cpp)
perfgate_project_target(consumer_sources)
target_link_libraries(consumer_sources PRIVATE perfgate::perfgate dpnn::dpnn)

add_library(public_headers OBJECT EXCLUDE_FROM_ALL)
perfgate_project_target(public_headers)
target_link_libraries(public_headers PRIVATE perfgate::perfgate dpnn::dpnn)
target_compile_options(public_headers PRIVATE -O0)
foreach(folder IN ITEMS "${PROJECT_SOURCE_DIR}/framework/include" "${PROJECT_SOURCE_DIR}/src/include")
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*.h")
  foreach(header IN LISTS headers)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include <${header}>\n")
    target_sources(public_headers PRIVATE "${source}")
    set_property(SOURCE "${source}" PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
endforeach()
add_test(NAME Package.EveryPublicHeaderCompilesAlone COMMAND "${CMAKE_COMMAND}"
  --build "${PROJECT_BINARY_DIR}" --config "$<CONFIG>" --target public_headers --parallel 2)
set_tests_properties(Package.EveryPublicHeaderCompilesAlone PROPERTIES LABELS test RUN_SERIAL TRUE)

# The scratch projects start from this build's toolchain and dependencies.
set(initial_cache "")
foreach(name IN ITEMS CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_MAKE_PROGRAM
                      CMAKE_CUDA_COMPILER CMAKE_PREFIX_PATH CUDAToolkit_ROOT Torch_DIR GTest_DIR)
  if(${name})
    string(APPEND initial_cache "set(${name} [==[${${name}}]==] CACHE STRING \"\")\n")
  endif()
endforeach()
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/initial_cache.cmake" "${initial_cache}")

cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
function(add_package_test name script)
  add_test(NAME Package.${name} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/${script}"
    "${PROJECT_BINARY_DIR}" "$<CONFIG>" "${CMAKE_GENERATOR}" "${TORCH_INSTALL_PREFIX}/lib")
  set_tests_properties(Package.${name} PROPERTIES LABELS test SKIP_RETURN_CODE 77
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${cmake_folder}" ${ARGN})
endfunction()

add_test(NAME Package.AFolderCannotIncludeOneAboveIt
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/wrong_include.sh" "${CMAKE_CXX_COMPILER}"
          "$<TARGET_PROPERTY:perfgate_judge,INCLUDE_DIRECTORIES>")
set_tests_properties(Package.AFolderCannotIncludeOneAboveIt PROPERTIES LABELS test)
add_package_test(GettingStartedQuotesTheExample quotes.sh)
if(PROJECT_IS_TOP_LEVEL)
  add_package_test(RefusesOtherVersionsOfItsDependencies versions.sh TIMEOUT 600)
  add_package_test(AnInstallCanRememberWhereLibTorchIs rpath.sh TIMEOUT 600)
  add_package_test(ANewProjectGatesItsCaseFromTheArchive archive.sh TIMEOUT 1200)
  add_package_test(PlainCppAndGoogleBenchmarkAreGatedWithNoLibTorch without_torch.sh
    TIMEOUT 2400 PROCESSORS 2)
  add_package_test(ANewProjectGatesItsCaseFromAGitUrl git_url.sh TIMEOUT 2400 PROCESSORS 2)
endif()
