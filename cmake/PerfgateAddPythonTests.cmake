# perfgate_add_python_tests(<name> SOURCES <file.py>... BASELINES <folder> [TIER pre-merge|nightly]
#                           [PYTHON <interpreter>])
#
# Gives ctest one test for each test in the files that has a perf case. The interpreter must have
# the pip package perfgate, and by default is the one that find_package(Python) finds. The target
# <name> builds the adapter for its torch, and can depend on the project's extensions.
function(perfgate_add_python_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BASELINES;TIER;PYTHON" "SOURCES")
  _perfgate_check_arguments(perfgate_add_python_tests ${name} "[PYTHON <interpreter>]")
  if(NOT arg_PYTHON)
    if(NOT Python_EXECUTABLE)
      find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
    endif()
    set(arg_PYTHON "${Python_EXECUTABLE}")
  endif()
  add_custom_target(${name} ALL COMMAND "${arg_PYTHON}" -P -m perfgate.adapter VERBATIM)
  add_dependencies(${name} perfgate::cli)
  foreach(file IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    if(NOT file MATCHES "\\.py$")
      message(FATAL_ERROR "perfgate_add_python_tests(${name}): ${file} is no .py file")
    endif()
    cmake_path(GET file STEM stem)
    string(MAKE_C_IDENTIFIER "${stem}" stem)
    _perfgate_list_tests(${name}_${stem} "${file}" ${arg_TIER}
      "--python=${arg_PYTHON}" "--baselines=${arg_BASELINES}")
  endforeach()
endfunction()
