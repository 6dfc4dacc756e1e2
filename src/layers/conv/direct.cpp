#include "layers/conv/direct.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/product.h"
#include "layers/conv/eligible.h"

namespace dpnn::conv::direct {
namespace {

/// Less work than this does not repay waking a thread.
constexpr std::int64_t kMultiplyAddsPerThread = 1 << 18;

/// One thread's view of the input: a padded sample as a [channels * taps, positions] matrix.
class Patches {
 public:
  Patches(const Settings& settings, const at::Tensor& input, at::IntArrayRef weight,
          at::IntArrayRef output)
      : input_(input), source_(input) {
    if (std::ranges::max(settings.padding) > 0) {
      make_frame(settings.padding);
    }
    cpu::add_axis(taps_, weight[1], source_.stride(1));
    for (std::int64_t axis = 2; axis < input.dim(); ++axis) {
      cpu::add_axis(taps_, weight[axis], source_.stride(axis) * settings.dilation[axis - 2]);
      cpu::add_axis(positions_, output[axis], source_.stride(axis) * settings.stride[axis - 2]);
    }
  }

  /// Valid until the next call.
  cpu::Gathered of(std::int64_t sample, std::int64_t first_channel) {
    if (inside_.defined() && std::exchange(framed_sample_, sample) != sample) {
      inside_.copy_(input_.narrow(0, sample, 1));
    }
    const std::int64_t start = inside_.defined() ? 0 : sample * source_.stride(0);
    return {source_.const_data_ptr<float>() + start + first_channel * source_.stride(1),
            taps_.data(), positions_.data(), std::ssize(taps_), std::ssize(positions_)};
  }

 private:
  void make_frame(at::IntArrayRef padding) {
    std::vector<std::int64_t> sizes{1, input_.size(1)};
    for (std::int64_t axis = 2; axis < input_.dim(); ++axis) {
      sizes.push_back(input_.size(axis) + 2 * padding[axis - 2]);
    }
    source_ = at::empty(sizes, at::kFloat, input_.suggest_memory_format()).zero_();
    inside_ = source_;
    for (std::int64_t axis = 2; axis < input_.dim(); ++axis) {
      inside_ = inside_.narrow(axis, padding[axis - 2], input_.size(axis));
    }
  }

  at::Tensor input_;
  /// The input itself, or a frame of zeros around one sample.
  at::Tensor source_;
  at::Tensor inside_;
  std::int64_t framed_sample_ = -1;
  std::vector<std::int64_t> taps_{0};
  std::vector<std::int64_t> positions_{0};
};

/// `grad` is [channels, positions], and `result` a contiguous [channels, patch size].
void panel_product(const cpu::Gathered& patches, const cpu::Matrix& grad, float* result,
                   float* scratch) {
  const std::int64_t lanes = cpu::whole_lanes(grad.rows);
  const std::int64_t positions = cpu::rows_in_a_pass();
  float* sums = scratch + positions * cpu::columns_in_a_pass();
  for (std::int64_t first = 0; first < grad.columns; first += positions) {
    const std::int64_t count = std::min(positions, grad.columns - first);
    cpu::copy_matrix(grad.part(0, first, grad.rows, count), {scratch, 1, lanes});
    const std::int64_t next = first + count;
    const cpu::Upcoming upcoming =
        next < grad.columns && grad.column_stride == 1
            ? cpu::Upcoming{grad.data + next, std::min(positions, grad.columns - next), grad.rows,
                            grad.row_stride}
            : cpu::Upcoming{result, grad.rows * patches.rows};
    cpu::multiply(cpu::Gathered{patches.data, patches.row_offsets, patches.column_offsets + first,
                                patches.rows, count},
                  cpu::InPlace{scratch, lanes, lanes},
                  cpu::output_to(sums, lanes, /*add=*/first > 0), {upcoming});
  }
  cpu::copy_matrix({sums, patches.rows, grad.rows, lanes}, {result, 1, patches.rows});
}

}  // namespace

// Vector lanes run along a group's output channels. So do those of LibTorch, except that it has a
// kernel for groups of one input and one output, whose lanes run along the groups.
bool pays(const Settings& settings, const at::Tensor& rows) {
  return rows.size(1) > settings.groups || rows.size(2) > 1;
}

bool weight_rows(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                 const at::Tensor& rows) {
  if (rows.numel() == 0 || !is_plain_backward(settings, grad, input, rows[0])) {
    return false;
  }
  const auto weight = rows.sizes().slice(1);
  const auto flat = grad.flatten(2);
  const std::int64_t group_channels = weight[0] / settings.groups;
  const std::int64_t panel_channels = cpu::columns_in_a_pass();
  const std::int64_t group_panels = cpu::ceil_div(group_channels, panel_channels);
  const std::int64_t sample_panels = settings.groups * group_panels;
  const std::int64_t patch_size = rows.numel() / rows.size(0) / weight[0];
  const std::int64_t positions = flat.size(2);
  const auto* grad_data = flat.const_data_ptr<float>();
  auto* rows_data = rows.data_ptr<float>();
  const std::int64_t grain =
      cpu::ceil_div(kMultiplyAddsPerThread, patch_size * positions * panel_channels);
  cpu::parallel_for(rows.size(0) * sample_panels, grain, [&](std::int64_t begin, std::int64_t end) {
    Patches patches(settings, input, weight, grad.sizes());
    const auto scratch =
        at::zeros({cpu::rows_in_a_pass() + patch_size, panel_channels}, at::kFloat);
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t sample = item / sample_panels;
      const std::int64_t group = item % sample_panels / group_panels;
      const std::int64_t in_group = item % group_panels * panel_channels;
      const std::int64_t channel = group * group_channels + in_group;
      panel_product(patches.of(sample, group * weight[1]),
                    {grad_data + sample * flat.stride(0) + channel * flat.stride(1),
                     std::min(panel_channels, group_channels - in_group), positions, flat.stride(1),
                     flat.stride(2)},
                    rows_data + (sample * weight[0] + channel) * patch_size,
                    scratch.data_ptr<float>());
    }
  });
  return true;
}

}  // namespace dpnn::conv::direct
