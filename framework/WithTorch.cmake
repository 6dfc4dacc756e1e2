# The folders, targets and programs that need LibTorch.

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
    PERFGATE_CUDA_DEVICE PERFGATE_CUDA_VERSION="${CUDAToolkit_VERSION_MAJOR}")
  target_link_libraries(perfgate_libtorch PRIVATE CUDA::cudart CUDA::nvtx3 ${CMAKE_DL_LIBS})
endif()

# Nothing else refers to the adapter, which a worker uses if it is there.
target_link_libraries(perfgate_adapter INTERFACE $<LINK_ONLY:perfgate_libtorch> perfgate_torch)
target_link_options(perfgate_adapter INTERFACE LINKER:--undefined=perfgate_libtorch_adapter)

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

foreach(folder IN ITEMS libtorch operators layers)
  # at::RecordFunction is laid out differently without NDEBUG, and LibTorch was built with it.
  target_compile_definitions(perfgate_${folder} PRIVATE NDEBUG)
  target_include_directories(perfgate_${folder} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/include")
endforeach()

perfgate_interface(ops $<LINK_ONLY:perfgate_operators> perfgate_torch)
perfgate_interface(layer_bench $<LINK_ONLY:perfgate_layers> perfgate_torch)
# The main() of the binaries that perfgate_add_ops makes.
add_library(perfgate_ops_main OBJECT sources/ops/gate/main.cpp)
add_library(perfgate::ops_main ALIAS perfgate_ops_main)
perfgate_project_target(perfgate_ops_main)
target_link_libraries(perfgate_ops_main
  PUBLIC perfgate_ops perfgate PRIVATE perfgate_operators perfgate_gtest)

perfgate_program(perfgate_ops_cli perfgate-ops sources/ops/program/main.cpp perfgate_ops)
perfgate_program(perfgate_replay perfgate-replay sources/traces/main.cpp
  perfgate_traces CLI11::CLI11)
