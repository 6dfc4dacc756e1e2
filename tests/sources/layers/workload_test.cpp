#include <torch/nn/module.h>

#include <string>
#include <vector>

#include "config_fixture.h"
#include "layers/memory_need.h"
#include "layers/per_sample.h"
#include "layers/steps.h"
#include "libtorch/recorder.h"
#include "libtorch/runtime.h"
#include "model/work.h"

namespace layers {
namespace {

constexpr std::int64_t kBatch = 3;
constexpr CnnConfig kSmallCnn{.channels = 2, .hidden_size = 8};

using LayerFactory = WithConfigFile;

LayerConfig small(const std::string& layer) {
  return read_layer_config(small_config_file(), layer);
}

Workload seeded(const LayerConfig& config) {
  perfgate::seed_generators(1);
  return {config, kBatch, at::kCPU};
}

std::string printed_module(const Workload& workload) { return c10::str(*workload.model().module); }

/// The largest difference, as a share of the largest expected value.
double difference(const at::Tensor& actual, const at::Tensor& expected) {
  EXPECT_EQ(actual.sizes(), expected.sizes());
  return ((actual - expected).abs().max() / expected.abs().max()).item<double>();
}

/// With the layer and its data.
double measured_bytes(const StepSpec& spec) {
  const auto device = perfgate::open_device(at::kCPU);
  device->set_counting(true);
  device->reset_peak();
  const auto before = device->memory().live_bytes;
  make_step(spec, at::kCPU).run();
  device->set_counting(false);
  return static_cast<double>(device->memory().peak_bytes - before);
}

/// Checks that a train step gives every parameter a gradient, and leaves none behind.
void expect_trains(Workload& workload) {
  auto leaves = workload.parameters();
  if (leaves.empty()) {
    leaves.push_back(workload.model().inputs.front());
  }
  auto reached = std::make_shared<std::size_t>(0);
  for (const auto& leaf : leaves) {
    leaf.register_hook([reached](const at::Tensor& /*grad*/) { ++*reached; });
  }
  workload.train_step();
  EXPECT_EQ(*reached, leaves.size());
  for (const auto& leaf : leaves) {
    EXPECT_FALSE(leaf.grad().defined());
  }
}

TEST_F(LayerFactory, BuildsEachLayerWithItsOptions) {
  struct Case {
    std::string layer;
    std::string json;
    std::string module;
    Shape output;
    std::size_t parameters;
  };
  const std::vector<Case> cases{
      {"linear",
       R"({"linear": {"input_shape": [2], "in_features": 4, "out_features": 5}})",
       "torch::nn::Linear",
       {kBatch, 2, 5},
       2},
      {"gsm_linear",
       R"({"linear": {"input_shape": [], "in_features": 4, "out_features": 5,
                                    "bias": false}})",
       "dpnn::Linear",
       {kBatch, 5},
       1},
      {"conv",
       R"({"conv": {"input_shape": [9], "in_channels": 2, "out_channels": 4,
                            "kernel_size": 3, "padding": "same", "padding_mode": "reflect"}})",
       "Conv1d",
       {kBatch, 4, 9},
       2},
      {"conv",
       R"({"conv": {"input_shape": [9, 8], "in_channels": 2, "out_channels": 4,
                            "kernel_size": [3, 2], "stride": [2, 1], "padding": [1, 0],
                            "dilation": [1, 3], "groups": 2, "bias": false}})",
       "Conv2d",
       {kBatch, 4, 5, 5},
       1},
      {"conv",
       R"({"conv": {"input_shape": [4, 4, 4], "in_channels": 1, "out_channels": 2,
                            "kernel_size": 2, "padding": "valid"}})",
       "Conv3d",
       {kBatch, 2, 3, 3, 3},
       2},
      {"layernorm",
       R"({"layernorm": {"input_shape": [2, 4, 5], "D": 2}})",
       "LayerNorm([4, 5]",
       {kBatch, 2, 4, 5},
       2},
      {"instancenorm",
       R"({"instancenorm": {"input_shape": [4, 2], "num_features": 5}})",
       "InstanceNorm2d",
       {kBatch, 5, 4, 2},
       0},
      {"groupnorm",
       R"({"groupnorm": {"input_shape": [], "num_groups": 2, "num_channels": 6}})",
       "GroupNorm(2, 6",
       {kBatch, 6},
       2},
      {"embedding",
       R"({"embedding": {"input_shape": [2], "num_embeddings": 9, "embedding_dim": 4,
                                      "padding_idx": -1, "max_norm": null, "sparse": true}})",
       "padding_idx=8",
       {kBatch, 2, 4},
       1},
      {"mha",
       R"({"mha": {"source_seq_len": 5, "targ_seq_len": 2, "embed_dim": 8,
                          "num_heads": 2}})",
       "MultiheadAttention",
       {2, kBatch, 8},
       4},
      {"mha",
       R"({"mha": {"source_seq_len": 5, "targ_seq_len": 2, "embed_dim": 8, "num_heads": 2,
                          "kdim": 4, "vdim": 4, "batch_first": true, "add_bias_kv": true}})",
       "MultiheadAttention",
       {kBatch, 2, 8},
       8},
      {"rnn",
       R"({"rnn_base": {"seq_len": 4, "input_size": 2, "hidden_size": 5,
                               "nonlinearity": "relu"}})",
       "RNN",
       {4, kBatch, 5},
       2},
      {"gru",
       R"({"rnn_base": {"seq_len": 4, "input_size": 2, "hidden_size": 5, "bias": true,
                               "batch_first": true, "bidirectional": true}})",
       "GRU",
       {kBatch, 4, 10},
       8},
      {"lstm",
       R"({"rnn_base": {"seq_len": 4, "input_size": 2, "hidden_size": 5, "num_layers": 2,
                                "proj_size": 2}})",
       "LSTM",
       {4, kBatch, 2},
       6},
  };
  for (const auto& expected : cases) {
    SCOPED_TRACE(expected.json);
    Workload workload(read(expected.layer, expected.json), kBatch, at::kCPU);
    const auto printed = printed_module(workload);
    EXPECT_NE(printed.find(expected.module), std::string::npos) << printed;
    EXPECT_EQ(workload.parameters().size(), expected.parameters);
    EXPECT_EQ(workload.forward().sizes().vec(), expected.output);
    EXPECT_EQ(workload.labels().sizes().vec(), expected.output);
    EXPECT_FALSE(workload.forward().requires_grad());
    expect_trains(workload);
  }
}

TEST_F(LayerFactory, RefusesAnEmptyBatch) {
  EXPECT_THROW(Workload(small("linear"), 0, at::kCPU), c10::Error);
}

TEST_F(LayerFactory, EachNameBuildsItsVariantWithItsTwinsNumbers) {
  for (const auto& name : layer_names()) {
    SCOPED_TRACE(name);
    const auto config = small(name);
    auto workload = seeded(config);
    EXPECT_EQ(printed_module(workload).starts_with("dpnn::"), config.variant != Variant::kStandard);
    EXPECT_LT(difference(workload.forward(), seeded(config.twin()).forward()), 1e-4);
    expect_trains(workload);
    if (config.variant == Variant::kGradSample) {
      EXPECT_EQ(grads_by_dpnn(workload).front().size(0), kBatch);
    } else {
      EXPECT_THROW(grads_by_dpnn(workload), c10::Error);
    }
  }
}

TEST_F(LayerFactory, BatchFirstAttentionMatchesItsTwin) {
  const auto config = read("gsm_dpmha", R"({"mha": {"source_seq_len": 5, "targ_seq_len": 2,
      "embed_dim": 8, "num_heads": 2, "batch_first": true}})");
  EXPECT_LT(difference(seeded(config).forward(), seeded(config.twin()).forward()), 1e-4);
}

TEST(LayerSteps, OnlyTheSparseStepLeavesAnEmbeddingsRowsUnwritten) {
  const auto config = read_layer_config(opacus_config_file(), "gsm_embedding");
  constexpr double kWeightBytes = 4 * 20000 * 100;
  EXPECT_GT(measured_bytes({config, StepKind::kTrainStep, 4}), 5 * kWeightBytes);
  EXPECT_LT(measured_bytes({config, StepKind::kSparseTrainStep, 4}), 3 * kWeightBytes);
}

TEST(LayerSteps, ADpSgdStepMovesEveryWeightAndLeavesNoGradient) {
  auto workload = seeded(simple_cnn(kSmallCnn));
  const auto before = seeded(simple_cnn(kSmallCnn)).parameters();
  workload.dp_sgd_step();
  ASSERT_EQ(before.size(), 8);
  for (std::size_t index = 0; index < before.size(); ++index) {
    const auto& parameter = workload.parameters()[index];
    // Noise reaches even the weights of units that no sample turned on.
    EXPECT_GT(parameter.ne(before[index]).to(at::kFloat).mean().item<double>(), 0.95);
    EXPECT_FALSE(parameter.grad().defined());
  }
}

TEST(LayerSteps, TheMemoryEstimateIsAboveThePeakButNotFarAbove) {
  std::vector<StepSpec> specs{{simple_cnn(), StepKind::kDpSgdStep, 8},
                              {simple_cnn().twin(), StepKind::kGradsByVmap, 8},
                              {simple_cnn().twin(), StepKind::kGradsByLoop, 8}};
  for (const auto& name : layer_names()) {
    specs.push_back({small(name), StepKind::kTrainStep, 64});
  }
  for (const auto& spec : specs) {
    SCOPED_TRACE(spec.config.standard);
    const double peak = measured_bytes(spec);
    EXPECT_GE(estimate_bytes(spec), peak);
    EXPECT_LE(estimate_bytes(spec), 6 * peak);
  }
}

// By its data sheet, an H100 does 67 TFLOP/s in float32, and moves 3.35 TB/s. cuDNN may use TF32,
// at 495 TFLOP/s. The work is counted on one sample and on two, and goes up in a straight line.
TEST(LayerSteps, TheLargeShapesKeepAnH100BusyAndFitItsMemory) {
  for (const std::string name :
       {"linear", "conv", "layernorm", "instancenorm", "groupnorm", "embedding", "mha", "lstm"}) {
    SCOPED_TRACE(name);
    const LayerConfig config = read_layer_config(large_config_file(), name);
    const auto work_at = [&](std::int64_t batch) {
      const Step step = make_step({config, StepKind::kTrainStep, batch}, at::kCPU);
      return perfgate::count_work(perfgate::record_trace(at::kCPU, step.run).trace);
    };
    const perfgate::Work one = work_at(1);
    const perfgate::Work two = work_at(2);
    const auto at_full_size = [&](std::int64_t perfgate::Work::* member) {
      return static_cast<double>(one.*member + (two.*member - one.*member) * (kLargeBatchSize - 1));
    };
    const double rate = name == "conv" || name == "lstm" ? 495e12 : 67e12;
    EXPECT_GT(std::max(at_full_size(&perfgate::Work::flops) / rate,
                       at_full_size(&perfgate::Work::bytes) / 3.35e12),
              0.7e-3);
    const LayerConfig with_rows = read_layer_config(large_config_file(), with_grad_samples(name));
    EXPECT_LT(4 * estimate_bytes({with_rows, StepKind::kTrainStep, kLargeBatchSize}), 60e9);
  }
}

TEST(PerSampleGradients, TheLoopVmapAndDpnnAgree) {
  std::vector<LayerConfig> configs{simple_cnn()};
  for (const auto* name :
       {"linear", "conv", "layernorm", "instancenorm", "groupnorm", "embedding"}) {
    configs.push_back(small(with_grad_samples(name)));
  }
  for (const auto& config : configs) {
    SCOPED_TRACE(config.standard);
    auto dpnn_model = seeded(config);
    auto twin = seeded(config.twin());
    const Tensors by_vmap = grads_by_vmap(twin);
    const Tensors by_loop = grads_by_loop(twin);
    const Tensors by_dpnn = grads_by_dpnn(dpnn_model);
    ASSERT_EQ(by_loop.size(), twin.parameters().size());
    // One scale for all: the loss can leave a bias with a gradient that is only rounding error.
    const double tolerance = 1e-4 * by_loop.front().abs().max().item<double>();
    ASSERT_GT(tolerance, 0);
    for (std::size_t index = 0; index < by_loop.size(); ++index) {
      SCOPED_TRACE(twin.parameter_names()[index]);
      EXPECT_EQ(by_loop[index].size(0), kBatch);
      ASSERT_EQ(by_vmap.at(index).sizes(), by_loop[index].sizes());
      EXPECT_TRUE(by_vmap.at(index).allclose(by_loop[index], 1e-4, tolerance));
      ASSERT_EQ(by_dpnn.at(index).sizes(), by_loop[index].sizes());
      EXPECT_TRUE(by_dpnn.at(index).allclose(by_loop[index], 1e-4, tolerance));
      EXPECT_FALSE(by_vmap[index].requires_grad());
    }
  }
}

TEST(PerSampleGradients, AFailedVmapLeavesLibTorchAsItWas) {
  auto workload = seeded(small("gru"));
  EXPECT_THROW(grads_by_vmap(workload), c10::Error);
  expect_trains(workload);
}

}  // namespace
}  // namespace layers
