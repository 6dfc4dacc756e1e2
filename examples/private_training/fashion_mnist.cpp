// Trains the end-to-end CNN of Tramèr and Boneh (ICLR 2021) on Fashion-MNIST, from stock layers.

#include <dpnn/privacy_engine.h>
#include <torch/data/datasets/mnist.h>
#include <torch/nn/functional/loss.h>
#include <torch/nn/modules.h>
#include <torch/optim/sgd.h>

#include <cstdio>

namespace {

namespace nn = torch::nn;
using torch::data::datasets::MNIST;

constexpr double kEpochs = 40;
constexpr double kBatch = 2048;
constexpr double kMaxNorm = 0.1;
constexpr double kEpsilon = 3;
constexpr double kDelta = 1e-5;

void train(const std::string& folder) {
  const MNIST data(folder);
  const MNIST test(folder, MNIST::Mode::kTest);
  const auto pool = nn::MaxPool2dOptions(2).stride(1);
  nn::Sequential model(nn::Conv2d(nn::Conv2dOptions(1, 16, 8).stride(2).padding(2)), nn::Tanh(),
                       nn::MaxPool2d(pool), nn::Conv2d(nn::Conv2dOptions(16, 32, 4).stride(2)),
                       nn::Tanh(), nn::MaxPool2d(pool), nn::Flatten(), nn::Linear(512, 32),
                       nn::Tanh(), nn::Linear(32, 10));
  torch::optim::SGD optimizer(model->parameters(), torch::optim::SGDOptions(4).momentum(0.9));

  const double rate = kBatch / static_cast<double>(data.images().size(0));
  const auto steps = static_cast<std::int64_t>(kEpochs / rate);
  const double noise = dpnn::noise_multiplier_for(kEpsilon, kDelta, rate, steps);
  dpnn::PrivacyEngine engine(
      model->named_parameters(),
      dpnn::PrivacyEngineOptions(kMaxNorm, noise, kBatch).max_physical_batch(256));
  const auto losses = [&](const torch::Tensor& images, const torch::Tensor& labels) {
    return nn::functional::cross_entropy(
        model->forward(images), labels,
        nn::functional::CrossEntropyFuncOptions().reduction(torch::kNone));
  };
  while (engine.steps() < steps) {
    engine.sample_and_backward(losses, data.images(), data.targets());
    optimizer.step();
  }

  const torch::NoGradGuard no_grad;
  const torch::Tensor right = model->forward(test.images()).argmax(1).eq(test.targets());
  std::printf("noise %.2f, epsilon %.2f, test accuracy %.1f%%\n", noise, engine.epsilon(kDelta),
              100 * right.to(torch::kDouble).mean().item<double>());
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) {
    std::fputs("usage: fashion_mnist FOLDER, which has the data set's four files, unzipped\n",
               stderr);
    return 2;
  }
  try {
    train(words[1]);
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "fashion_mnist: %s\n", error.what_without_backtrace());
    return 1;
  }
}
