#include <dpnn/position_embedding.h>
#include <torch/types.h>

namespace dpnn {

PositionEmbeddingImpl::PositionEmbeddingImpl(std::int64_t max_length, std::int64_t features)
    : max_length_(max_length), features_(features) {
  PositionEmbeddingImpl::reset();
}

void PositionEmbeddingImpl::reset() {
  weight = register_parameter("weight", torch::randn({max_length_, features_}));
}

at::Tensor PositionEmbeddingImpl::forward(const at::Tensor& input) {
  TORCH_CHECK(input.dim() == 3 && input.size(1) <= max_length_ && input.size(2) == features_,
              "dpnn::PositionEmbedding: expected an input of [batch, length, ", features_,
              "] with a length of at most ", max_length_, ", but got ", input.sizes());
  const at::Tensor table = per_sample(weight, input.size(0));
  return input.add(input.size(1) == max_length_ ? table : table.narrow(1, 0, input.size(1)));
}

}  // namespace dpnn
