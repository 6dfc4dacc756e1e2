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

perfgate_folder(libtorch BELOW measure SKIP /cuda/)
target_link_libraries(perfgate_libtorch PUBLIC perfgate_torch)
if(PERFGATE_WITH_CUDA)
  # As a CUDA source, it would have every project that links perfgate enable that language. It has
  # machine code for every GPU, since a driver refuses the PTX of a toolkit newer than itself.
  add_custom_command(OUTPUT cuda_kernels.o
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" --compile --std=c++17 -O2 --gpu-architecture=all-major
            --Wno-deprecated-gpu-targets --compiler-options=-fPIC
            "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:--compiler-bindir=${CMAKE_CUDA_HOST_COMPILER}>"
            "${CMAKE_CURRENT_SOURCE_DIR}/libtorch/cuda/kernels.cu" --output-file cuda_kernels.o
    DEPENDS libtorch/cuda/kernels.cu libtorch/cuda/kernels.h COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(perfgate_libtorch PRIVATE
    libtorch/cuda/card.cpp libtorch/cuda/cuda_device.cpp libtorch/cuda/nvrtc.cpp cuda_kernels.o)
  target_compile_definitions(perfgate_libtorch PRIVATE
    PERFGATE_CUDA_VERSION="${CUDAToolkit_VERSION_MAJOR}")
  target_link_libraries(perfgate_libtorch PRIVATE CUDA::cudart CUDA::nvtx3 ${CMAKE_DL_LIBS})
endif()

perfgate_folder(sources/gtest BELOW gate libtorch stacks SKIP /main.cpp)
target_link_libraries(perfgate_gtest PUBLIC GTest::gtest)
# These stand in for the C library's functions, even before a sanitizer is ready. Some must pass a
# call on by a jump, so nothing may be counted after it.
set_source_files_properties(stacks/wait_hooks.cpp sources/gtest/heap_hooks.cpp
  sources/gtest/file_hooks.cpp sources/gtest/file_log.cpp sources/gtest/load_hook.cpp
  PROPERTIES COMPILE_OPTIONS
  "-O2;-fno-builtin;-fno-sanitize=all;-fno-lto;-fno-profile-arcs;-foptimize-sibling-calls")
target_compile_definitions(perfgate_gtest PRIVATE PERFGATE_BUILD_TYPE="$<CONFIG>")

perfgate_folder(sources/ops NAME operators BELOW gate libtorch SKIP /main.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sources/ops/config/catalogue.json)
file(READ sources/ops/config/catalogue.json catalogue)
configure_file(sources/ops/config/catalogue_text.cpp.in catalogue_text.cpp @ONLY)
target_sources(perfgate_operators PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/catalogue_text.cpp")
target_link_libraries(perfgate_operators PRIVATE CLI11::CLI11)
# Nothing in these is timed but calls into LibTorch, and they compile faster this way.
set_source_files_properties(sources/ops/config/catalogue.cpp sources/ops/engine/models.cpp
  sources/ops/engine/modules.cpp sources/ops/program/flags.cpp PROPERTIES COMPILE_OPTIONS -O1)

perfgate_folder(sources/traces BELOW operators SKIP /main.cpp)
target_link_libraries(perfgate_traces PRIVATE ZLIB::ZLIB)

perfgate_folder(sources/layers BELOW gate libtorch)
target_link_libraries(perfgate_layers PRIVATE CLI11::CLI11)
target_compile_definitions(perfgate_layers PRIVATE PERFGATE_BUILD_TYPE="$<CONFIG>")
set_source_files_properties(sources/layers/options.cpp PROPERTIES COMPILE_OPTIONS -O0)

perfgate_folder(cli NAME commands BELOW doctor SKIP /main.cpp)
target_link_libraries(perfgate_commands PUBLIC CLI11::CLI11)

# Nothing in these is timed, and they compile faster this way. CLI11 is slow to optimise.
foreach(folder IN ITEMS judge store report gate doctor)
  target_compile_options(perfgate_${folder} PRIVATE -O1)
endforeach()
target_compile_options(perfgate_commands PUBLIC -O0)
foreach(folder IN ITEMS libtorch gtest operators layers)
  # at::RecordFunction is laid out differently without NDEBUG, and LibTorch was built with it.
  target_compile_definitions(perfgate_${folder} PRIVATE NDEBUG)
  target_include_directories(perfgate_${folder} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/include")
endforeach()

# What users link. Through these they see the public headers, and no folder's own.
add_library(perfgate INTERFACE)
target_link_libraries(perfgate INTERFACE $<LINK_ONLY:perfgate_gtest> GTest::gtest)
add_library(perfgate_ops INTERFACE)
target_link_libraries(perfgate_ops INTERFACE $<LINK_ONLY:perfgate_operators>)
add_library(perfgate_layer_bench INTERFACE)
target_link_libraries(perfgate_layer_bench INTERFACE $<LINK_ONLY:perfgate_layers>)
foreach(target IN ITEMS perfgate perfgate_ops perfgate_layer_bench)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
  target_link_libraries(${target} INTERFACE perfgate_torch)
endforeach()
add_library(perfgate_main STATIC sources/gtest/main.cpp)
target_link_libraries(perfgate_main PUBLIC perfgate)
# The main() of the binaries that perfgate_add_ops makes.
add_library(perfgate_ops_main OBJECT sources/ops/gate/main.cpp)
target_link_libraries(perfgate_ops_main
  PUBLIC perfgate_ops perfgate PRIVATE perfgate_operators perfgate_gtest)
add_library(perfgate::perfgate ALIAS perfgate)
foreach(name IN ITEMS main ops ops_main layer_bench)
  add_library(perfgate::${name} ALIAS perfgate_${name})
endforeach()
perfgate_project_target(perfgate_main)
perfgate_project_target(perfgate_ops_main)

function(perfgate_program target name main)
  add_executable(${target} ${main})
  perfgate_project_target(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()
perfgate_program(perfgate_cli perfgate cli/main.cpp perfgate_commands)
perfgate_program(perfgate_ops_cli perfgate-ops sources/ops/program/main.cpp perfgate_ops)
perfgate_program(perfgate_replay perfgate-replay sources/traces/main.cpp
  perfgate_traces CLI11::CLI11)
