// Twelve workloads that differ in size and in what bounds them: arithmetic, memory or dispatch.

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>
#include <vector>

#include "workloads/host_work.h"
#include "workloads/workload.h"

namespace gate_bench {
namespace {

using Tensors = std::vector<at::Tensor>;

at::Tensor parameter(at::IntArrayRef sizes) { return at::randn(sizes).mul_(0.05).requires_grad_(); }

/// Forward, loss, backward and zeroed gradients. `forward` takes the parameters.
template <class Forward>
Step train_step(Tensors parameters, Forward forward) {
  return [parameters = std::move(parameters), forward = std::move(forward)] {
    forward(parameters).square().mean().backward();
    for (const at::Tensor& tensor : parameters) {
      tensor.mutable_grad().reset();
    }
  };
}

Step linear() {
  return train_step(
      {parameter({512, 512}), parameter({512})},
      [input = at::randn({64, 512})](const Tensors& p) { return at::linear(input, p[0], p[1]); });
}

Step conv() {
  return train_step({parameter({32, 16, 3, 3}), parameter({32})},
                    [input = at::randn({16, 16, 24, 24})](const Tensors& p) {
                      return at::conv2d(input, p[0], p[1]);
                    });
}

Step layernorm() {
  return train_step({parameter({256}), parameter({256})},
                    [input = at::randn({64, 256})](const Tensors& p) {
                      return at::layer_norm(input, {256}, p[0], p[1]);
                    });
}

Step groupnorm() {
  return train_step({parameter({32}), parameter({32})},
                    [input = at::randn({16, 32, 16, 16})](const Tensors& p) {
                      return at::group_norm(input, 8, p[0], p[1]);
                    });
}

Step embedding() {
  return train_step({parameter({20000, 100})},
                    [ids = at::randint(20000, {64}, at::kLong)](const Tensors& p) {
                      return at::embedding(p[0], ids);
                    });
}

Step mha() {
  constexpr std::int64_t kBatch = 8;
  constexpr std::int64_t kLength = 32;
  constexpr std::int64_t kWidth = 128;
  constexpr std::int64_t kHeads = 4;
  return train_step(
      {parameter({3 * kWidth, kWidth}), parameter({3 * kWidth}), parameter({kWidth, kWidth}),
       parameter({kWidth})},
      [input = at::randn({kBatch, kLength, kWidth})](const Tensors& p) {
        const Tensors qkv = at::linear(input, p[0], p[1])
                                .view({kBatch, kLength, 3, kHeads, kWidth / kHeads})
                                .permute({2, 0, 3, 1, 4})
                                .unbind();
        const at::Tensor heads = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
        return at::linear(heads.transpose(1, 2).reshape({kBatch, kLength, kWidth}), p[2], p[3]);
      });
}

Tensors rnn_parameters(std::int64_t gates, std::int64_t width) {
  return {parameter({gates * width, width}), parameter({gates * width, width}),
          parameter({gates * width}), parameter({gates * width})};
}

Step gru() {
  return train_step(rnn_parameters(3, 64), [input = at::randn({16, 16, 64}),
                                            state = at::zeros({1, 16, 64})](const Tensors& p) {
    return std::get<0>(at::gru(input, state, p, /*has_biases=*/true, /*num_layers=*/1,
                               /*dropout=*/0, /*train=*/true, /*bidirectional=*/false,
                               /*batch_first=*/false));
  });
}

Step lstm() {
  return train_step(
      rnn_parameters(4, 128),
      [input = at::randn({16, 16, 128}),
       state = Tensors{at::zeros({1, 16, 128}), at::zeros({1, 16, 128})}](const Tensors& p) {
        return std::get<0>(at::lstm(input, state, p, /*has_biases=*/true,
                                    /*num_layers=*/1, /*dropout=*/0, /*train=*/true,
                                    /*bidirectional=*/false, /*batch_first=*/false));
      });
}

Step per_sample_linear() {
  return [input = at::randn({32, 8, 128}), output_grad = at::randn({32, 8, 128})] {
    const at::Tensor weight_grads = at::bmm(output_grad.transpose(1, 2), input);
    const at::Tensor bias_grads = output_grad.sum(1);
  };
}

Step tiny_add() {
  return [left = at::randn({16}), right = at::randn({16})] { left.add(right); };
}

Step elementwise() {
  constexpr std::int64_t kElements = 1 << 20;
  return [x = at::randn({kElements}), y = at::randn({kElements})] { x.mul(y).add(x).relu(); };
}

Step plain_cpp() {
  std::vector<std::uint32_t> words(8192);
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every process must sort the same words.
  std::ranges::generate(words, std::mt19937());
  return [words, sorted = words]() mutable {
    sorted = words;
    std::ranges::sort(sorted);
    hash_words(sorted);
  };
}

constexpr std::array kWorkloads{
    Workload{.name = "linear", .make = linear},
    Workload{.name = "conv", .make = conv},
    Workload{.name = "layernorm", .make = layernorm},
    Workload{.name = "groupnorm", .make = groupnorm},
    Workload{.name = "embedding", .make = embedding},
    Workload{.name = "mha", .make = mha},
    Workload{.name = "gru", .make = gru},
    Workload{.name = "lstm", .make = lstm},
    Workload{.name = "per_sample_linear", .make = per_sample_linear},
    Workload{.name = "tiny_add", .make = tiny_add},
    Workload{.name = "elementwise", .make = elementwise},
    Workload{.name = "plain_cpp", .make = plain_cpp, .uses_tensors = false},
};

}  // namespace

std::span<const Workload> main_suite() { return kWorkloads; }

void use_one_thread() { at::set_num_threads(1); }

}  // namespace gate_bench
