// Trains a classifier to a target ε, on clusters that it makes up.

#include <dpnn/privacy_engine.h>
#include <torch/nn/functional/loss.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>

#include <cstdio>

int main() {
  namespace functional = torch::nn::functional;
  constexpr std::int64_t kSamples = 10'000;
  constexpr std::int64_t kSteps = 300;
  constexpr double kBatch = 200;
  constexpr double kMaxNorm = 1;
  constexpr double kEpsilon = 3;
  constexpr double kDelta = 1e-5;

  torch::manual_seed(0);  // For the data and the weights. It reaches neither sampling nor noise.
  const torch::Tensor centres = 0.7 * torch::randn({5, 20});
  const auto make_data = [&] {
    const torch::Tensor classes = torch::randint(5, {kSamples}, torch::kLong);
    return std::pair(centres.index_select(0, classes) + torch::randn({kSamples, 20}), classes);
  };
  const auto [points, labels] = make_data();

  torch::nn::Sequential model(torch::nn::Linear(20, 32), torch::nn::Tanh(),
                              torch::nn::Linear(32, 5));
  torch::optim::SGD optimizer(model->parameters(), 0.5);
  const double noise = dpnn::noise_multiplier_for(kEpsilon, kDelta, kBatch / kSamples, kSteps);
  dpnn::PrivacyEngine engine(model->named_parameters(),
                             dpnn::PrivacyEngineOptions(kMaxNorm, noise, kBatch));
  const auto losses = [&](const torch::Tensor& x, const torch::Tensor& y) {
    return functional::cross_entropy(model->forward(x), y,
                                     functional::CrossEntropyFuncOptions().reduction(torch::kNone));
  };
  while (engine.steps() < kSteps) {
    engine.sample_and_backward(losses, points, labels);
    optimizer.step();
  }

  const auto [test_points, test_labels] = make_data();
  const torch::Tensor right = model->forward(test_points).argmax(1).eq(test_labels);
  std::printf("noise %.2f, epsilon %.2f, test accuracy %.1f%%\n", noise, engine.epsilon(kDelta),
              100 * right.to(torch::kDouble).mean().item<double>());
}
