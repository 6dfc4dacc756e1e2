# The compiled parts of the pip package. pyproject.toml has scikit-build-core build and install them.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(framework "${PROJECT_SOURCE_DIR}/framework")
file(GLOB sources CONFIGURE_DEPENDS "${framework}/sources/python/*.cpp")
nanobind_add_module(_perfgate_worker NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
perfgate_project_target(_perfgate_worker)
target_include_directories(_perfgate_worker PRIVATE "${framework}")
# The adapter is compiled later, and may call any function of the lower folders.
foreach(folder IN ITEMS io model measure)
  set_property(TARGET _perfgate_worker APPEND PROPERTY
    LINK_LIBRARY_OVERRIDE_perfgate_${folder} WHOLE_ARCHIVE)
endforeach()
target_link_libraries(_perfgate_worker PRIVATE perfgate_worker)
target_link_options(_perfgate_worker PRIVATE
  "LINKER:--version-script=${framework}/sources/python/exports.map")

if(SKBUILD)
  install(TARGETS _perfgate_worker perfgate_cli
    LIBRARY DESTINATION perfgate RUNTIME DESTINATION perfgate/bin)
  # The adapter must match the user's torch, which an isolated build does not see.
  install(DIRECTORY "${framework}/libtorch" "${framework}/include/" DESTINATION perfgate/sources)
  install(DIRECTORY "${framework}/io" "${framework}/judge" "${framework}/measure" "${framework}/model"
    DESTINATION perfgate/sources FILES_MATCHING PATTERN *.h)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/ci/pipeline/" DESTINATION perfgate/ci USE_SOURCE_PERMISSIONS)
endif()
