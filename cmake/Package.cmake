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
export_library(perfgate_ops perfgateTargets ops include)
export_library(perfgate_layer_bench perfgateTargets layer_bench include)
export_library(dpnn dpnnTargets dpnn include)
# These serve the others, and are no part of the interface.
get_property(folders GLOBAL PROPERTY PERFGATE_FOLDERS)
list(REMOVE_ITEM folders commands doctor traces)
foreach(folder IN LISTS folders)
  export_library(perfgate_${folder} perfgateTargets ${folder})
endforeach()
export_library(perfgate_ops_main perfgateTargets ops_main)

set(programs perfgate_cli perfgate_ops_cli perfgate_replay)
set_property(TARGET perfgate_cli PROPERTY EXPORT_NAME cli)
install(TARGETS perfgate_cli EXPORT perfgateTargets RUNTIME DESTINATION bin)
install(TARGETS perfgate_ops_cli perfgate_replay RUNTIME DESTINATION bin)
if(TARGET layer_bench)
  list(APPEND programs layer_bench)
  install(TARGETS layer_bench RUNTIME DESTINATION bin)
  install(DIRECTORY perf_tests/configs DESTINATION share/perfgate)
endif()
# Installed into LibTorch's own prefix, such as a conda environment, they find its libraries.
set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib")
if(CMAKE_INSTALL_RPATH_USE_LINK_PATH)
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
get_target_property(dpnn_folders dpnn DPNN_FOLDERS)
set(built ${programs} ${dpnn_folders} perfgate_ops_main
  perfgate_libtorch perfgate_gtest perfgate_operators perfgate_traces perfgate_layers)
if(TARGET layer_bench)
  list(APPEND built layer_config layer_factory)
endif()
set_property(TARGET ${built} APPEND PROPERTY
  COMPILE_OPTIONS "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
# dpnn's headers are read through links in the build folder.
set_property(TARGET ${dpnn_folders} APPEND PROPERTY
  COMPILE_OPTIONS "-fmacro-prefix-map=${PROJECT_BINARY_DIR}/=")

install(DIRECTORY framework/include/ src/include/ DESTINATION include)
install(DIRECTORY ci/pipeline/ DESTINATION share/perfgate/ci USE_SOURCE_PERMISSIONS)
install(FILES LICENSE DESTINATION share/perfgate)

set(config_folder lib/cmake/perfgate)
foreach(project IN ITEMS perfgate dpnn)
  install(EXPORT ${project}Targets NAMESPACE ${project}:: DESTINATION ${config_folder})
  export(EXPORT ${project}Targets NAMESPACE ${project}:: FILE ${project}Targets.cmake)
endforeach()
foreach(module IN ITEMS Libdw.cmake LibTorch.cmake ListTests.cmake.in PerfgateAddOps.cmake
                        PerfgateAddTests.cmake PerfgateAlignCode.cmake build_info.cpp.in gated_ops.cpp.in)
  configure_file(cmake/${module} modules/${module} COPYONLY)
  install(FILES cmake/${module} DESTINATION ${config_folder}/modules)
endforeach()
configure_file(cmake/perfgateConfig.cmake.in perfgateConfig.cmake @ONLY)
write_basic_package_version_file(perfgateConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/perfgateConfig.cmake"
              "${PROJECT_BINARY_DIR}/perfgateConfigVersion.cmake" DESTINATION ${config_folder})

if(PERFGATE_WITH_CUDA)
  set(device "cuda${CUDAToolkit_VERSION_MAJOR}")
else()
  set(device cpu)
endif()
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME
  "perfgate-${PROJECT_VERSION}-torch${Torch_VERSION}-${device}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/;/[.]deps/;/build(-[^/]*)?/")
include(CPack)
