// The nightly tier: Opacus's shapes and batch sizes, where a step can take many seconds.

#include <tuple>

#include "gate_step.h"

namespace layers {
namespace {

/// The batch size of functorch's tutorial.
constexpr std::int64_t kTutorialBatchSize = 64;

/// A worker is silent for some twenty steps, and the largest convolution's takes half a minute.
perfgate::Options patient() { return {.budget_seconds = 600, .timeout_seconds = 3600}; }

LayerConfig config_of(const std::string& layer) {
  return read_layer_config(opacus_config_file(), layer);
}

using LayerAndBatch = std::tuple<std::string, std::int64_t>;

std::string name_with_batch(const testing::TestParamInfo<LayerAndBatch>& info) {
  return std::get<0>(info.param) + "_batch" + std::to_string(std::get<1>(info.param));
}

auto at_every_batch_size(const std::vector<std::string>& names) {
  return testing::Combine(testing::ValuesIn(names), testing::ValuesIn(kOpacusBatchSizes));
}

class Layer : public testing::TestWithParam<LayerAndBatch> {
 protected:
  static void gate(StepKind kind) {
    const auto& [layer, batch_size] = GetParam();
    gate_step({config_of(layer), kind, batch_size}, patient());
  }
};

TEST_P(Layer, Forward) { gate(StepKind::kForward); }

TEST_P(Layer, TrainStep) { gate(StepKind::kTrainStep); }

INSTANTIATE_TEST_SUITE_P(Nightly, Layer, at_every_batch_size(layer_names()), name_with_batch);

using Embedding = Layer;

TEST_P(Embedding, SparseTrainStep) { gate(StepKind::kSparseTrainStep); }

INSTANTIATE_TEST_SUITE_P(Nightly, Embedding, at_every_batch_size({"gsm_embedding"}),
                         name_with_batch);

class PerSample : public testing::TestWithParam<std::string> {
 protected:
  static void gate(StepKind way) {
    const std::string& model = GetParam();
    gate_way(way, model == "simple_cnn" ? simple_cnn() : config_of(with_grad_samples(model)),
             kTutorialBatchSize, patient());
  }
};

TEST_P(PerSample, Loop) { gate(StepKind::kGradsByLoop); }

TEST_P(PerSample, Vmap) { gate(StepKind::kGradsByVmap); }

TEST_P(PerSample, Dpnn) { gate(StepKind::kGradsByDpnn); }

INSTANTIATE_TEST_SUITE_P(Nightly, PerSample,
                         testing::Values("linear", "conv", "layernorm", "instancenorm", "groupnorm",
                                         "embedding", "simple_cnn"),
                         name_of_parameter);

TEST(PrivateStep, Transformer) { gate_private_step("transformer", 1.3); }

TEST(NightlyDpSgd, Step) {
  gate_step({simple_cnn(), StepKind::kDpSgdStep, kTutorialBatchSize}, patient());
}

}  // namespace
}  // namespace layers
