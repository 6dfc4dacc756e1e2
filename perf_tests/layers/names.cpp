#include "layers/names.h"

#include <algorithm>
#include <array>

#include "layers/config_node.h"

namespace layers {
namespace {

using enum Variant;

constexpr auto kLayers = std::to_array<LayerName>({
    {"linear", "linear", "linear", kStandard},
    {"gsm_linear", "linear", "linear", kGradSample},
    {"conv", "conv", "conv", kStandard},
    {"gsm_conv", "conv", "conv", kGradSample},
    {"layernorm", "layernorm", "layernorm", kStandard},
    {"gsm_layernorm", "layernorm", "layernorm", kGradSample},
    {"instancenorm", "instancenorm", "instancenorm", kStandard},
    {"gsm_instancenorm", "instancenorm", "instancenorm", kGradSample},
    {"groupnorm", "groupnorm", "groupnorm", kStandard},
    {"gsm_groupnorm", "groupnorm", "groupnorm", kGradSample},
    {"embedding", "embedding", "embedding", kStandard},
    {"gsm_embedding", "embedding", "embedding", kGradSample},
    {"mha", "mha", "mha", kStandard},
    {"dpmha", "mha", "mha", kSwitchedOff},
    {"gsm_dpmha", "mha", "mha", kGradSample},
    {"rnn", "rnn", "rnn_base", kStandard},
    {"dprnn", "rnn", "rnn_base", kSwitchedOff},
    {"gsm_dprnn", "rnn", "rnn_base", kGradSample},
    {"gru", "gru", "rnn_base", kStandard},
    {"dpgru", "gru", "rnn_base", kSwitchedOff},
    {"gsm_dpgru", "gru", "rnn_base", kGradSample},
    {"lstm", "lstm", "rnn_base", kStandard},
    {"dplstm", "lstm", "rnn_base", kSwitchedOff},
    {"gsm_dplstm", "lstm", "rnn_base", kGradSample},
});

}  // namespace

std::vector<std::string> layer_names() {
  std::vector<std::string> names(kLayers.size());
  std::ranges::transform(kLayers, names.begin(), &LayerName::name);
  return names;
}

const LayerName& find_layer(std::string_view name) {
  const auto* layer = std::ranges::find(kLayers, name, &LayerName::name);
  if (layer == kLayers.end()) {
    throw std::runtime_error(fmt::format("unknown layer {}; expected one of {}",
                                         ConfigNode::quoted(name), fmt::join(layer_names(), ", ")));
  }
  return *layer;
}

std::string with_grad_samples(std::string_view name) {
  const std::string_view standard = find_layer(name).standard;
  const auto* found = std::ranges::find_if(kLayers, [&](const LayerName& layer) {
    return layer.standard == standard && layer.variant == kGradSample;
  });
  return std::string(found->name);
}

}  // namespace layers
