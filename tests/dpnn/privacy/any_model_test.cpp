// Stock layers, TorchScript and bare parameters, each against the float64 loop.

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/nn/modules.h>

#include "autocast.h"
#include "loop.h"

namespace dpnn::test {
namespace {

namespace nn = torch::nn;

using DpnnAnyModel = InFloat64;

TEST_P(DpnnAnyModel, ProductsWithAnyViewOfAWeight) {
  auto layer = add(nn::Linear(12, 12));
  const Tensor weight = layer->weight;
  const Tensor bias = layer->bias;
  const Tensor frozen = doubles({12, 12});
  const std::vector<Losses> products{
      [&](const Tensor& x) { return layer(x); },
      [&](const Tensor& x) { return layer(x.select(1, 0)); },
      [&](const Tensor& x) { return layer(x.flatten(0, 1)).view(x.sizes()); },
      [&](const Tensor& x) { return layer(x.transpose(0, 1)).transpose(0, 1); },
      [&](const Tensor& x) { return x * layer(frozen[0]); },
      [&](const Tensor& x) { return layer(x).tanh().matmul(weight); },
      [&](const Tensor& x) { return at::linear(x, weight.to(at::kDouble), bias.sin()); },
      [&](const Tensor& x) { return at::linear(x, frozen, bias); },
      [&](const Tensor& x) { return at::linear(x, weight.detach()) * layer(x); },
      [&](const Tensor& x) { return at::addmm(x.select(1, 1), x.select(1, 0), weight, 2, 3); },
      [&](const Tensor& x) { return at::addmm(x.select(1, 1), x.select(1, 0), weight); },
      [&](const Tensor& x) {
        return at::linear(x, weight.chunk(2)[1], bias.chunk(2)[1]) *
               at::linear(x, weight.chunk(2)[0]);
      },
      [&](const Tensor& x) {  // The blocks overlap.
        return at::linear(x, weight.slice(0, 0, 8)) * at::linear(x, weight.slice(0, 4));
      },
      [&](const Tensor& x) { return at::linear(x, weight.slice(0, 0, 12, 2)); },
      [&](const Tensor& x) { return x.slice(2, 3).matmul(weight.slice(1, 3).t()); },
      [&](const Tensor& x) { return at::linear(x, frozen + weight.mm(weight.t())); },
      [&](const Tensor& x) { return at::einsum("btf,gf->btg", {x, weight}); },
      [&](const Tensor& x) { return layer(x) + weight.square().sum() * bias[3]; }};
  for (std::size_t index = 0; index < products.size(); ++index) {
    SCOPED_TRACE(index);
    expect_like_loop(
        parameters, [&](const Tensor& x) { return each(products[index](x)); },
        doubles({12, 2, 12}));
  }
}

TEST_P(DpnnAnyModel, ConvolutionsAndNormalisations) {
  auto same = add(nn::Conv2d(nn::Conv2dOptions(4, 16, {2, 3}).padding(torch::kSame)));
  auto grouped = add(
      nn::Conv2d(nn::Conv2dOptions(16, 16, 3).groups(2).padding(1).padding_mode(torch::kReflect)));
  auto strided = add(nn::Conv2d(nn::Conv2dOptions(16, 16, 3).stride(2).bias(false)));
  auto up = add(nn::ConvTranspose2d(16, 4, 2));
  auto groups = add(nn::GroupNorm(2, 16));
  auto instances = add(nn::InstanceNorm2d(nn::InstanceNorm2dOptions(16).affine(true)));
  auto last = add(nn::LayerNorm(nn::LayerNormOptions({3, 3})));
  auto fixed = add(nn::BatchNorm2d(4));
  fixed->eval();
  const Tensor scales = add_parameter({3});
  const auto model = [&](const Tensor& x) {
    const Tensor hidden = strided(instances(grouped(groups(same(x)).tanh())));
    return at::rms_norm(fixed(last(up(hidden))), {3}, scales);
  };
  expect_like_loop(
      parameters, [&](const Tensor& x) { return each(model(x)); }, doubles({5, 4, 5, 5}));
  const auto augmented = [&](const Tensor& x) {
    return each(model(at::cat({x, x.flip(3), x.flip(2)})).unflatten(0, {3, -1}).transpose(0, 1));
  };
  expect_like_loop(parameters, augmented, doubles({5, 4, 5, 5}));
  const auto standardised = [&](const Tensor& x) {
    const Tensor weight = same->weight - same->weight.mean({1, 2, 3}, true);
    return each(at::conv2d(x, weight / weight.std({1, 2, 3}, true, true)));
  };
  expect_like_loop(parameters, standardised, doubles({5, 4, 5, 5}));
}

TEST_P(DpnnAnyModel, ATransformerWithATiedHeadAndLearnedPositions) {
  auto table = add(nn::Embedding(nn::EmbeddingOptions(20, 16).padding_idx(0)));
  auto positions = add(nn::Embedding(6, 16));
  auto block = add(nn::TransformerEncoderLayer(
      nn::TransformerEncoderLayerOptions(16, 2).dim_feedforward(32).dropout(0)));
  const Tensor first = add_parameter({1, 1, 16});
  const Tensor temperature = add_parameter({});
  const auto losses = [&](const Tensor& ids) {
    Tensor x = table(ids) + positions(at::arange(6, ids.options()));
    x = at::cat({first.expand({ids.size(0), -1, -1}), x}, 1);
    const Tensor padding = at::constant_pad_nd(ids.eq(0), {1, 0});
    x = block(x.transpose(0, 1), Tensor(), padding).transpose(0, 1);
    const Tensor heads = x.unflatten(2, {2, 8}).transpose(1, 2);
    x = at::scaled_dot_product_attention(heads, heads, heads, ~padding.view({-1, 1, 1, 7}));
    const Tensor logits = x.transpose(1, 2).flatten(2).slice(1, 1).matmul(table->weight.t());
    return at::cross_entropy_loss(logits.mT() * temperature, ids, {}, at::Reduction::None).mean(1);
  };
  expect_like_loop(parameters, losses, integers(20, {7, 6}));
}

TEST_P(DpnnAnyModel, FloatsTakeDpnnsKernelsForProductsAndAttention) {
  auto layer = on_device(nn::Linear(16, 48));
  const Tensor shared = randn({20, 20});
  for (const int masks : {0, 1, 2}) {
    const auto losses = [&](const Tensor& x) {
      const auto heads = layer(x).unflatten(2, {3, 2, 8}).permute({2, 0, 3, 1, 4}).unbind();
      // Some queries of the second may attend to nothing.
      const std::array<std::optional<Tensor>, 3> mask{
          std::nullopt, x.select(2, 0).gt(-1).view({-1, 1, 20, 1}).expand({-1, 1, 20, 20}), shared};
      return each(at::scaled_dot_product_attention(heads[0], heads[1], heads[2], mask.at(masks)));
    };
    const Tensor batch = randn({5, 20, 16});
    const Tensor expected = clip_and_sum(rows_by_loop(layer->parameters(), losses, batch), 1);
    EXPECT_LT(distance(clipped_sum(layer->parameters(), losses, batch, 1), expected), 1e-4)
        << masks;
  }
}

TEST_P(DpnnAnyModel, CrossAttentionACellInALoopAndAnAssertion) {
  auto attention = add(nn::MultiheadAttention(8, 2));
  auto cell = add(nn::GRUCell(8, 8));
  const auto losses = [&](const Tensor& x) {
    TORCH_CHECK(x.isfinite().all().item<bool>());
    const Tensor steps = x.transpose(0, 1);
    Tensor state;
    for (const Tensor& step : std::get<0>(attention(steps.sin(), steps, steps)).unbind()) {
      state = cell(step, state);
    }
    return each(state);
  };
  expect_like_loop(parameters, losses, doubles({5, 3, 8}));
}

TEST_P(DpnnAnyModel, CommonLossesAndOperatorsStayMapped) {
  constexpr auto kNone = at::Reduction::None;
  auto layer = add(nn::Conv2d(4, 4, 1));
  const Tensor slopes = add_parameter({4});
  const Tensor weights = doubles({4}).abs();
  using Operator = std::function<Tensor(const Tensor&, const Tensor&)>;
  const std::vector<Operator> operators{
      [&](auto& y, auto& x) {
        return at::cross_entropy_loss(y, x.argmax(1), weights, kNone, 1, 0.1);
      },
      [](auto& y, auto& x) { return at::nll_loss_nd(y, x.argmax(1), {}, kNone); },
      [](auto& y, auto& x) { return at::mse_loss(y, x, kNone) + at::l1_loss(y, x, kNone); },
      [](auto& y, auto& x) {
        return at::huber_loss(y, x, kNone) + at::smooth_l1_loss(y, x, kNone);
      },
      [](auto& y, auto& x) {
        return at::binary_cross_entropy_with_logits(y, x.sigmoid(), {}, {}, kNone);
      },
      [](auto& y, auto& x) {
        return at::binary_cross_entropy(y.sigmoid(), x.sigmoid(), {}, kNone);
      },
      [](auto& y, auto& x) { return at::kl_div(y.log_softmax(1), x.softmax(1), kNone); },
      [](auto& y, auto& x) {
        return at::cosine_similarity(y, x).unsqueeze(3) * at::one_hot(x.argmax(1), 4);
      },
      [&](auto& y, auto&) { return at::prelu(at::silu(at::gelu(at::hardswish(y))), slopes); },
      [](auto& y, auto&) {
        return at::max_pool2d(y.clone().relu_(), 2) + at::adaptive_avg_pool2d(y, {2, 2});
      },
      [](auto& y, auto&) {
        return at::max_pool1d(y.flatten(2), 2) + at::avg_pool1d(y.flatten(2), 2);
      },
      [](auto& y, auto&) {
        return at::upsample_nearest2d(y, {8, 8}) + at::upsample_bilinear2d(y, {8, 8}, false);
      },
      [](auto& y, auto& x) { return std::get<0>(y.masked_fill(x > 1, -9).topk(2)).cumsum(1); }};
  for (std::size_t index = 0; index < operators.size(); ++index) {
    SCOPED_TRACE(index);
    const auto losses = [&](const Tensor& x) { return each(operators[index](layer(x), x)); };
    expect_like_loop(parameters, losses, doubles({5, 4, 4, 4}));
  }
}

TEST_P(DpnnAnyModel, BagsAndComputedTables) {
  auto bags = add(nn::EmbeddingBag(nn::EmbeddingBagOptions(9, 4).padding_idx(2)));
  const Tensor ids = integers(9, {5, 6});
  expect_like_loop(parameters, [&](const Tensor& in) { return each(bags(in)); }, ids);
  expect_like_loop(
      parameters,
      [&](const Tensor& in) { return each(bags(in.view({-1, 3})).view({in.size(0), -1})); }, ids);
  const auto scaled = [&](const Tensor& in) { return each(at::embedding(2 * bags->weight, in)); };
  expect_like_loop(parameters, scaled, ids, "aten::embedding cannot be mapped");
}

template <class Recurrent>
void expect_sequences_like_loop(Recurrent layer, const Tensors& parameters, const Tensor& batch) {
  const auto pack = [](const Tensor& x) {
    return nn::utils::rnn::pack_padded_sequence(
        x, 1 + x.select(2, 0).gt(0).sum(1).cpu().clamp_max(4), true, false);
  };
  const auto hidden = [](const auto& state) {
    if constexpr (std::is_same_v<decltype(state), const Tensor&>) {
      return state.transpose(0, 1);
    } else {
      return std::get<0>(state).transpose(0, 1);
    }
  };
  const auto padded = [&](const Tensor& x) {
    const auto [output, state] = layer(x.transpose(0, 1));
    return each(output.transpose(0, 1)) + each(hidden(state));
  };
  expect_like_loop(parameters, padded, batch);
  for (const auto length : {std::optional<std::int64_t>(), std::optional<std::int64_t>(9)}) {
    const auto packed = [&](const Tensor& x) {
      const auto [output, state] = layer->forward_with_packed_input(pack(x));
      const auto [steps, lengths] = nn::utils::rnn::pad_packed_sequence(output, true, 0, length);
      return each(steps.sum(1) / lengths.to(steps.device()).unsqueeze(1)) + each(hidden(state));
    };
    expect_like_loop(parameters, packed, batch);
  }
  const auto opened = [&](const Tensor& x) {
    return std::get<0>(layer->forward_with_packed_input(pack(x))).data().sin().mean().view({1});
  };
  expect_like_loop(
      parameters, [&](const Tensor& x) { return opened(x.view({1, 7, 6})); }, batch,
      "aten::sin cannot be mapped");
}

TEST_P(DpnnAnyModel, PaddedAndPackedSequences) {
  const Tensor batch = doubles({6, 7, 6});
  const auto options = nn::LSTMOptions(6, 16).num_layers(2).bidirectional(true).proj_size(5);
  const auto test = [&](auto layer) {
    SCOPED_TRACE(layer->name());
    expect_sequences_like_loop(add(layer), layer->parameters(), batch);
  };
  test(nn::LSTM(options));
  test(LSTM(options));
  test(nn::GRU(6, 16));
  test(RNN(nn::RNNOptions(6, 16).nonlinearity(torch::kReLU).bias(false)));
}

TEST_P(DpnnAnyModel, ATorchScriptModuleThatHasRunBefore) {
  torch::jit::Module module("Block");
  module.register_parameter("weight", add_parameter({8, 8}), /*is_buffer=*/false);
  module.register_parameter("scale", add_parameter({8}), /*is_buffer=*/false);
  module.define(R"(
    def forward(self, x):
        hidden = torch.layer_norm(torch.linear(x, self.weight), [8], self.scale)
        return (hidden * torch.sigmoid(hidden) + x).view(x.size(0), -1)
  )");
  const auto losses = [&](const Tensor& x) { return each(module.forward({x}).toTensor()); };
  const Tensor batch = doubles({5, 3, 8});
  const Warnings warnings;
  const Tensor fresh = clipped_sum(parameters, losses, batch, 1);
  EXPECT_TRUE(warnings.texts.empty());
  EXPECT_LT(distance(fresh, clip_and_sum(rows_by_loop(parameters, losses, batch), 1)), 1e-9);

  module = module.clone(/*inplace=*/true);  // The loop now has TorchScript optimise it.
  const Tensor expected = clip_and_sum(rows_by_loop(parameters, losses, batch), 1);
  EXPECT_LT(distance(clipped_sum(parameters, losses, batch, 1), expected), 1e-9);
}

struct Reverse : torch::autograd::Function<Reverse> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) {
    return x.clone();
  }
  static Tensors backward(torch::autograd::AutogradContext* /*context*/, const Tensors& grads) {
    return {-grads[0]};
  }
};

TEST_P(DpnnAnyModel, WhatCannotBeMappedRunsAloneAndIsNamedOnce) {
  auto router = add(nn::Linear(4, 2));
  std::vector experts{add(Linear(4, 4)), add(Linear(4, 4))};
  const Tensor batch = doubles({6, 3, 4});
  const auto routed = [&](const Tensor& x) {
    const Tensor tokens = x.flatten(0, 1);
    const auto [gate, choice] = router(tokens).softmax(1).max(1, true);
    Tensor output = at::zeros_like(tokens);
    for (const int expert : {0, 1}) {
      const Tensor chosen = choice.flatten().eq(expert);
      output = output.index_put({chosen}, experts[expert](tokens.index({chosen})));
    }
    return each((output * gate).view(x.sizes()));
  };
  expect_like_loop(parameters, routed, batch, "aten::index cannot be mapped");
  expect_like_loop(
      parameters,
      [&](const Tensor& x) { return each(experts[x.sum().item<double>() > -99 ? 1 : 0](x)); },
      batch, "aten::item cannot be mapped");
  expect_like_loop(
      parameters, [&](const Tensor& x) { return each(router(Reverse::apply(experts[0](x)))); },
      batch, "torch::autograd::Function");
  const auto reversed = [&](const Tensor& x) {
    const Tensor hidden = experts[0](x);
    if (hidden.requires_grad()) {
      hidden.register_hook([](const Tensor& grad) { return -grad; });
    }
    return each(router(hidden));
  };
  expect_like_loop(parameters, reversed, batch, "register a hook");
  const Tensor graph = at::eye(3, batch.options()).roll(1, 0).to_sparse();
  expect_like_loop(
      parameters,
      [&](const Tensor& x) { return each(at::mm(graph, router(x.squeeze(0))).unsqueeze(0)); },
      batch, "one sample at a time");
  const auto slope = [&](const Tensor& x) {
    const Tensor point = x.detach().requires_grad_();
    return each(torch::autograd::grad({each(router(point)).sum()}, {point}, {}, true, true)[0]);
  };
  expect_like_loop(parameters, slope, batch, "one sample at a time");
}

TEST_P(DpnnAnyModel, ALayersOutputFromBeforeTheStepIsClippedWithEachSample) {
  auto layer = add(Linear(4, 4));
  const Tensor prompts = doubles({6, 4});  // As many as samples, so that no size gives them away.
  const Tensor batch = doubles({6, 4});
  const Tensor rows = rows_by_loop(
      parameters, [&](const Tensor& x) { return each(x.mm(layer(prompts).t())); }, batch);
  const Tensor classes = layer(prompts);
  const Warnings warnings;
  const Tensor sum =
      clipped_sum(parameters, [&](const Tensor& x) { return each(x.mm(classes.t())); }, batch, 1);
  EXPECT_LT(distance(sum, clip_and_sum(rows, 1)), 1e-9);
}

TEST_P(DpnnAnyModel, ATeacherThatIsNotFrozenAndAutocastKeepTheBatchMapped) {
  auto student = on_device(nn::Linear(16, 16));
  auto teacher = on_device(nn::Linear(16, 16));
  const auto distilled = [&](const Tensor& x) {
    const Tensor scores = student(student(x * student->bias).relu());
    return at::cross_entropy_loss(scores, teacher(x).detach().softmax(1), {}, at::Reduction::None);
  };
  const auto losses = [&](const Tensor& x) { return under_autocast(distilled, x); };
  const Tensor batch = randn({6, 16});
  const Tensor expected = clip_and_sum(rows_by_loop(student->parameters(), losses, batch), 1);
  const Warnings warnings;
  EXPECT_LT(distance(clipped_sum(student->parameters(), losses, batch, 1), expected), 0.05);
  PrivacyEngine engine(student->parameters(), PrivacyEngineOptions(1, 1, 6));
  EXPECT_EQ(engine.backward(losses, batch).scalar_type(), at::kFloat);
  EXPECT_TRUE(warnings.texts.empty());
}

INSTANTIATE_TEST_SUITE_P(, DpnnAnyModel, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
