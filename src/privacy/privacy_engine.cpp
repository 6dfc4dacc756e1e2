#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones_like.h>
#include <dpnn/grad_sample.h>
#include <dpnn/privacy_engine.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "privacy/check.h"
#include "privacy/clipping.h"
#include "privacy/ledger.h"
#include "privacy/randomness.h"
#include "privacy/watch.h"

namespace dpnn {
namespace {

using privacy::kEngine;
using privacy::Tensors;
using NamedTensors = torch::OrderedDict<std::string, at::Tensor>;

void check_options(const PrivacyEngineOptions& options) {
  const auto require_positive = [](const char* name, double value) {
    TORCH_CHECK(std::isnormal(value) && value > 0, kEngine, name, " is ", value,
                "; expected a finite number above 0");
  };
  require_positive("max_norm", options.max_norm());
  require_positive("expected_batch_size", options.expected_batch_size());
  if (options.noise_multiplier() != 0) {
    require_positive("noise_multiplier", options.noise_multiplier());
    const double deviation = options.noise_multiplier() * options.max_norm();
    TORCH_CHECK(deviation > 1e-30 && deviation < 1e30, kEngine, "noise_multiplier * max_norm is ",
                deviation, "; expected a number from 1e-30 to 1e30");
  }
  require_positive("max_physical_batch",
                   static_cast<double>(options.max_physical_batch().value_or(1)));
  if (const auto size = options.dataset_size()) {
    TORCH_CHECK(static_cast<double>(*size) >= options.expected_batch_size(), kEngine,
                "dataset_size is ", *size, ", which is under the expected_batch_size of ",
                options.expected_batch_size());
  }
}

/// The tensors without their gradients' switch.
Tensors checked_batch(const Tensors& batch) {
  TORCH_CHECK(!batch.empty(), kEngine, "backward needs the batch's tensors");
  Tensors detached;
  for (const at::Tensor& tensor : batch) {
    TORCH_CHECK(
        tensor.defined() && tensor.dim() > 0, kEngine, "tensor ", detached.size(),
        " of the batch has no axis of samples. Let the losses capture what all samples share");
    TORCH_CHECK(tensor.size(0) == batch.front().size(0), kEngine, "tensor ", detached.size(),
                " of the batch has sizes ", tensor.sizes(), ", but the first has ",
                batch.front().size(0), " samples. Each must have its samples on axis 0");
    TORCH_CHECK(!tensor.grad_fn(), kEngine, "tensor ", detached.size(),
                " of the batch was computed from trainable tensors. Compute it inside the losses, "
                "or detach it");
    detached.push_back(tensor.requires_grad() ? tensor.detach() : tensor);
  }
  return detached;
}

NamedTensors numbered(const Tensors& parameters) {
  NamedTensors named;
  for (const at::Tensor& parameter : parameters) {
    named.insert(std::to_string(named.size()), parameter);
  }
  return named;
}

/// An optimizer's state follows the layout of the parameter.
at::Tensor as_grad_of(const at::Tensor& parameter, const at::Tensor& total) {
  return parameter.is_contiguous() ? total.to(parameter.scalar_type())
                                   : at::empty_like(parameter).copy_(total);
}

}  // namespace

struct PrivacyEngine::State {
  PrivacyEngineOptions options;
  NamedTensors parameters{};
  privacy::Ledger ledger{};
  /// The links of every forward pass that has passed the check.
  std::unordered_set<std::size_t> checked{};

  /// 0 without a dataset_size.
  [[nodiscard]] double sample_rate() const {
    const auto size = options.dataset_size();
    return size ? options.expected_batch_size() / static_cast<double>(*size) : 0;
  }

  /// Also drops every gradient, since an optimizer would apply that of a frozen parameter too.
  [[nodiscard]] privacy::Trainable start_step() const {
    privacy::Trainable trainable;
    for (const auto& parameter : parameters) {
      parameter->mutable_grad().reset();
      detail::release_grad_sample(*parameter);
      if (parameter->requires_grad()) {
        trainable.tensors.push_back(*parameter);
        trainable.names.push_back(parameter.key());
      }
    }
    TORCH_CHECK(!trainable.tensors.empty(), kEngine, "no parameter is trainable");
    for (std::size_t index = 0; index < trainable.tensors.size(); ++index) {
      const at::Tensor& parameter = trainable.tensors[index];
      TORCH_CHECK(parameter.is_floating_point() && parameter.is_leaf(), kEngine,
                  trainable.describe(index), " must be real, and not computed from another tensor");
    }
    return trainable;
  }

  /// Gives the losses.
  at::Tensor add_part(const privacy::Trainable& trainable, const Losses& losses,
                      const Tensors& part, privacy::ClippedSum& sum) {
    auto [values, links, shapes, sorts, is_coarse] = privacy::watch_forward(losses, part);
    TORCH_CHECK(values.requires_grad() || !checked.empty(), kEngine,
                "the losses depend on no trainable parameter. Do not detach them, or compute them "
                "under NoGradGuard");
    auto factors = privacy::collect(trainable, values, at::ones_like(values));
    values = values.detach();
    for (std::size_t index = 0; index < factors.size(); ++index) {
      if (!factors[index].is_empty()) {
        links.push_back(std::hash<std::string>()(trainable.names[index]));
      }
    }
    {
      const privacy::ExactMode exact;
      sum.add(std::move(factors));
    }
    if (values.size(0) > 1 &&
        !std::ranges::all_of(links, [&](std::size_t link) { return checked.contains(link); })) {
      privacy::check_independence(trainable, losses, part);
      checked.insert(links.begin(), links.end());
    }
    return values;
  }
};

PrivacyEngine::PrivacyEngine(const Tensors& parameters, const PrivacyEngineOptions& options)
    : PrivacyEngine(numbered(parameters), options) {}

PrivacyEngine::PrivacyEngine(const NamedTensors& parameters, const PrivacyEngineOptions& options)
    : state_(std::make_unique<State>(State{options})) {
  check_options(options);
  std::unordered_set<const void*> seen;  // A tied parameter is listed for each of its layers.
  for (const auto& parameter : parameters) {
    if (parameter->defined() && seen.insert(parameter->unsafeGetTensorImpl()).second) {
      state_->parameters.insert(parameter.key(), *parameter);
    }
  }
  TORCH_CHECK(!seen.empty(), kEngine, "it was given no parameter");
}

PrivacyEngine::PrivacyEngine(PrivacyEngine&&) noexcept = default;
PrivacyEngine& PrivacyEngine::operator=(PrivacyEngine&&) noexcept = default;
PrivacyEngine::~PrivacyEngine() = default;

at::Tensor PrivacyEngine::sample() {
  const auto size = state_->options.dataset_size();
  TORCH_CHECK(size, kEngine, "sample() needs the option dataset_size");
  at::Tensor rows = privacy::poisson_sample(size.value_or(0), state_->sample_rate());
  state_->ledger.note_draw(rows.size(0));
  return rows;
}

at::Tensor PrivacyEngine::backward(const Losses& losses, const Tensors& batch) {
  const PrivacyEngineOptions& options = state_->options;
  const privacy::Trainable trainable = state_->start_step();
  const Tensors tensors = checked_batch(batch);
  const std::int64_t samples = tensors.front().size(0);
  const std::int64_t most = std::min(options.max_physical_batch().value_or(samples), samples);

  privacy::ClippedSum sum(trainable.tensors, options.max_norm());
  Tensors values;
  for (std::int64_t first = 0; first < samples; first += most) {
    Tensors part = tensors;
    for (at::Tensor& tensor : part) {
      tensor = most == samples ? tensor : tensor.narrow(0, first, std::min(most, samples - first));
    }
    values.push_back(state_->add_part(trainable, losses, part, sum));
  }

  const privacy::ExactMode exact;
  Tensors grads;
  for (std::size_t index = 0; index < trainable.tensors.size(); ++index) {
    privacy::add_noise(sum.total(index), options.noise_multiplier() * options.max_norm(),
                       options.expected_batch_size());
    grads.push_back(as_grad_of(trainable.tensors[index], sum.total(index)));
  }
  state_->ledger.note_step(samples, state_->sample_rate(), options.noise_multiplier());
  for (std::size_t index = 0; index < grads.size(); ++index) {
    trainable.tensors[index].mutable_grad() = grads[index];
  }
  return values.empty() ? at::empty({0}, grads.front().options()) : at::cat(values);
}

std::int64_t PrivacyEngine::steps() const { return state_->ledger.steps(); }

double PrivacyEngine::epsilon(double delta) const { return state_->ledger.epsilon(delta); }

void PrivacyEngine::save(torch::serialize::OutputArchive& archive) const {
  state_->ledger.save(archive);
}

void PrivacyEngine::load(torch::serialize::InputArchive& archive) { state_->ledger.load(archive); }

}  // namespace dpnn
