// cuBLAS and cuBLASLt. They have the runtime linked into them, so they are replaced whole.

#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstring>

#include "card.h"
#include "memory.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace mock_gpu {
namespace {

/// What a cublasLtMatrixLayout_t points to.
struct Layout {
  double rows = 0;
  double columns = 0;
  std::int32_t batch = 1;
};

Layout& layout_of(cublasLtMatrixLayout_t layout) { return *reinterpret_cast<Layout*>(layout); }

cublasStatus_t multiply(cudaStream_t stream, double products,
                        std::initializer_list<const void*> operands) {
  require_on_card("cuBLAS", operands);
  launch(stream, arithmetic("mock_gemm", 2 * products));
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace mock_gpu

using namespace mock_gpu;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t /*handle*/, cublasMath_t* mode) {
  *mode = CUBLAS_DEFAULT_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t /*handle*/, cublasPointerMode_t* mode) {
  *mode = CUBLAS_POINTER_MODE_HOST;
  return CUBLAS_STATUS_SUCCESS;
}

// The same four for each type of number.
// NOLINTBEGIN(bugprone-macro-parentheses): `Real` is a type.
#define PRODUCTS(letter, Real)                                                                   \
  cublasStatus_t cublas##letter##gemm_v2(                                                        \
      cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m, int n, int k,          \
      const Real*, const Real* a, int, const Real* b, int, const Real*, Real* c, int) {          \
    return multiply(handle->stream, 1.0 * m * n * k, {a, b, c});                                 \
  }                                                                                              \
  cublasStatus_t cublas##letter##gemmStridedBatched(                                             \
      cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m, int n, int k,          \
      const Real*, const Real* a, int, long long, const Real* b, int, long long, const Real*,    \
      Real* c, int, long long, int batch) {                                                      \
    return multiply(handle->stream, 1.0 * m * n * k * batch, {a, b, c});                         \
  }                                                                                              \
  cublasStatus_t cublas##letter##gemv_v2(cublasHandle_t handle, cublasOperation_t, int m, int n, \
                                         const Real*, const Real* a, int, const Real* x, int,    \
                                         const Real*, Real* y, int) {                            \
    return multiply(handle->stream, 1.0 * m * n, {a, x, y});                                     \
  }                                                                                              \
  cublasStatus_t cublas##letter##dot_v2(cublasHandle_t handle, int n, const Real* x, int,        \
                                        const Real* y, int, Real*) {                             \
    return multiply(handle->stream, n, {x, y});                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
PRODUCTS(S, float)
PRODUCTS(D, double)
#undef PRODUCTS

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m,
                            int n, int k, const void*, const void* a, cudaDataType, int,
                            const void* b, cudaDataType, int, const void*, void* c, cudaDataType,
                            int, cublasComputeType_t, cublasGemmAlgo_t) {
  return multiply(handle->stream, 1.0 * m * n * k, {a, b, c});
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t,
                                          cublasOperation_t, int m, int n, int k, const void*,
                                          const void* a, cudaDataType, int, long long,
                                          const void* b, cudaDataType, int, long long, const void*,
                                          void* c, cudaDataType, int, long long, int batch,
                                          cublasComputeType_t, cublasGemmAlgo_t) {
  return multiply(handle->stream, 1.0 * m * n * k * batch, {a, b, c});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType /*type*/,
                                          uint64_t rows, uint64_t columns, int64_t /*stride*/) {
  *layout = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Layout{static_cast<double>(rows), static_cast<double>(columns)});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t /*bytes*/) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) {
    std::memcpy(&layout_of(layout).batch, value, sizeof(Layout::batch));
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete &layout_of(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  *results = {};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, const void* a,
                              cublasLtMatrixLayout_t of_a, const void* b, cublasLtMatrixLayout_t,
                              const void*, const void*, cublasLtMatrixLayout_t, void* d,
                              cublasLtMatrixLayout_t of_d, const cublasLtMatmulAlgo_t*, void*,
                              size_t, cudaStream_t stream) {
  // A has m by k elements whether or not it is transposed, and D has n columns.
  const Layout& left = layout_of(of_a);
  const Layout& result = layout_of(of_d);
  return multiply(stream, left.rows * left.columns * result.columns * result.batch, {a, b, d});
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
