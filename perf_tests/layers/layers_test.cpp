#include <gtest/gtest.h>
#include <torch/nn/module.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "layers/config.h"
#include "layers/workload.h"

namespace layers {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kBatch = 3;

class LayerFactory : public testing::Test {
 protected:
  void TearDown() override { fs::remove(file_); }

  LayerConfig read(const std::string& layer, const std::string& json) {
    std::ofstream(file_) << json;
    return read_layer_config(file_, layer);
  }

  std::string error_of(const std::string& layer, const std::string& json) {
    try {
      read(layer, json);
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "no error";
  }

  fs::path file_ = fs::path(testing::TempDir()) / ("layers-" + std::to_string(getpid()) + ".json");
};

/// Checks that a train step gives every parameter a gradient, and leaves none behind.
void expect_trains(Workload& workload) {
  auto leaves = workload.module().parameters();
  if (leaves.empty()) {
    leaves.push_back(workload.inputs().front());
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
    const auto printed = c10::str(workload.module());
    EXPECT_NE(printed.find(expected.module), std::string::npos) << printed;
    EXPECT_EQ(workload.module().parameters().size(), expected.parameters);
    EXPECT_EQ(workload.forward().sizes().vec(), expected.output);
    EXPECT_EQ(workload.labels().sizes().vec(), expected.output);
    EXPECT_FALSE(workload.forward().requires_grad());
    expect_trains(workload);
  }
}

TEST_F(LayerFactory, ErrorsNameTheFileThePathAndTheChoices) {
  const auto conv = [](const std::string& keys) {
    return R"({"conv": {"input_shape": [4, 4], "in_channels": 2, "out_channels": 2, )" + keys +
           "}}";
  };
  struct Case {
    std::string json;
    std::string path;
    std::string choices;
  };
  const std::vector<Case> cases{
      {R"({"convolution": {}})", "convolution", "rnn_base"},
      {"{}", "conv", "missing"},
      {conv(R"("bias": true)"), "kernel_size", "missing"},
      {conv(R"("kernel_size": 1, "strides": 2)"), "strides", "padding_mode"},
      {conv(R"("kernel_size": 0)"), "conv.kernel_size", "1"},
      {conv(R"("kernel_size": 1.5)"), "conv.kernel_size", "1.5"},
      {conv(R"("kernel_size": 5)"), "conv.kernel_size", "padded input"},
      {conv(R"("kernel_size": [1, 1, 1])"), "conv.kernel_size", "list of 2"},
      {conv(R"("kernel_size": 1, "groups": 3)"), "conv.groups", "in_channels"},
      {conv(R"("kernel_size": 1, "padding_mode": "wrap")"), "conv.padding_mode", "circular"},
      {conv(R"("kernel_size": 1, "padding": "same", "stride": 2)"), "conv.stride", "same"},
      {conv(R"("kernel_size": 1, "padding": 4, "padding_mode": "reflect")"), "conv.padding",
       "reflect"},
      {R"({"conv": {"input_shape": [], "in_channels": 2, "out_channels": 2, "kernel_size": 1}})",
       "conv.input_shape", "1 to 3"},
      {R"({"layernorm": {"input_shape": [4], "D": 2}})", "layernorm.D", "input_shape"},
      {R"({"instancenorm": {"input_shape": [1], "num_features": 2}})", "instancenorm.input_shape",
       "more than one"},
      {R"({"groupnorm": {"input_shape": [], "num_groups": 4, "num_channels": 6}})",
       "groupnorm.num_groups", "num_channels"},
      {R"({"embedding": {"input_shape": [], "num_embeddings": 4, "embedding_dim": 2,
                         "padding_idx": 4}})",
       "embedding.padding_idx", "-4"},
      {R"({"mha": {"source_seq_len": 1, "targ_seq_len": 1, "embed_dim": 5, "num_heads": 2}})",
       "mha.num_heads", "embed_dim"},
      {R"({"mha": {"source_seq_len": 1, "targ_seq_len": 1, "embed_dim": 4, "num_heads": 2,
                   "kdim": 2}})",
       "mha.kdim", "vdim"},
      {R"({"rnn_base": {"seq_len": 1, "input_size": 1, "hidden_size": 2, "proj_size": 2}})",
       "rnn_base.proj_size", "hidden_size"},
  };
  for (const auto& bad : cases) {
    const auto error = error_of("conv", bad.json);
    for (const auto& part : {file_.string(), bad.path, bad.choices}) {
      EXPECT_NE(error.find(part), std::string::npos) << bad.json << "\n" << error << "\n" << part;
    }
  }
}

TEST_F(LayerFactory, RefusesAnUnknownLayerAndAnEmptyBatch) {
  const auto* json = R"({"layernorm": {"input_shape": [4], "D": 1}})";
  const auto error = error_of("dense", json);
  EXPECT_NE(error.find("dense"), std::string::npos) << error;
  EXPECT_NE(error.find("gsm_linear"), std::string::npos) << error;
  EXPECT_THROW(Workload(read("layernorm", json), 0, at::kCPU), c10::Error);
}

TEST_F(LayerFactory, ListsTheGivenSettingsByKey) {
  const Settings expected{{"D", "1"}, {"input_shape", "[2,4]"}};
  EXPECT_EQ(read("layernorm", R"({"layernorm": {"input_shape": [2, 4], "D": 1}})").settings,
            expected);
}

TEST_F(LayerFactory, OnlyDpnnLayersHaveTwins) {
  EXPECT_EQ(twin_of("gsm_linear"), "linear");
  EXPECT_EQ(twin_of("linear"), std::nullopt);
}

TEST_F(LayerFactory, EveryLayerOfTheShippedConfigsTrains) {
  for (const auto* file : {"cpu.json", "cuda.json"}) {
    for (const auto& layer : layer_names()) {
      SCOPED_TRACE(layer + " in " + file);
      Workload workload(read_layer_config(fs::path(LAYERS_CONFIG_DIR) / file, layer), 2, at::kCPU);
      expect_trains(workload);
    }
  }
}

TEST_F(LayerFactory, TheCudaConfigHasOpacusShapes) {
  if (!fs::exists(OPACUS_CONFIG)) {
    GTEST_SKIP() << "Opacus's config is not at " << OPACUS_CONFIG;
  }
  for (const auto& layer : layer_names()) {
    EXPECT_EQ(read_layer_config(fs::path(LAYERS_CONFIG_DIR) / "cuda.json", layer).settings,
              read_layer_config(OPACUS_CONFIG, layer).settings);
  }
}

}  // namespace
}  // namespace layers
