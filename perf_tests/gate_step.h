#pragma once

// What the pre-merge and nightly perf cases share.

#include <perfgate/core.h>

#include <string>

#include "layers/steps.h"
#include "layers/whole_steps.h"

namespace layers {

/// Gates the step, with its shapes as declared parameters. A dpnn model's step is timed beside the
/// plain one of its torch::nn twin. Skips the test if all that would not fit in memory.
void gate_step(const StepSpec& spec, perfgate::Options options = {});

/// Gates one of the three ways to per-sample gradients. `config` is the dpnn model's.
void gate_way(StepKind way, const LayerConfig& config, std::int64_t batch_size,
              const perfgate::Options& options = {});

/// Gates a whole private step of a model in layers/whole_steps.h, with the plain one as its twin.
void gate_private_step(const std::string& model, double max_overhead,
                       Training training = Training::kPrivate);

/// Names a test's instance for its parameter.
inline std::string name_of_parameter(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace layers
