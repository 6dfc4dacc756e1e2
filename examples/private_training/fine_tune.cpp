// Fine-tunes all of a pretrained text encoder privately, from the files of export_minilm.py.

#include <dpnn/privacy_engine.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>

#include <cstdio>

namespace {

using torch::Tensor;

constexpr double kBatch = 128;
constexpr std::int64_t kSteps = 40;
constexpr double kEpsilon = 8;
constexpr double kDelta = 1e-5;

struct Classifier {
  Classifier(const std::string& file, std::int64_t classes, torch::Dtype type)
      : encoder(torch::jit::load(file)), head(384, classes) {
    head->to(type);
    for (const Tensor& parameter : encoder.parameters()) {
      parameter.set_data(parameter.to(type));  // Module::to would convert its tables of ids too.
      parameters.push_back(parameter);
    }
    parameters.insert(parameters.end(), {head->weight, head->bias});
  }

  /// The id of padding is 0.
  Tensor scores(const Tensor& ids) {
    const Tensor mask = ids.ne(0);
    const Tensor states = encoder.forward({ids, mask}).toTensor();
    return head((states * mask.unsqueeze(2)).sum(1) / mask.sum(1, true));
  }

  Tensor operator()(const Tensor& ids, const Tensor& labels) {
    return torch::cross_entropy_loss(scores(ids), labels, {}, at::Reduction::None);
  }

  torch::jit::Module encoder;
  torch::nn::Linear head;
  std::vector<Tensor> parameters;
};

Tensor flat(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    tensor = tensor.flatten();
  }
  return torch::cat(tensors);
}

/// How far the engine's noiseless sum is from that of a float64 loop, as a share of the latter.
double distance_from_loop(Classifier& model, Classifier exact, const Tensor& ids,
                          const Tensor& labels) {
  exact.head->weight.detach().copy_(model.head->weight.detach());
  exact.head->bias.detach().copy_(model.head->bias.detach());
  Tensor expected = torch::zeros({}, torch::kDouble);
  for (std::int64_t row = 0; row < ids.size(0); ++row) {
    const Tensor loss = exact(ids.narrow(0, row, 1), labels.narrow(0, row, 1));
    const Tensor grad = flat(torch::autograd::grad({loss}, exact.parameters));
    expected = expected + grad / grad.norm().clamp_min(1);
  }
  dpnn::PrivacyEngine(model.parameters, dpnn::PrivacyEngineOptions(1, 0, 1))
      .backward(model, ids, labels);
  std::vector<Tensor> grads = model.parameters;
  for (Tensor& grad : grads) {
    grad = Tensor(grad.grad());
  }
  return ((flat(grads) - expected).norm() / expected.norm()).item<double>();
}

void fine_tune(const std::string& folder) {
  const torch::jit::Module data = torch::jit::load(folder + "/data.pt");
  const auto tensor = [&](const char* name) { return data.attr(name).toTensor(); };
  const Tensor ids = tensor("ids");
  const Tensor labels = tensor("labels");
  const Tensor test_ids = tensor("test_ids");
  const Tensor test_labels = tensor("test_labels");
  const auto load = [&](torch::Dtype type) {
    return Classifier(folder + "/encoder.pt", labels.max().item<std::int64_t>() + 1, type);
  };
  Classifier model = load(torch::kFloat);
  std::printf("relative distance from the float64 loop: %.1e\n",
              distance_from_loop(model, load(torch::kDouble), test_ids.slice(0, 0, 8),
                                 test_labels.slice(0, 0, 8)));

  // The new head learns faster than the encoder.
  torch::optim::Adam optimizer(std::vector(model.parameters.begin(), model.parameters.end() - 2),
                               1e-4);
  optimizer.add_param_group(
      {model.head->parameters(), std::make_unique<torch::optim::AdamOptions>(2e-2)});
  const double noise = dpnn::noise_multiplier_for(
      kEpsilon, kDelta, kBatch / static_cast<double>(ids.size(0)), kSteps);
  dpnn::PrivacyEngine engine(model.parameters,
                             dpnn::PrivacyEngineOptions(1, noise, kBatch).max_physical_batch(64));
  while (engine.steps() < kSteps) {
    engine.sample_and_backward(model, ids, labels);
    optimizer.step();
  }

  const torch::NoGradGuard no_grad;
  const Tensor right = model.scores(test_ids).argmax(1).eq(test_labels);
  std::printf("noise %.2f, epsilon %.2f, test accuracy %.1f%%\n", noise, engine.epsilon(kDelta),
              100 * right.to(torch::kDouble).mean().item<double>());
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) {
    std::fputs("usage: fine_tune FOLDER, which export_minilm.py has written\n", stderr);
    return 2;
  }
  try {
    fine_tune(words[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fine_tune: %s\n", error.what());
    return 1;
  }
}
