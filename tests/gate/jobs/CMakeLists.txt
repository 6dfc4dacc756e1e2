# Built as a user's cases are, but run only by the stories.
add_executable(story_cases cases.cpp)
perfgate_project_target(story_cases)
target_link_libraries(story_cases PRIVATE perfgate::main)
target_compile_options(story_cases PRIVATE -O0)
add_dependencies(story_cases perfgate_cli)

foreach(story IN ITEMS
    stored-times merge-base no-baselines nightly lost-cases nothing-compared bad-input one-file
    own-code bisect history inputs drift)
  perfgate_script_test(Pipeline.${story} stories/${story}.sh
    $<TARGET_FILE:perfgate_cli> $<TARGET_FILE:story_cases>)
endforeach()
