# What `cmake --install` and `cpack` give. The build folder is a package too. The layout is the same
# on every distribution, since an archive is unpacked anywhere.

include(CheckLinkerFlag)
include(CMakePackageConfigHelpers)

# export_library(<target> <export set> <name> [<installed include folder>])
#
# The source tree's folders and the header-only dependencies serve the build alone.
function(export_library target export_set name)
  set_property(TARGET ${target} PROPERTY EXPORT_NAME ${name})

  get_property(folders TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM folders REPLACE "^/.*" "$<BUILD_INTERFACE:\\0>")
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${folders})

  # A consumer of the build folder need not have found them either.
  get_property(links TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  list(JOIN header_only "|" pattern)
  list(TRANSFORM links REPLACE "${pattern}" "$<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:\\0>>")
  set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES ${links})

  install(TARGETS ${target} EXPORT ${export_set}
    ARCHIVE DESTINATION lib OBJECTS DESTINATION lib/perfgate INCLUDES DESTINATION ${ARGN})
endfunction()

set(header_only fmt::fmt-header-only nlohmann_json::nlohmann_json Boost::headers)
get_target_property(cli11_type CLI11::CLI11 TYPE)
if(cli11_type STREQUAL "INTERFACE_LIBRARY")
  list(APPEND header_only CLI11::CLI11)
  set(compiled_cli11 OFF)
else()
  set(compiled_cli11 ON)
endif()

export_library(perfgate perfgateTargets perfgate include)
export_library(perfgate_main perfgateTargets main)
# These serve the others, and are no part of the interface.
export_library(perfgate_without_torch perfgateTargets without_torch include)
export_library(perfgate_adapter perfgateTargets adapter)
export_library(perfgate_gtest_main perfgateTargets gtest_main)
get_property(folders GLOBAL PROPERTY PERFGATE_FOLDERS)
list(REMOVE_ITEM folders commands doctor traces)
foreach(folder IN LISTS folders)
  export_library(perfgate_${folder} perfgateTargets ${folder})
endforeach()

set(programs perfgate_cli)
set(projects perfgate)
set(built perfgate_gtest perfgate_worker)
set_property(TARGET perfgate_cli PROPERTY EXPORT_NAME cli)
install(TARGETS perfgate_cli EXPORT perfgateTargets RUNTIME DESTINATION bin)
if(PERFGATE_WITH_TORCH)
  export_library(perfgate_ops perfgateTargets ops include)
  export_library(perfgate_ops_main perfgateTargets ops_main)
  export_library(perfgate_layer_bench perfgateTargets layer_bench include)
  export_library(dpnn dpnnTargets dpnn include)
  install(TARGETS perfgate_ops_cli perfgate_replay RUNTIME DESTINATION bin)
  install(DIRECTORY src/include/ DESTINATION include)
  get_target_property(dpnn_folders dpnn DPNN_FOLDERS)
  list(APPEND programs perfgate_ops_cli perfgate_replay)
  list(APPEND projects dpnn)
  list(APPEND built ${dpnn_folders}
    perfgate_ops_main perfgate_libtorch perfgate_operators perfgate_traces perfgate_layers)
endif()
if(TARGET layer_bench)
  list(APPEND programs layer_bench)
  install(TARGETS layer_bench RUNTIME DESTINATION bin)
  install(DIRECTORY perf_tests/configs DESTINATION share/perfgate)
endif()
# Installed into LibTorch's own prefix, such as a conda environment, they find its libraries.
set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib")
if(CMAKE_INSTALL_RPATH_USE_LINK_PATH AND PERFGATE_WITH_TORCH)
  # CMake leaves out any folder inside the project, which is where LibTorch is often unpacked.
  get_property(runtime_folder TARGET perfgate_runtime PROPERTY INTERFACE_LINK_DIRECTORIES)
  set_property(TARGET ${programs} APPEND PROPERTY
    INSTALL_RPATH "${TORCH_INSTALL_PREFIX}/lib" ${runtime_folder})
endif()

# ctest runs `perfgate` with no library path, perhaps where libstdc++ is older than the compiler's.
check_linker_flag(CXX -static-libstdc++ PERFGATE_HAS_STATIC_LIBSTDCXX)
if(PERFGATE_HAS_STATIC_LIBSTDCXX)
  target_link_options(perfgate_cli PRIVATE -static-libstdc++)
endif()

# Assertions name their source file.
list(APPEND built ${programs})
if(TARGET layer_bench)
  list(APPEND built layer_config layer_factory)
endif()
set_property(TARGET ${built} APPEND PROPERTY
  COMPILE_OPTIONS "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
# dpnn's headers are read through links in the build folder.
set_property(TARGET ${dpnn_folders} APPEND PROPERTY
  COMPILE_OPTIONS "-fmacro-prefix-map=${PROJECT_BINARY_DIR}/=")

install(DIRECTORY framework/include/ DESTINATION include)
install(DIRECTORY ci/pipeline/ DESTINATION share/perfgate/ci USE_SOURCE_PERMISSIONS)
install(FILES LICENSE DESTINATION share/perfgate)

set(config_folder lib/cmake/perfgate)
foreach(project IN LISTS projects)
  install(EXPORT ${project}Targets NAMESPACE ${project}:: DESTINATION ${config_folder})
  export(EXPORT ${project}Targets NAMESPACE ${project}:: FILE ${project}Targets.cmake)
endforeach()
foreach(module IN ITEMS Libdw.cmake LibTorch.cmake ListTests.cmake.in PerfgateAddBenchmarks.cmake
                        PerfgateAddOps.cmake PerfgateAddPythonTests.cmake PerfgateAddTests.cmake
                        PerfgateAlignCode.cmake build_info.cpp.in gated_ops.cpp.in)
  configure_file(cmake/${module} modules/${module} COPYONLY)
  install(FILES cmake/${module} DESTINATION ${config_folder}/modules)
endforeach()
get_target_property(binding perfgate_gbench PERFGATE_BINDING)
file(CREATE_LINK "${binding}" "${PROJECT_BINARY_DIR}/modules/gbench" SYMBOLIC)
install(DIRECTORY "${binding}/" DESTINATION ${config_folder}/modules/gbench)
configure_file(cmake/perfgateConfig.cmake.in perfgateConfig.cmake @ONLY)
write_basic_package_version_file(perfgateConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/perfgateConfig.cmake"
              "${PROJECT_BINARY_DIR}/perfgateConfigVersion.cmake" DESTINATION ${config_folder})

if(PERFGATE_WITH_CUDA)
  set(kind "torch${Torch_VERSION}-cuda${CUDAToolkit_VERSION_MAJOR}")
elseif(PERFGATE_WITH_TORCH)
  set(kind "torch${Torch_VERSION}-cpu")
else()
  set(kind without-torch)
endif()
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "perfgate-${PROJECT_VERSION}-${kind}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/;/[.]deps/;/build(-[^/]*)?/")
include(CPack)
