// The layers of Opacus's benchmarks, with the shapes in configs/<device>.json.

#include <perfgate/core.h>

#include <filesystem>
#include <optional>
#include <string>

#include "layers/config.h"
#include "layers/workload.h"

namespace {

constexpr std::int64_t kBatchSize = 64;

layers::LayerConfig config_of(const std::string& layer) {
  const auto* file = perfgate::device().is_cuda() ? "cuda.json" : "cpu.json";
  return layers::read_layer_config(std::filesystem::path(LAYERS_CONFIG_DIR) / file, layer);
}

/// Gates `step` on the named layer, beside the same step on its torch::nn twin if it has one.
template <class Step>
void gate(const std::string& layer, Step step) {
  const auto config = config_of(layer);
  layers::Workload workload(config, kBatchSize, perfgate::device());

  perfgate::Options options{.params = {{"batch", kBatchSize}}};
  for (const auto& [key, value] : config.settings) {
    options.params.emplace_back(key, value);
  }
  std::optional<layers::Workload> twin;
  if (const auto twin_name = layers::twin_of(layer)) {
    auto& built = twin.emplace(config_of(*twin_name), kBatchSize, perfgate::device());
    options.twin = [&] { step(built); };
  }

  EXPECT_NO_REGRESSION([&] { return step(workload); }, options);
}

using Layer = testing::TestWithParam<std::string>;

TEST_P(Layer, Forward) {
  gate(GetParam(), [](layers::Workload& workload) { return workload.forward(); });
}

TEST_P(Layer, TrainStep) {
  gate(GetParam(), [](layers::Workload& workload) { workload.train_step(); });
}

INSTANTIATE_TEST_SUITE_P(Layers, Layer, testing::ValuesIn(layers::layer_names()),
                         [](const auto& layer) { return layer.param; });

}  // namespace
