#include <c10/util/accumulate.h>
#include <dpnn/normalization.h>

#include "layers/normalize.h"

namespace dpnn {
namespace {

void check_no_running_stats(const InstanceNormOptions& options) {
  TORCH_CHECK(!options.track_running_stats(),
              "dpnn::InstanceNorm: track_running_stats cannot be private. The running statistics "
              "mix samples, and are released with the model without clipping or noise");
}

}  // namespace

at::Tensor LayerNormImpl::forward(const at::Tensor& input) {
  if (!wants_grad_samples(weight, bias)) {
    return TwinImpl::forward(input);
  }
  return norm::over_last_axes(input, options.normalized_shape(), weight, bias, options.eps());
}

at::Tensor GroupNormImpl::forward(const at::Tensor& input) {
  const auto format = input.suggest_memory_format();
  if (!wants_grad_samples(weight, bias)) {
    const bool trains =
        at::GradMode::is_enabled() &&
        ((weight.defined() && weight.requires_grad()) || (bias.defined() && bias.requires_grad()));
    if (trains && input.is_cpu() && format != at::MemoryFormat::Contiguous) {
      // LibTorch's backward crashes on channels-last memory unless it also finds the input's
      // gradient. Three axes never count as channels-last.
      return TwinImpl::forward(input.flatten(2)).view(input.sizes()).contiguous(format);
    }
    return TwinImpl::forward(input);
  }
  return norm::over_groups(input, options.num_groups(), weight, bias, options.eps());
}

namespace detail {

template <std::size_t D, class Twin>
InstanceNormImpl<D, Twin>::InstanceNormImpl(const InstanceNormOptions& norm_options)
    : Layer<InstanceNormImpl, Twin>(norm_options) {
  check_no_running_stats(norm_options);
}

template <std::size_t D, class Twin>
at::Tensor InstanceNormImpl<D, Twin>::forward(const at::Tensor& input) {
  check_no_running_stats(this->options);
  const auto twin = [&] {
    // LibTorch's instance norm throws on an empty batch, which Poisson sampling can draw.
    if (input.dim() == D + 2 && input.size(0) == 0) {
      return at::group_norm(input.flatten(2), input.size(1), this->weight, this->bias)
          .view(input.sizes());
    }
    return Twin::forward(input);
  };
  if (!this->wants_grad_samples(this->weight, this->bias)) {
    return twin();
  }
  this->_check_input_dim(input);
  const auto sample = input.sizes().slice(input.dim() - D - 1);
  norm::check_parameters("dpnn::InstanceNorm", input, sample.front(), this->weight, this->bias);
  const norm::Shape shape{.batch = input.dim() == D + 2 ? input.size(0) : 1,
                          .groups = sample.front(),
                          .spatial = c10::multiply_integers(sample.slice(1))};
  return norm::normalize(input, this->weight, this->bias,
                         {.shape = shape, .eps = this->options.eps()}, twin);
}

template class InstanceNormImpl<1, torch::nn::InstanceNorm1dImpl>;
template class InstanceNormImpl<2, torch::nn::InstanceNorm2dImpl>;
template class InstanceNormImpl<3, torch::nn::InstanceNorm3dImpl>;

}  // namespace detail
}  // namespace dpnn
