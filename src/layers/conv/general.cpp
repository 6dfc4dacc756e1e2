#include "layers/conv/general.h"

#include <ATen/ops/complex.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include <algorithm>
#include <array>
#include <vector>

namespace dpnn::conv::general {
namespace {

/// A backend may copy all of a call's tensors into its own layout, so a call takes only this many
/// bytes of them. The CPU's share stays in cache, and a GPU's is enough to fill it with work.
constexpr std::int64_t kCpuChunkBytes = std::int64_t{8} << 20;
constexpr std::int64_t kDeviceChunkBytes = std::int64_t{256} << 20;

auto backward(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
              const at::Tensor& weight, std::array<bool, 3> wanted) {
  return at::convolution_backward(
      grad, input, weight, std::nullopt, settings.stride, settings.padding, settings.dilation,
      /*transposed=*/false, std::vector<std::int64_t>(settings.stride.size()), settings.groups,
      wanted);
}

/// The product of `grad` and the conjugate of `factor`, from a bilinear product of real tensors.
template <class Product>
at::Tensor times_conjugate(const at::Tensor& grad, const at::Tensor& factor, Product product) {
  if (!grad.is_complex()) {
    return product(grad, factor);
  }
  const auto real = at::real(factor);
  const auto imag = at::imag(factor);
  return at::complex(product(at::real(grad), real).add(product(at::imag(grad), imag)),
                     product(at::imag(grad), real).sub(product(at::real(grad), imag)));
}

}  // namespace

at::Tensor output(const Settings& settings, const at::Tensor& input, const at::Tensor& weight,
                  const at::Tensor& bias) {
  const auto& [stride, padding, dilation, groups] = settings;
  switch (stride.size()) {
    case 1:
      return at::conv1d(input, weight, bias, stride, padding, dilation, groups);
    case 2:
      return at::conv2d(input, weight, bias, stride, padding, dilation, groups);
    default:
      return at::conv3d(input, weight, bias, stride, padding, dilation, groups);
  }
}

at::Tensor input_grad(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                      const at::Tensor& weight) {
  const auto like = at::real(input.detach());
  return times_conjugate(grad, weight, [&](const at::Tensor& left, const at::Tensor& right) {
    return std::get<0>(backward(settings, left, like, right, {true, false, false}));
  });
}

at::Tensor weight_grad(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                       const at::Tensor& weight) {
  const auto like = at::real(weight.detach());
  return times_conjugate(grad, input, [&](const at::Tensor& left, const at::Tensor& right) {
    return std::get<1>(backward(settings, left, right, like, {false, true, false}));
  });
}

// Samples laid side by side along the channels are the groups of one wider convolution, and its
// weight gradient is their rows.
void weight_rows(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                 const at::Tensor& rows) {
  const std::int64_t batch = rows.size(0);
  const std::int64_t bytes = (grad.numel() + input.numel() + rows.numel()) * rows.element_size();
  const std::int64_t chunks = 1 + bytes / (rows.is_cpu() ? kCpuChunkBytes : kDeviceChunkBytes);
  const std::int64_t step = (batch + chunks - 1) / chunks;
  Settings folded = settings;
  for (std::int64_t first = 0; first < batch; first += step) {
    const std::int64_t count = std::min(step, batch - first);
    const auto fold = [&](const at::Tensor& tensor) {
      return tensor.narrow(0, first, count).contiguous().flatten(0, 1);
    };
    folded.groups = settings.groups * count;
    const auto part = fold(rows);
    part.copy_(weight_grad(folded, fold(grad).unsqueeze(0), fold(input).unsqueeze(0), part));
  }
}

// With the channels last, a patch is a few long runs of memory, which are quick to copy.
detail::Outer patch_factors(const Settings& settings, const at::Tensor& grad,
                            const at::Tensor& input, const at::Tensor& weight) {
  const std::int64_t axes = std::ssize(settings.stride);
  std::vector<std::int64_t> padding{0, 0};
  for (std::int64_t axis = axes - 1; axis >= 0; --axis) {
    padding.insert(padding.end(), 2, settings.padding[axis]);
  }
  const at::Tensor padded = at::constant_pad_nd(input.movedim(1, -1), padding).contiguous();
  at::DimVector sizes(2 * axes + 2, input.size(0));
  at::DimVector strides(sizes.size(), padded.stride(0));
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    sizes[1 + axis] = grad.size(2 + axis);
    strides[1 + axis] = padded.stride(1 + axis) * settings.stride[axis];
    sizes[1 + axes + axis] = weight.size(2 + axis);
    strides[1 + axes + axis] = padded.stride(1 + axis) * settings.dilation[axis];
  }
  sizes.back() = input.size(1);
  strides.back() = 1;
  return {.left = grad.flatten(2).mT().contiguous(),
          .right = padded.as_strided(sizes, strides),
          .taps = weight.numel() / (weight.size(0) * weight.size(1))};
}

}  // namespace dpnn::conv::general
