#pragma once

// The engine's noiseless result, and the same by one backward pass for each sample.

#include <dpnn/dpnn.h>
#include <torch/types.h>

#include <algorithm>
#include <iterator>

#include "oracle.h"

namespace dpnn::test {

inline Tensor flat_grads(const Tensors& parameters) {
  Tensors parts;
  for (const Tensor& parameter : parameters) {
    const Tensor grad = parameter.grad().defined() ? parameter.grad() : at::zeros_like(parameter);
    parts.push_back(grad.to_dense().flatten().to(at::kCPU, at::kDouble));
  }
  return at::cat(parts);
}

/// `losses` takes the one tensor of a batch.
inline Tensor clipped_sum(const Tensors& parameters, auto&& losses, const Tensor& batch,
                          double max_norm, std::optional<std::int64_t> most = std::nullopt) {
  PrivacyEngine(parameters, PrivacyEngineOptions(max_norm, 0, 1).max_physical_batch(most))
      .backward(losses, batch);
  return flat_grads(parameters);
}

/// [batch, all values]
inline Tensor rows_by_loop(const Tensors& parameters, auto&& losses, const Tensor& batch) {
  Tensors rows;
  for (const Tensor& sample : batch.split(1)) {
    for (const Tensor& parameter : parameters) {
      parameter.mutable_grad().reset();
    }
    losses(sample).sum().backward();
    rows.push_back(flat_grads(parameters));
  }
  return at::stack(rows);
}

inline Tensor clip_and_sum(const Tensor& rows, double max_norm) {
  return (rows * (max_norm / rows.norm(2, 1, true)).clamp_max(1)).sum(0);
}

inline double distance(const Tensor& one, const Tensor& other) {
  return (one - other).norm().item<double>();
}

/// Collects the engine's warnings while it lives.
class Warnings : public c10::WarningHandler {
 public:
  void process(const c10::Warning& warning) override { texts.push_back(warning.msg()); }

  std::vector<std::string> texts;

 private:
  c10::WarningUtils::WarningHandlerGuard installed_{this};
};

/// Holds the engine to the loop, with half of the samples clipped. `slow` is part of the one
/// warning that it must give, or empty if it must run the whole batch at once.
inline void expect_like_loop(const Tensors& parameters, auto&& losses, const Tensor& batch,
                             const std::string& slow = "") {
  const Tensor rows = rows_by_loop(parameters, losses, batch);
  const auto max_norm = rows.norm(2, 1).median().template item<double>();
  ASSERT_GT(max_norm, 0);
  const Warnings warnings;
  PrivacyEngine engine(parameters, PrivacyEngineOptions(max_norm, 0, 1));
  for (int again = 0; again < 2; ++again) {
    engine.backward(losses, batch);
    EXPECT_LT(distance(flat_grads(parameters), clip_and_sum(rows, max_norm)), 1e-9 * max_norm);
  }
  ASSERT_EQ(warnings.texts.size(), slow.empty() ? 0 : 1) << testing::PrintToString(warnings.texts);
  if (!slow.empty()) {
    EXPECT_NE(warnings.texts.front().find(slow), std::string::npos) << warnings.texts.front();
  }
}

/// One loss for each sample, whose gradient differs at every element of the output.
inline Tensor each(const Tensor& output) {
  return output.add(1).sin().reshape({output.size(0), -1}).sum(1);
}

/// A fixture whose layers and data are float64.
class InFloat64 : public OnDevice {
 protected:
  template <class Layer>
  Layer add(Layer layer) {
    layer->to(at::Device(GetParam()), at::kDouble);
    std::ranges::copy(layer->parameters(), std::back_inserter(parameters));
    return layer;
  }
  Tensor add_parameter(at::IntArrayRef sizes) {
    return parameters.emplace_back(doubles(sizes).requires_grad_());
  }
  static Tensor doubles(at::IntArrayRef sizes) { return randn(sizes).to(at::kDouble); }
  static Tensor integers(std::int64_t below, at::IntArrayRef sizes) {
    return torch::randint(below, sizes, at::kLong).to(GetParam());
  }

  Tensors parameters;
};

using Losses = std::function<Tensor(const Tensor&)>;

}  // namespace dpnn::test
