#pragma once

// Holds a dpnn layer against a float64 loop of batch-of-one passes through its torch::nn twin.

#include <dpnn/dpnn.h>
#include <gtest/gtest.h>
#include <torch/cuda.h>
#include <torch/nn/modules/linear.h>

#include <array>
#include <string>

namespace dpnn::test {

using at::Tensor;

inline testing::AssertionResult close(const Tensor& actual, const Tensor& expected,
                                      double tolerance = 1e-4) {
  if (actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure() << "sizes " << actual.sizes() << " != " << expected.sizes();
  }
  const auto left = actual.detach().to(at::kCPU, at::kDouble);
  const auto right = expected.detach().to(at::kCPU, at::kDouble);
  if (at::allclose(left, right, tolerance, tolerance)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "off by " << (left - right).abs().max().item<double>();
}

inline testing::AssertionResult is_refused(const Tensor& parameter, const std::string& reason) {
  try {
    dpnn::grad_sample(parameter);
  } catch (const c10::Error& error) {
    return testing::AssertionResult(error.msg().find(reason) != std::string::npos) << error.msg();
  }
  return testing::AssertionFailure() << "grad_sample did not throw";
}

/// A sum over samples, whose gradient differs at every element of the output.
inline Tensor loss_of(const Tensor& output) { return output.sin().sum(); }

/// Models are written once, for a dpnn layer and for its twin.
inline constexpr auto kOnce = [](auto& layer, const Tensor& input) { return layer(input); };
inline constexpr auto kTwice = [](auto& layer, const Tensor& input) {
  return layer(layer(input).tanh());
};

inline torch::nn::Linear float64_twin_of(const dpnn::Linear& layer) {
  torch::nn::Linear twin(layer->options);
  twin->to(at::kDouble);
  const at::NoGradGuard no_grad;
  for (const auto& parameter : layer->named_parameters()) {
    twin->named_parameters()[parameter.key()].copy_(parameter.value());
  }
  return twin;
}

/// The oracle: holds the layer's latest backward against one float64 backward for each sample.
template <class Model>
void expect_rows_match_loop(const dpnn::Linear& layer, const Tensor& input, Model model) {
  auto twin = float64_twin_of(layer);
  for (std::int64_t row = 0; row < input.size(0); ++row) {
    const auto sample = input.detach().narrow(0, row, 1).to(at::kCPU, at::kDouble).requires_grad_();
    twin->zero_grad();
    loss_of(model(twin, sample)).backward();
    if (input.requires_grad()) {
      EXPECT_TRUE(close(input.grad()[row], sample.grad()[0])) << "input, row " << row;
    }
    for (const auto& parameter : layer->named_parameters()) {
      if (parameter->requires_grad()) {
        EXPECT_TRUE(close(dpnn::grad_sample(*parameter)[row],
                          twin->named_parameters()[parameter.key()].grad()))
            << parameter.key() << ", row " << row;
      }
    }
  }
}

/// Runs a backward from zeroed gradients, and checks the output and every gradient.
template <class Model>
void expect_matches_twin(dpnn::Linear& layer, const Tensor& input, Model model) {
  layer->zero_grad();
  const auto output = model(layer, input);
  loss_of(output).backward();
  auto twin = float64_twin_of(layer);
  EXPECT_TRUE(close(output, model(twin, input.detach().to(at::kCPU, at::kDouble))));
  for (const auto& parameter : layer->parameters()) {
    if (parameter.requires_grad()) {
      const auto rows = dpnn::grad_sample(parameter);
      ASSERT_EQ(rows.size(0), input.size(0));
      EXPECT_TRUE(rows.is_contiguous() && !rows.requires_grad());
      EXPECT_EQ(rows.options().device(), parameter.device());
      EXPECT_TRUE(close(rows.sum(0), parameter.grad(), 1e-3));
    }
  }
  expect_rows_match_loop(layer, input, model);
}

/// Runs a test on each device.
class OnDevice : public testing::TestWithParam<at::DeviceType> {
 protected:
  void SetUp() override {
    if (GetParam() == at::kCUDA && !torch::cuda::is_available()) {
      GTEST_SKIP() << "needs a GPU";
    }
    torch::manual_seed(0);
  }

  static dpnn::Linear make_layer(const dpnn::LinearOptions& options = {4, 4}) {
    dpnn::Linear layer(options);
    layer->to(at::Device(GetParam()));
    return layer;
  }

  static Tensor randn(at::IntArrayRef sizes) { return torch::randn(sizes, at::Device(GetParam())); }
};

inline constexpr std::array kDevices{at::kCPU, at::kCUDA};

inline std::string device_name(const testing::TestParamInfo<at::DeviceType>& info) {
  return c10::DeviceTypeName(info.param, /*lower_case=*/true);
}

}  // namespace dpnn::test
