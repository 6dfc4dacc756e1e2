# The folders, lowest first. docs/architecture.md gives the job of each.

add_compile_definitions(PERFGATE_VERSION="${PROJECT_VERSION}")

perfgate_folder(io)
target_link_libraries(perfgate_io
  PUBLIC fmt::fmt-header-only nlohmann_json::nlohmann_json PRIVATE Boost::headers)
perfgate_folder(model BELOW io)
perfgate_folder(process BELOW io)
perfgate_folder(judge BELOW model)
target_link_libraries(perfgate_judge PRIVATE Boost::headers)
# Boost's distributions are slow to compile, and a changed rule should not wait for them.
set_source_files_properties(judge/distributions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
perfgate_folder(store BELOW judge)

perfgate_folder(report BELOW store)
# A page's styles and scripts go inside its HTML, and that inside the program.
function(perfgate_page name)
  list(TRANSFORM ARGN REPLACE ".+" "report/page/\\0.js" OUTPUT_VARIABLE scripts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
    report/page/${name}.html report/page/page.html report/page/page.css ${scripts})
  file(READ report/page/page.css style)
  set(script "")
  foreach(file IN LISTS scripts)
    file(READ ${file} text)
    string(APPEND script "${text}")
  endforeach()
  file(READ report/page/${name}.html body)
  file(READ report/page/page.html page)
  string(CONFIGURE "${page}" page @ONLY)
  configure_file(report/page/page_text.cpp.in ${name}_page_text.cpp @ONLY)
  target_sources(perfgate_report PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}_page_text.cpp")
endfunction()
perfgate_page(report elements marks chart flame detail overhead scaling report)
perfgate_page(history elements marks chart history)

perfgate_folder(measure BELOW judge)
target_link_libraries(perfgate_measure PRIVATE Boost::headers ${CMAKE_DL_LIBS})
# Stored times are ratios to the probes, so their code must not follow the build type.
set_source_files_properties(measure/probes.cpp PROPERTIES COMPILE_OPTIONS -O2)
perfgate_folder(stacks BELOW model)
target_link_libraries(perfgate_stacks PRIVATE Boost::headers perfgate_libdw rt ${CMAKE_DL_LIBS})
target_include_directories(perfgate_stacks SYSTEM PRIVATE "${PERFGATE_LIBDW_INCLUDE_DIR}")
perfgate_folder(gate BELOW measure process report)
perfgate_folder(doctor BELOW gate)

perfgate_folder(cli NAME commands BELOW doctor SKIP /main.cpp)
target_link_libraries(perfgate_commands PUBLIC CLI11::CLI11)

# Nothing in these is timed, and they compile faster this way. CLI11 is slow to optimise.
foreach(folder IN ITEMS judge store report gate doctor)
  target_compile_options(perfgate_${folder} PRIVATE -O1)
endforeach()
target_compile_options(perfgate_commands PUBLIC -O0)

function(perfgate_program target name main)
  add_executable(${target} ${main})
  perfgate_project_target(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()
perfgate_program(perfgate_cli perfgate cli/main.cpp perfgate_commands)

perfgate_folder(worker BELOW gate stacks)
target_include_directories(perfgate_worker PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/include")
# These stand in for the C library's functions, even before a sanitizer is ready. Some must pass a
# call on by a jump, so nothing may be counted after it.
set_source_files_properties(stacks/wait_hooks.cpp worker/heap_hooks.cpp worker/file_hooks.cpp
  worker/file_log.cpp worker/load_hook.cpp PROPERTIES COMPILE_OPTIONS
  "-O2;-fno-builtin;-fno-sanitize=all;-fno-lto;-fno-profile-arcs;-foptimize-sibling-calls")
target_compile_definitions(perfgate_worker PRIVATE PERFGATE_BUILD_TYPE="$<CONFIG>")
if(SKBUILD)
  return()  # A wheel's only source is Python.
endif()

perfgate_folder(sources/gtest BELOW worker SKIP /main.cpp)
target_link_libraries(perfgate_gtest PUBLIC GTest::gtest)
target_compile_definitions(perfgate_gtest PRIVATE PERFGATE_WITHOUT_TORCH)
add_library(perfgate_gtest_main STATIC sources/gtest/main.cpp)
add_library(perfgate::gtest_main ALIAS perfgate_gtest_main)
perfgate_project_target(perfgate_gtest_main)
target_link_libraries(perfgate_gtest_main INTERFACE $<LINK_ONLY:perfgate_gtest>)

perfgate_folder(sources/gbench BELOW worker SKIP /binding/)
add_library(perfgate::gbench ALIAS perfgate_gbench)
set_property(TARGET perfgate_gbench PROPERTY
  PERFGATE_BINDING "${CMAKE_CURRENT_SOURCE_DIR}/sources/gbench/binding")

# What users link. Through these they see the public headers, and no folder's own.
function(perfgate_interface name)
  string(REGEX REPLACE "^perfgate_perfgate$" perfgate target perfgate_${name})
  add_library(${target} INTERFACE)
  add_library(perfgate::${name} ALIAS ${target})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
  target_link_libraries(${target} INTERFACE ${ARGN})
endfunction()
add_library(perfgate_adapter INTERFACE)
add_library(perfgate::adapter ALIAS perfgate_adapter)
perfgate_interface(without_torch $<LINK_ONLY:perfgate_gtest> GTest::gtest)
target_compile_definitions(perfgate_without_torch INTERFACE PERFGATE_WITHOUT_TORCH)
perfgate_interface(main perfgate_gtest_main perfgate)
if(PERFGATE_WITH_TORCH)
  perfgate_interface(perfgate $<LINK_ONLY:perfgate_gtest> GTest::gtest perfgate_adapter)
  include(WithTorch.cmake)
else()
  perfgate_interface(perfgate perfgate_without_torch)
endif()
