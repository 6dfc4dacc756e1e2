option(PERFGATE_ALIGN_CODE
  "Start each function of a perf test, and of the libraries that it links, on a cache line" ON)

# Code that has moved by a few bytes can run 10% slower. This compiles <target>, and every library
# of this build that it links or depends on, so that a function moves only by whole cache lines.
function(perfgate_align_code target)
  if(NOT PERFGATE_ALIGN_CODE OR NOT TARGET "${target}")
    return()
  endif()
  get_property(aliased TARGET ${target} PROPERTY ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  get_property(imported TARGET ${target} PROPERTY IMPORTED)
  get_property(done TARGET ${target} PROPERTY PERFGATE_ALIGNED)
  if(imported OR done)
    return()
  endif()
  set_property(TARGET ${target} PROPERTY PERFGATE_ALIGNED TRUE)
  set_property(TARGET ${target} APPEND PROPERTY COMPILE_OPTIONS
    "$<$<COMPILE_LANGUAGE:C,CXX>:-falign-functions=64>")

  foreach(property IN ITEMS
      LINK_LIBRARIES INTERFACE_LINK_LIBRARIES SOURCES MANUALLY_ADDED_DEPENDENCIES)
    get_property(value TARGET ${target} PROPERTY ${property})
    # A name may be inside a generator expression, as in $<TARGET_OBJECTS:name>.
    string(REGEX MATCHALL "[A-Za-z0-9_.+/-]+(::[A-Za-z0-9_.+-]+)*" names "${value}")
    foreach(name IN LISTS names)
      if(TARGET "${name}")
        get_property(type TARGET ${name} PROPERTY TYPE)
        if(type MATCHES "_LIBRARY$")
          perfgate_align_code(${name})
        endif()
      endif()
    endforeach()
  endforeach()
endfunction()
