include(GoogleTest)

add_library(dpnn_oracle STATIC on_device.cpp oracle.cpp)
perfgate_project_target(dpnn_oracle)
target_include_directories(dpnn_oracle PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(dpnn_oracle PUBLIC dpnn::dpnn GTest::gtest_main)
# Test code gains nothing from the optimiser, and LibTorch's headers compile faster without it.
target_compile_options(dpnn_oracle PUBLIC -O0)

add_custom_target(dpnn_tests)

# dpnn_add_tests(<folder of src> <source>...): the tests can include what that folder can.
function(dpnn_add_tests folder)
  set(name dpnn_${folder}_test)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE sources)
  add_executable(${name} ${sources})
  add_dependencies(dpnn_tests ${name})
  perfgate_project_target(${name})
  target_link_libraries(${name} PRIVATE dpnn_oracle)
  target_include_directories(${name} PRIVATE
    $<TARGET_PROPERTY:dpnn_${folder},INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_options(${name} PRIVATE -Wno-psabi)
  # Idle threads that spin would starve the tests that run beside these.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS test ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

dpnn_add_tests(kernels apply_test.cpp parallel_test.cpp product_test.cpp)
dpnn_add_tests(gradients store_test.cpp)
dpnn_add_tests(layers
  attention_test.cpp
  conv/conv_test.cpp
  conv/kernels_test.cpp
  custom_layer_test.cpp
  embedding_test.cpp
  linear_test.cpp
  normalization_test.cpp
  recurrent/behaviour_test.cpp
  recurrent/property_test.cpp)
dpnn_add_tests(privacy
  accounting_test.cpp
  any_model_test.cpp
  engine_test.cpp
  influence_test.cpp
  mixing_test.cpp
  property_test.cpp
  randomness_test.cpp
  side_doors_test.cpp)
target_compile_definitions(dpnn_privacy_test PRIVATE
  PEER_EPSILONS="${CMAKE_CURRENT_SOURCE_DIR}/privacy/peer_epsilons.txt")

# Only the first needs no data, and is run.
foreach(example IN ITEMS train fashion_mnist fine_tune)
  add_executable(dpnn_${example} "${PROJECT_SOURCE_DIR}/examples/private_training/${example}.cpp")
  perfgate_project_target(dpnn_${example})
  target_link_libraries(dpnn_${example} PRIVATE dpnn::dpnn)
  target_compile_options(dpnn_${example} PRIVATE -O0)
endforeach()
add_test(NAME DpnnExample.LearnsWithinItsEpsilon COMMAND dpnn_train)
set_tests_properties(DpnnExample.LearnsWithinItsEpsilon PROPERTIES
  LABELS test ENVIRONMENT OMP_WAIT_POLICY=passive
  PASS_REGULAR_EXPRESSION "epsilon (2[.]9.|3[.]00), test accuracy [89][0-9][.].%")
