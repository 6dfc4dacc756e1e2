#include "privacy/check.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/stack.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace dpnn::privacy {
namespace {

/// So many random losses of a sound model are all above as many others once in 600 million times.
constexpr int kDraws = 16;

/// LibTorch's default generators for the devices in use, as they were at the start.
class Generators {
 public:
  explicit Generators(const Tensors& tensors) {
    std::vector<at::Device> devices{at::kCPU};
    for (const at::Tensor& tensor : tensors) {
      if (std::ranges::count(devices, tensor.device()) == 0) {
        devices.push_back(tensor.device());
      }
    }
    for (const at::Device device : devices) {
      at::Generator generator = at::globalContext().defaultGenerator(device);
      const std::scoped_lock lock(generator.mutex());
      states_.emplace_back(generator, generator.get_state());
    }
  }

  void rewind() {
    for (auto& [generator, state] : states_) {
      const std::scoped_lock lock(generator.mutex());
      generator.set_state(state);
    }
  }

 private:
  std::vector<std::pair<at::Generator, at::Tensor>> states_;
};

at::Tensor on_host(const at::Tensor& losses) { return losses.to(at::kCPU, at::kDouble); }

/// For each sample, how far the range of its losses in one list lies outside that in the other.
at::Tensor gaps(const Tensors& some, const Tensors& others) {
  const auto [least, most] = at::stack(some).aminmax(0);
  const auto [other_least, other_most] = at::stack(others).aminmax(0);
  return at::maximum(least - other_most, other_least - most);
}

/// A rounding can tip one sample over a threshold, such as that of its choice of an expert.
bool are_many(const at::Tensor& flags) {
  return 4 * flags.sum().item<std::int64_t>() > flags.size(0);
}

/// How far the losses move when the parameters' last bits do. Where large terms cancel, that is
/// far.
double rounding_of(const Tensors& parameters, c10::function_ref<at::Tensor()> seeded_losses) {
  const at::Tensor before = seeded_losses();
  Tensors saved;
  const auto restore = c10::make_scope_exit([&] {
    for (std::size_t index = 0; index < saved.size(); ++index) {
      parameters[index].detach().copy_(saved[index]);
    }
  });
  for (const at::Tensor& parameter : parameters) {
    saved.push_back(parameter.detach().clone());
    parameter.detach().mul_(1 + 1e-6);
  }
  return seeded_losses().sub(before).abs().nan_to_num(0, 0, 0).mean().item<double>();
}

}  // namespace

void require_no_mixing(Runner& runner, const Job& trial, std::int64_t count) {
  Generators generators(trial.trainable->tensors);
  const auto restore = c10::make_scope_exit([&] { generators.rewind(); });
  Tensors together;
  Tensors apart;
  at::Tensor moved;
  for (int draw = 0; draw < kDraws; ++draw) {
    const auto [losses, is_coarse] = runner.together(trial, 0, count);
    if (!losses.defined()) {  // They are written for one sample, and so mean nothing else.
      return;
    }
    together.push_back(on_host(losses));
    apart.push_back(on_host(runner.apart(trial, 0, count)));
    const at::Tensor sizes = together.front().abs().nan_to_num(0, 0, 0);
    moved = gaps(together, apart) > (is_coarse ? 5e-2 : 1e-3) * (sizes + sizes.median() + 1e-3);
    if (!are_many(moved)) {
      return;
    }
  }
  const double rounding = rounding_of(trial.trainable->tensors, [&] {
    generators.rewind();
    return on_host(runner.apart(trial, 0, count));
  });
  if (are_many(moved & (gaps(together, apart) > 20 * rounding))) {
    throw Refusal(
        "a sample's loss changed when other samples were dropped. Each sample is run alone, so the "
        "model would learn something else than in a batch. Compute each loss from its own sample: "
        "divide by its own count of labels and not by the batch's count or size, transpose the "
        "input "
        "of a time-first layer, and use no statistic of the batch, as BatchNorm in training does");
  }
}

}  // namespace dpnn::privacy
