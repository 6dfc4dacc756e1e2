add_library(dpnn STATIC)
add_library(dpnn::dpnn ALIAS dpnn)
perfgate_project_target(dpnn)
set_target_properties(dpnn PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(dpnn PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(dpnn PUBLIC perfgate_torch)

# dpnn_add_folder(<name> [USES <earlier folder>...] [HEADERS <public header>...])
#
# Makes the folder the target dpnn_<name>, whose objects go into dpnn. It can include its own
# headers, the public HEADERS that it implements, and those of the folders that it USES, directly
# or not. No others are on its include path.
function(dpnn_add_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;HEADERS")
  set(target dpnn_${name})
  add_library(${target} OBJECT)
  perfgate_project_target(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${target} PUBLIC perfgate_torch)
  foreach(used IN LISTS folder_USES)
    if(NOT TARGET dpnn_${used})
      message(FATAL_ERROR "src/${name} uses '${used}', which is not a folder listed before it")
    endif()
    target_link_libraries(${target} PUBLIC dpnn_${used})
  endforeach()

  set(visible "${CMAKE_CURRENT_BINARY_DIR}/folders/${name}")
  file(MAKE_DIRECTORY "${visible}/dpnn")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${name}" "${visible}/${name}" SYMBOLIC)
  foreach(header IN LISTS folder_HEADERS)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/include/dpnn/${header}"
                     "${visible}/dpnn/${header}" SYMBOLIC)
  endforeach()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${visible}>")

  target_sources(dpnn PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(TARGET dpnn APPEND PROPERTY DPNN_FOLDERS ${target})
endfunction()

dpnn_add_folder(kernels)
# The kernels inline all that they can see, so each is compiled alone. They need no LibTorch.
set(compiled_alone
  kernels/attention/attend.cpp
  kernels/bulk_write.cpp
  kernels/conv/tile_plan.cpp
  kernels/conv/tiles.cpp
  kernels/gaussian.cpp
  kernels/matrix.cpp
  kernels/norm/channels_first.cpp
  kernels/norm/channels_last.cpp
  kernels/norms.cpp
  kernels/packed_matrix.cpp
  kernels/product.cpp
  kernels/recurrent/steps.cpp)
set_source_files_properties(${compiled_alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(dpnn_kernels PRIVATE
  ${compiled_alone}
  kernels/apply.cpp
  kernels/parallel.cpp
  kernels/table_rows.cpp
  kernels/vectorize.cpp)
# The kernels are plain loops, some of them in headers. These let the compiler vectorise them, and
# keep NaN and infinity.
target_compile_options(dpnn_kernels PUBLIC
  -fopenmp-simd -ffp-contract=fast -fno-math-errno -fno-trapping-math -Wno-psabi)

dpnn_add_folder(gradients USES kernels HEADERS grad_sample.h)
target_sources(dpnn_gradients PRIVATE
  gradients/backward_pass.cpp
  gradients/factors.cpp
  gradients/lookups.cpp
  gradients/outer.cpp
  gradients/private_call.cpp
  gradients/store.cpp)

# Each subfolder is one more unit that reads LibTorch's headers, so only a large family has one.
dpnn_add_folder(layers USES gradients kernels
  HEADERS attention.h conv.h custom_layer.h embedding.h layer.h linear.h normalization.h
          position_embedding.h rms_norm.h rnn.h)
target_sources(dpnn_layers PRIVATE
  layers/attention/attend.cpp
  layers/attention/multihead.cpp
  layers/attention/project.cpp
  layers/conv/conv.cpp
  layers/conv/direct.cpp
  layers/conv/eligible.cpp
  layers/conv/general.cpp
  layers/conv/transform.cpp
  layers/custom_layer.cpp
  layers/embedding.cpp
  layers/embedding_bag.cpp
  layers/layer.cpp
  layers/linear.cpp
  layers/normalization.cpp
  layers/normalize.cpp
  layers/position_embedding.cpp
  layers/recurrent/fused_sweep.cpp
  layers/recurrent/general_sweep.cpp
  layers/recurrent/node.cpp
  layers/recurrent/rnn.cpp
  layers/recurrent/stack.cpp
  layers/rms_norm.cpp
  layers/table.cpp)

dpnn_add_folder(map USES layers)
target_sources(dpnn_map PRIVATE
  map/intercept.cpp
  map/linear_rule.cpp
  map/mapper.cpp
  map/rules.cpp
  map/sample_axis.cpp
  map/sequences.cpp)

dpnn_add_folder(privacy USES gradients map HEADERS accounting.h privacy_engine.h)
target_sources(dpnn_privacy PRIVATE
  privacy/accounting.cpp
  privacy/check.cpp
  privacy/clipping.cpp
  privacy/collect.cpp
  privacy/composition.cpp
  privacy/ledger.cpp
  privacy/loss_distribution.cpp
  privacy/privacy_engine.cpp
  privacy/randomness.cpp
  privacy/runner.cpp
  privacy/side_doors.cpp)
target_link_libraries(dpnn_privacy PRIVATE Boost::headers OpenSSL::Crypto)
target_link_libraries(dpnn PRIVATE OpenSSL::Crypto)
