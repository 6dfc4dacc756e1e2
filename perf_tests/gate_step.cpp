#include "gate_step.h"

#include <ATen/Version.h>

#include <optional>
#include <set>

#include "layers/memory_need.h"
#include "libtorch/runtime.h"

namespace layers {
namespace {

/// A worker holds the step's tensors, and its replay's inputs and outputs.
constexpr double kCopiesInWorker = 3;

std::optional<StepSpec> twin_of(const StepSpec& spec) {
  if (spec.config.variant == Variant::kStandard) {
    return std::nullopt;
  }
  const auto kind = spec.kind == StepKind::kForward ? StepKind::kForward : StepKind::kTrainStep;
  return StepSpec{spec.config.twin(), kind, spec.batch_size};
}

/// These layers choose between their own kernels and LibTorch's by the CPU's instruction set, so
/// their operators on one machine say nothing about those on another.
bool follows_instruction_set(const LayerConfig& config) {
  static const std::set<std::string> kLayers{"conv", "mha", "rnn", "gru", "lstm", "simple_cnn"};
  return perfgate::device().is_cpu() && config.variant != Variant::kStandard &&
         kLayers.contains(config.standard);
}

}  // namespace

void gate_step(const StepSpec& spec, perfgate::Options options) {
  const auto twin = twin_of(spec);
  const double needed = kCopiesInWorker * estimate_bytes(spec) + (twin ? estimate_bytes(*twin) : 0);
  if (const auto reason = perfgate::why_no_room(needed, perfgate::device())) {
    GTEST_SKIP() << "gating this case " << *reason;
  }

  options.params.emplace_back("batch", spec.batch_size);
  for (const auto& [key, value] : spec.config.settings) {
    options.params.emplace_back(key, value);
  }
  if (follows_instruction_set(spec.config)) {
    options.params.emplace_back("isa", at::get_cpu_capability());
  }
  const Step step = make_step(spec, perfgate::device());
  if (twin) {
    options.twin = make_step(*twin, perfgate::device()).run;
  }
  EXPECT_NO_REGRESSION(step.run, options);
}

void gate_way(StepKind way, const LayerConfig& config, std::int64_t batch_size,
              const perfgate::Options& options) {
  gate_step({way == StepKind::kGradsByDpnn ? config : config.twin(), way, batch_size}, options);
}

void gate_private_step(const std::string& model, double max_overhead, Training training) {
  const auto step = make_whole_step(model, training, perfgate::device());
  step();  // The first has a trial for mixing.
  perfgate::Options options;
  options.twin = make_whole_step(model, Training::kPlain, perfgate::device());
  if (perfgate::device().is_cpu()) {  // No GPU's overhead has been measured.
    options.params.emplace_back("isa", at::get_cpu_capability());
    options.max_overhead = max_overhead;
  }
  EXPECT_NO_REGRESSION(step, options);
}

}  // namespace layers
