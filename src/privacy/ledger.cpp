#include "privacy/ledger.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "privacy/composition.h"

namespace dpnn::privacy {
namespace {

/// One float64 vector: the format's version, the two counts, and for each run its sample rate,
/// noise, steps and engine. Version 1 has no engines.
constexpr const char* kStateKey = "dpnn_privacy_engine";
constexpr double kStateVersion = 2;
constexpr std::size_t kHeaderValues = 3;

}  // namespace

std::int64_t& Ledger::steps_of(std::vector<Run>& runs, const Run& run) {
  const auto found = std::ranges::find_if(runs, [&](const Run& other) {
    return other.engine == run.engine && other.phase.sample_rate == run.phase.sample_rate &&
           other.phase.noise_multiplier == run.phase.noise_multiplier;
  });
  if (found != runs.end()) {
    return found->phase.steps;
  }
  return runs.emplace_back(run).phase.steps = 0;
}

void Ledger::note_draw(std::int64_t size) { drawn_.push_back({size}); }

void Ledger::note_attempt(std::int64_t size) {
  if (const auto draw = std::ranges::find(drawn_, size, &Draw::size); draw != drawn_.end()) {
    draw->was_attempted = true;
  }
}

void Ledger::note_use(std::int64_t size) {
  if (const auto draw = std::ranges::find(drawn_, size, &Draw::size); draw == drawn_.end()) {
    ++undrawn_steps_;
  } else {
    passed_over_ += std::ranges::count_if(drawn_.begin(), draw, [](const Draw& skipped) {
      return skipped.was_attempted || !skipped.may_be_dropped;
    });
    const bool may_be_another = draw->may_be_dropped;
    drawn_.erase(drawn_.begin(), std::next(draw));
    // The user may have dropped that one, and used a new one of the same size.
    const auto next = std::ranges::find(drawn_, false, &Draw::may_be_dropped);
    if (may_be_another && next != drawn_.end() && next->size == size) {
      next->may_be_dropped = true;
    }
  }
}

void Ledger::note_step(double sample_rate, double noise_multiplier) {
  ++steps_of(runs_, {engine_, {sample_rate, noise_multiplier}});
}

std::int64_t Ledger::steps() const {
  std::int64_t steps = 0;
  for (const Run& run : runs_) {
    steps += run.phase.steps;
  }
  return steps;
}

double Ledger::epsilon(double delta) const {
  TORCH_CHECK(
      undrawn_steps_ == 0, "dpnn::PrivacyEngine::epsilon: ", undrawn_steps_, " of ", steps(),
      " steps were on a batch that sample() did not draw, so no epsilon holds for them. Use "
      "sample_and_backward(), or give backward() the rows of one sample() each time");
  TORCH_CHECK(
      passed_over_ == 0, "dpnn::PrivacyEngine::epsilon: ", passed_over_,
      " batches from sample() were passed over, so the others were no longer drawn at "
      "random. Take a step on every batch in its turn, however large or empty it is, or use "
      "sample_and_backward()");
  std::vector<Run> joined;
  for (const Run& run : runs_) {
    steps_of(joined, {0, run.phase}) += run.phase.steps;
  }
  std::vector<Phase> phases(joined.size());
  std::ranges::transform(joined, phases.begin(), &Run::phase);
  return composed_epsilon(phases, delta);
}

void Ledger::save(torch::serialize::OutputArchive& archive) const {
  std::vector<double> values{kStateVersion, static_cast<double>(undrawn_steps_),
                             static_cast<double>(passed_over_)};
  for (const auto& [engine, phase] : runs_) {
    values.insert(values.end(), {phase.sample_rate, phase.noise_multiplier,
                                 static_cast<double>(phase.steps), engine});
  }
  archive.write(kStateKey, at::tensor(values, at::kDouble), /*is_buffer=*/true);
}

void Ledger::load(torch::serialize::InputArchive& archive) {
  constexpr const char* kCaller = "dpnn::PrivacyEngine::load: ";
  at::Tensor state;
  TORCH_CHECK(archive.try_read(kStateKey, state, /*is_buffer=*/true), kCaller,
              "the archive has no ", kStateKey, "; it must be one that an engine was saved to");
  TORCH_CHECK(state.scalar_type() == at::kDouble && state.dim() == 1 && state.numel() > 0, kCaller,
              kStateKey, " is not a vector of float64");
  state = state.cpu().contiguous();
  const std::span values(state.const_data_ptr<double>(), state.numel());
  const bool names_engines = values[0] == kStateVersion;
  TORCH_CHECK(names_engines || values[0] == 1, kCaller, kStateKey, " has version ", values[0],
              ", and this release reads versions 1 and ", kStateVersion);
  const std::size_t run_values = names_engines ? 4 : 3;
  TORCH_CHECK(values.size() >= kHeaderValues && (values.size() - kHeaderValues) % run_values == 0,
              kCaller, kStateKey, " is cut short");
  const auto checked = [&](std::size_t index, double most) {
    TORCH_CHECK(values[index] >= 0 && values[index] <= most, kCaller, kStateKey, "[", index,
                "] is ", values[index], "; expected a number from 0 to ", most);
    return values[index];
  };
  const auto count = [&](std::size_t index) { return std::llround(checked(index, 1e15)); };
  Ledger loaded = *this;
  loaded.undrawn_steps_ = std::max<std::int64_t>(undrawn_steps_, count(1));
  loaded.passed_over_ = std::max<std::int64_t>(passed_over_, count(2));
  for (std::size_t index = kHeaderValues; index < values.size(); index += run_values) {
    const Run run{names_engines ? checked(index + 3, 1e16) : static_cast<double>(index),
                  {checked(index, 1), checked(index + 1, 1e308), count(index + 2)}};
    std::int64_t& steps = steps_of(loaded.runs_, run);
    steps = std::max(steps, run.phase.steps);
  }
  for (Draw& draw : loaded.drawn_) {
    draw.may_be_dropped = !draw.was_attempted;
  }
  *this = std::move(loaded);
}

}  // namespace dpnn::privacy
