// The pre-merge tier: steps of a few milliseconds, and three whole private ones.

#include "gate_step.h"

namespace layers {
namespace {

constexpr std::int64_t kBatchSize = 64;
/// For the loop over samples, whose step would take over 10 ms on a CPU.
constexpr std::int64_t kHalfBatchSize = 32;

/// A GPU has Opacus's own shapes, and large_perf.cpp besides.
LayerConfig config_of(const std::string& layer) {
  return read_layer_config(
      perfgate::device().is_cuda() ? opacus_config_file() : small_config_file(), layer);
}

using Layer = testing::TestWithParam<std::string>;

TEST_P(Layer, Forward) { gate_step({config_of(GetParam()), StepKind::kForward, kBatchSize}); }

TEST_P(Layer, TrainStep) { gate_step({config_of(GetParam()), StepKind::kTrainStep, kBatchSize}); }

INSTANTIATE_TEST_SUITE_P(Layers, Layer, testing::ValuesIn(layer_names()), name_of_parameter);

class PerSample : public Layer {
 protected:
  static void gate(StepKind way) {
    gate_way(way, config_of(with_grad_samples(GetParam())), kHalfBatchSize);
  }
};

TEST_P(PerSample, Loop) { gate(StepKind::kGradsByLoop); }

TEST_P(PerSample, Vmap) { gate(StepKind::kGradsByVmap); }

TEST_P(PerSample, Dpnn) { gate(StepKind::kGradsByDpnn); }

INSTANTIATE_TEST_SUITE_P(Ways, PerSample, testing::Values("conv"), name_of_parameter);

TEST(Embedding, SparseTrainStep) {
  gate_step({config_of("gsm_embedding"), StepKind::kSparseTrainStep, kBatchSize});
}

TEST(PrivateStep, Mlp) { gate_private_step("mlp", 1.5); }

TEST(PrivateStep, Cnn) { gate_private_step("cnn", 1.4); }

TEST(PrivateStep, StockCnn) { gate_private_step("cnn", 1.4, Training::kPrivateStock); }

}  // namespace
}  // namespace layers
