// cuDNN's convolutions, normalisation and recurrent layers, by its older interface, which LibTorch
// takes under TORCH_CUDNN_V8_API_DISABLED=1. It has the runtime linked into it, so it is replaced
// whole.

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "card.h"
#include "memory.h"

namespace mock_gpu {

constexpr std::size_t kWorkspaceBytes = 1 << 20;
/// As many take the time that it takes to read an element twice and write it.
constexpr double kProductsToNormalise = 100;

struct Shape {
  void set(cudnnDataType_t new_type, int new_rank, const int* new_sizes) {
    type = new_type;
    rank = new_rank;
    std::copy_n(new_sizes, rank, sizes.begin());
  }

  [[nodiscard]] double elements() const {
    return std::accumulate(sizes.begin(), sizes.begin() + rank, 1.0, std::multiplies());
  }

  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  int rank = 0;
  std::array<int, CUDNN_DIM_MAX> sizes{};
};

}  // namespace mock_gpu

using namespace mock_gpu;

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

struct cudnnTensorStruct : Shape {};
struct cudnnFilterStruct : Shape {};

struct cudnnRNNDataStruct {
  double rows = 0;  ///< Steps times samples.
};

/// Its weights lie in one buffer: every layer's matrices, and then every layer's biases. Each
/// direction counts as a layer.
struct cudnnRNNStruct {
  [[nodiscard]] int columns(int layer, int matrix) const {
    if (matrix >= matrices / 2) {
      return hidden;
    }
    return layer < directions ? inputs : hidden * directions;
  }

  /// Both are in elements.
  [[nodiscard]] std::size_t matrix_offset(int layer, int matrix) const {
    std::size_t offset = 0;
    for (int earlier = 0; earlier < layer * matrices + matrix; ++earlier) {
      offset += static_cast<std::size_t>(hidden) * columns(earlier / matrices, earlier % matrices);
    }
    return offset;
  }
  [[nodiscard]] std::size_t bias_offset(int layer, int matrix) const {
    return matrix_offset(layers, 0) +
           static_cast<std::size_t>(hidden) * (layer * matrices + matrix);
  }

  [[nodiscard]] std::size_t element_bytes() const {
    if (type == CUDNN_DATA_DOUBLE) {
      return sizeof(double);
    }
    return type == CUDNN_DATA_FLOAT ? sizeof(float) : 2;
  }

  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  int matrices = 0;  ///< In a layer: half are for its input, and half for its state.
  int directions = 0;
  int layers = 0;
  int inputs = 0;
  int hidden = 0;
};

namespace {

cudnnStatus_t run_kernel(cudnnHandle_t handle, const char* name, double products,
                         std::initializer_list<const void*> operands) {
  require_on_card("cuDNN", operands);
  launch(handle->stream, arithmetic(name, 2 * products));
  return CUDNN_STATUS_SUCCESS;
}

double products_of(cudnnFilterDescriptor_t filter, cudnnTensorDescriptor_t output) {
  return output->elements() * filter->elements() / filter->sizes[0];
}

double products_of(cudnnRNNDescriptor_t rnn, cudnnRNNDataDescriptor_t data) {
  return data->rows * static_cast<double>(rnn->matrix_offset(rnn->layers, 0));
}

template <class Value>
cudnnStatus_t answer(Value* place, std::type_identity_t<Value> value) {
  *place = value;
  return CUDNN_STATUS_SUCCESS;
}

template <class Choice>
cudnnStatus_t choose_algorithm(int* count, Choice* choices) {
  *choices = {};
  choices->algo = static_cast<decltype(choices->algo)>(1);
  choices->memory = kWorkspaceBytes;
  choices->determinism = CUDNN_DETERMINISTIC;
  return answer(count, 1);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

#define DESCRIPTOR(kind)                                                               \
  cudnnStatus_t cudnnCreate##kind##Descriptor(cudnn##kind##Descriptor_t* descriptor) { \
    return answer(descriptor, new cudnn##kind##Struct());                              \
  }                                                                                    \
  cudnnStatus_t cudnnDestroy##kind##Descriptor(cudnn##kind##Descriptor_t descriptor) { \
    delete descriptor;                                                                 \
    return CUDNN_STATUS_SUCCESS;                                                       \
  }
DESCRIPTOR(Tensor)
DESCRIPTOR(Filter)
DESCRIPTOR(RNN)
DESCRIPTOR(RNNData)
#undef DESCRIPTOR

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return answer(handle, new cudnnContext()); }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return answer(&handle->stream, stream);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int* sizes, const int* /*strides*/) {
  tensor->set(type, rank, sizes);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int /*most_rank*/,
                                         cudnnDataType_t* type, int* rank, int* sizes,
                                         int* strides) {
  *type = tensor->type;
  std::copy_n(tensor->sizes.begin(), tensor->rank, sizes);
  std::fill_n(strides, tensor->rank, 1);
  return answer(rank, tensor->rank);
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t /*format*/, int rank,
                                         const int* sizes) {
  filter->set(type, rank, sizes);
  return CUDNN_STATUS_SUCCESS;
}

// Each pass of a convolution has one algorithm. These are the types of its operands.
#define ALGORITHM(pass, Short, First, Second, Result)                                             \
  cudnnStatus_t cudnnGetConvolution##pass##Algorithm_v7(                                          \
      cudnnHandle_t, cudnn##First##Descriptor_t, cudnn##Second##Descriptor_t,                     \
      cudnnConvolutionDescriptor_t, cudnn##Result##Descriptor_t, int, int* count,                 \
      cudnnConvolution##Short##AlgoPerf_t* choices) {                                             \
    return choose_algorithm(count, choices);                                                      \
  }                                                                                               \
  cudnnStatus_t cudnnGetConvolution##pass##WorkspaceSize(                                         \
      cudnnHandle_t, cudnn##First##Descriptor_t, cudnn##Second##Descriptor_t,                     \
      cudnnConvolutionDescriptor_t, cudnn##Result##Descriptor_t, cudnnConvolution##Short##Algo_t, \
      size_t* bytes) {                                                                            \
    return answer(bytes, kWorkspaceBytes);                                                        \
  }
ALGORITHM(Forward, Fwd, Tensor, Filter, Tensor)
ALGORITHM(BackwardData, BwdData, Filter, Tensor, Tensor)
ALGORITHM(BackwardFilter, BwdFilter, Tensor, Tensor, Filter)
#undef ALGORITHM

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void*, cudnnTensorDescriptor_t,
                                      const void* x, cudnnFilterDescriptor_t filter, const void* w,
                                      cudnnConvolutionDescriptor_t, cudnnConvolutionFwdAlgo_t,
                                      void*, size_t, const void*, cudnnTensorDescriptor_t output,
                                      void* y) {
  return run_kernel(handle, "mock_convolution", products_of(filter, output), {x, w, y});
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void*,
                                           cudnnFilterDescriptor_t filter, const void* w,
                                           cudnnTensorDescriptor_t output, const void* dy,
                                           cudnnConvolutionDescriptor_t,
                                           cudnnConvolutionBwdDataAlgo_t, void*, size_t,
                                           const void*, cudnnTensorDescriptor_t, void* dx) {
  return run_kernel(handle, "mock_convolution_dx", products_of(filter, output), {w, dy, dx});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void*,
                                             cudnnTensorDescriptor_t, const void* x,
                                             cudnnTensorDescriptor_t output, const void* dy,
                                             cudnnConvolutionDescriptor_t,
                                             cudnnConvolutionBwdFilterAlgo_t, void*, size_t,
                                             const void*, cudnnFilterDescriptor_t filter,
                                             void* dw) {
  return run_kernel(handle, "mock_convolution_dw", products_of(filter, output), {x, dy, dw});
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, cudnnTensorDescriptor_t,
    cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
    cudnnActivationDescriptor_t, size_t* bytes) {
  return answer(bytes, 0);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, cudnnTensorDescriptor_t,
    cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t,
    cudnnTensorDescriptor_t, cudnnTensorDescriptor_t, cudnnActivationDescriptor_t, size_t* bytes) {
  return answer(bytes, 0);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t, cudnnBatchNormMode_t, cudnnBatchNormOps_t, cudnnActivationDescriptor_t,
    cudnnTensorDescriptor_t, size_t* bytes) {
  return answer(bytes, 0);
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t, const void*, const void*,
    cudnnTensorDescriptor_t input, const void* x, cudnnTensorDescriptor_t, void* y,
    cudnnTensorDescriptor_t, const void*, const void*, const void*, const void*, double) {
  return run_kernel(handle, "mock_batch_norm", kProductsToNormalise * input->elements(), {x, y});
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t, cudnnBatchNormOps_t, const void*, const void*,
    cudnnTensorDescriptor_t input, const void* x, cudnnTensorDescriptor_t, const void*,
    cudnnTensorDescriptor_t, void* y, cudnnTensorDescriptor_t, const void*, const void*, double,
    void*, void*, double, void*, void*, cudnnActivationDescriptor_t, void*, size_t, void*, size_t) {
  return run_kernel(handle, "mock_batch_norm", kProductsToNormalise * input->elements(), {x, y});
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t, cudnnBatchNormOps_t, const void*, const void*,
    const void*, const void*, cudnnTensorDescriptor_t input, const void* x, cudnnTensorDescriptor_t,
    const void*, cudnnTensorDescriptor_t, const void* dy, cudnnTensorDescriptor_t, void*,
    cudnnTensorDescriptor_t, void* dx, cudnnTensorDescriptor_t, const void*, const void*, void*,
    void*, double, const void*, const void*, cudnnActivationDescriptor_t, void*, size_t, void*,
    size_t) {
  return run_kernel(handle, "mock_batch_norm_dx", kProductsToNormalise * input->elements(),
                    {x, dy, dx});
}

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t /*handle*/, size_t* bytes) {
  return answer(bytes, kWorkspaceBytes);
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t,
                                       cudnnRNNMode_t cell, cudnnRNNBiasMode_t,
                                       cudnnDirectionMode_t direction, cudnnRNNInputMode_t,
                                       cudnnDataType_t type, cudnnDataType_t, cudnnMathType_t,
                                       int32_t inputs, int32_t hidden, int32_t, int32_t layers,
                                       cudnnDropoutDescriptor_t, uint32_t) {
  const int gates = 1 + (cell == CUDNN_GRU ? 2 : 0) + (cell == CUDNN_LSTM ? 3 : 0);
  const int directions = direction == CUDNN_BIDIRECTIONAL ? 2 : 1;
  return answer(rnn, {type, 2 * gates, directions, layers * directions, inputs, hidden});
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t,
                                        cudnnRNNDataLayout_t, int steps, int samples, int,
                                        const int*, void*) {
  return answer(&data->rows, 1.0 * steps * samples);
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t, cudnnRNNDescriptor_t rnn, size_t* bytes) {
  return answer(bytes, rnn->element_bytes() * rnn->bias_offset(rnn->layers, 0));
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t, cudnnRNNDescriptor_t rnn, int32_t layer,
                                      size_t, const void* weights, int32_t matrix,
                                      cudnnTensorDescriptor_t matrix_shape, void** matrix_start,
                                      cudnnTensorDescriptor_t bias_shape, void** bias_start) {
  const auto locate = [&](cudnnTensorDescriptor_t shape, void** start, int columns,
                          std::size_t offset) {
    if (shape != nullptr) {
      shape->set(rnn->type, 3, std::array{1, rnn->hidden, columns}.data());
    }
    if (start != nullptr) {
      *start = static_cast<char*>(const_cast<void*>(weights)) + rnn->element_bytes() * offset;
    }
  };
  locate(matrix_shape, matrix_start, rnn->columns(layer, matrix),
         rnn->matrix_offset(layer, matrix));
  locate(bias_shape, bias_start, 1, rnn->bias_offset(layer, matrix));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t,
                                        cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t,
                                        size_t* work_bytes, size_t* reserve_bytes) {
  if (reserve_bytes != nullptr) {
    *reserve_bytes = mode == CUDNN_FWD_MODE_TRAINING ? kWorkspaceBytes : 0;
  }
  return answer(work_bytes, kWorkspaceBytes);
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnForwardMode_t,
                              const int32_t*, cudnnRNNDataDescriptor_t data, const void* x,
                              cudnnRNNDataDescriptor_t, void* y, cudnnTensorDescriptor_t,
                              const void*, void*, cudnnTensorDescriptor_t, const void*, void*,
                              size_t, const void* w, size_t, void*, size_t, void*) {
  return run_kernel(handle, "mock_rnn", products_of(rnn, data), {x, y, w});
}

cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                      const int32_t*, cudnnRNNDataDescriptor_t data, const void*,
                                      const void* dy, cudnnRNNDataDescriptor_t, void* dx,
                                      cudnnTensorDescriptor_t, const void*, const void*, void*,
                                      cudnnTensorDescriptor_t, const void*, const void*, void*,
                                      size_t, const void* w, size_t, void*, size_t, void*) {
  return run_kernel(handle, "mock_rnn_dx", products_of(rnn, data), {dy, dx, w});
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn,
                                         cudnnWgradMode_t, const int32_t*,
                                         cudnnRNNDataDescriptor_t data, const void* x,
                                         cudnnTensorDescriptor_t, const void*,
                                         cudnnRNNDataDescriptor_t, const void* y, size_t, void* dw,
                                         size_t, void*, size_t, void*) {
  return run_kernel(handle, "mock_rnn_dw", products_of(rnn, data), {x, y, dw});
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
