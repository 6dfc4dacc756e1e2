#include "support/samples.h"

namespace perfgate {
namespace {

constexpr double kStepNs = 1e6;

std::int64_t add_tensor(Trace& trace, const Sizes& sizes, std::vector<Place>& places) {
  Sizes strides(sizes.size(), 1);
  for (std::size_t axis = sizes.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * sizes[axis];
  }
  places.push_back({.storage = trace.storages++});
  trace.tensors.push_back({.dtype = "float", .item_bytes = 4, .sizes = sizes, .strides = strides});
  return std::ssize(trace.tensors) - 1;
}

}  // namespace

Call& add_step(Trace& trace, const std::string& op, const std::vector<Sizes>& inputs,
               const std::vector<Sizes>& outputs) {
  Step& step = trace.steps.emplace_back();
  step.call = std::ssize(trace.calls);
  Call& call = trace.calls.emplace_back();
  call.op = op;
  for (const Sizes& sizes : inputs) {
    call.args.push_back({"tensor", std::to_string(add_tensor(trace, sizes, step.inputs))});
  }
  for (const Sizes& sizes : outputs) {
    call.outputs.push_back(add_tensor(trace, sizes, step.outputs));
  }
  return call;
}

Rounds steady_rounds(double case_scale, double replay_scale, double probe_scale) {
  constexpr std::size_t kRounds = 24;
  Rounds rounds;
  rounds[series::kCase].assign(kRounds, kStepNs * case_scale);
  rounds[series::kReplay].assign(kRounds, kStepNs * replay_scale);
  for (const char* probe : series::kProbes) {
    rounds[probe].assign(kRounds, kStepNs * probe_scale);
  }
  return rounds;
}

Baseline sample_baseline() {
  Baseline baseline;
  baseline.id.test = "Linear.Step";
  baseline.binary = "layers";
  baseline.recorded = "2025-01-01T00:00:00Z";
  baseline.environment = {"cpu", "2.13.0", "mkl", "AVX2", "Chip A", "", "Release", "glibc"};
  baseline.settings = {{"mkldnn", "on"}};
  baseline.memory = {.peak_bytes = 100'000,
                     .total_bytes = 400'000,
                     .first_call_bytes = 200'000,
                     .output_peak_bytes = 50'000,
                     .allocations = 10};
  add_step(baseline.trace, "aten::mm", {{8, 16}, {16, 32}}, {{8, 32}});
  baseline.trace.steps.assign(10, Step(baseline.trace.steps.front()));
  baseline.trace_hash = hash_trace(baseline.trace);
  baseline.work = count_work(baseline.trace);
  for (const auto& [name, times] : steady_rounds()) {
    baseline.time.series_ns[name] = kStepNs;
    baseline.iterations[name] = 1;
  }
  const std::vector<double> ratios{0.995, 1.005, 0.99, 1.01, 1, 1, 0.995, 1.005, 1, 1};
  baseline.time.replay = {.shares = {{series::kReplay, 1}}, .ratios = ratios};
  baseline.time.probes = {.shares = {{series::kProbes.front(), 1}}, .ratios = ratios};
  baseline.profile = {{"aten::mm", 0.9}, {kOutsideOperators, 0.1}};
  return baseline;
}

}  // namespace perfgate
