#pragma once

#include <gtest/gtest.h>

#include "io/system.h"
#include "libtorch/cuda/cuda_device.h"

namespace perfgate::e2e {

/// Skips where there is no GPU, unless the run has asked for one.
class NeedsGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) {
      ASSERT_FALSE(environment_variable("PERFGATE_DEVICE").starts_with("cuda"))
          << "PERFGATE_DEVICE asks for a GPU, but there is none";
      GTEST_SKIP() << "there is no GPU";
    }
  }
};

/// For what only the mock can do: misbehave on request, and take times that are known exactly.
class NeedsMockGpu : public testing::Test {
 protected:
  void SetUp() override {
    Environment environment;
    if (cuda_device_count() > 0) {
      make_cuda_device(0)->describe(environment);
    }
    if (environment.gpu != kMockGpu) {
      GTEST_SKIP() << "it needs the mock GPU: run ci/test-mock-gpu";
    }
  }
};

}  // namespace perfgate::e2e
