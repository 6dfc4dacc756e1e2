# add_stories(<program> <library> <story>...)
#
# The cases are built as a user's are, but run only by the stories.
function(add_stories program library)
  add_executable(${program} cases.cpp)
  perfgate_project_target(${program})
  target_link_libraries(${program} PRIVATE perfgate::gtest_main ${library})
  target_compile_options(${program} PRIVATE -O0)
  add_dependencies(${program} perfgate_cli)
  foreach(story IN LISTS ARGN)
    perfgate_script_test(Pipeline.${story} stories/${story}.sh
      $<TARGET_FILE:perfgate_cli> $<TARGET_FILE:${program}>)
  endforeach()
endfunction()

add_stories(story_cases perfgate::without_torch own-code drift fresh-clone nightly bad-input)
if(PERFGATE_WITH_TORCH)
  add_stories(tensor_story_cases perfgate::perfgate
    stored-times merge-base no-baselines inputs lost-cases nothing-compared one-file bisect
    history)
endif()
