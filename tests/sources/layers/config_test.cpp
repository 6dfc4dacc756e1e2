#include <string>
#include <vector>

#include "config_fixture.h"
#include "io/files.h"
#include "support/expect.h"

namespace layers {
namespace {

namespace fs = std::filesystem;

using LayerConfigs = WithConfigFile;

TEST_F(LayerConfigs, ErrorsNameTheFileThePathAndTheChoices) {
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
    const auto error = perfgate::error_of([&] { read("conv", bad.json); });
    for (const auto& part : {file_.string(), bad.path, bad.choices}) {
      EXPECT_NE(error.find(part), std::string::npos) << bad.json << "\n" << error << "\n" << part;
    }
  }
}

TEST_F(LayerConfigs, RefusesAnUnknownLayer) {
  EXPECT_ERROR(read("dense", "{}"), "dense", "gsm_linear");
}

TEST_F(LayerConfigs, ListsTheGivenSettingsByKey) {
  const Settings expected{{"D", "1"}, {"eps", "0.123456789"}, {"input_shape", "[2,4]"}};
  const auto* json = R"({"layernorm": {"input_shape": [2, 4], "D": 1, "eps": 0.123456789}})";
  EXPECT_EQ(read("layernorm", json).settings, expected);
}

TEST_F(LayerConfigs, ANameGivesItsTwinAndItsVariant) {
  EXPECT_EQ(layer_names().size(), 24);
  for (const auto& name : layer_names()) {
    const LayerName& layer = find_layer(name);
    const auto prefix = name.substr(0, name.size() - layer.standard.size());
    EXPECT_TRUE(name.ends_with(layer.standard)) << name;
    EXPECT_EQ(layer.variant == Variant::kStandard, prefix.empty()) << name;
    EXPECT_EQ(layer.variant == Variant::kGradSample, prefix.starts_with("gsm_")) << name;
  }
  EXPECT_EQ(with_grad_samples("conv"), "gsm_conv");
  EXPECT_EQ(with_grad_samples("dpgru"), "gsm_dpgru");
}

TEST_F(LayerConfigs, TheShippedFileHasOpacusShapes) {
  if (!fs::exists(OPACUS_CONFIG)) {
    GTEST_SKIP() << "Opacus's config is not at " << OPACUS_CONFIG;
  }
  for (const auto& layer : layer_names()) {
    EXPECT_EQ(read_layer_config(opacus_config_file(), layer).settings,
              read_layer_config(OPACUS_CONFIG, layer).settings);
  }
}

}  // namespace
}  // namespace layers
