#include "privacy/ledger.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "privacy/composition.h"

namespace dpnn::privacy {
namespace {

constexpr std::size_t kMostDrawnAhead = 1 << 20;
/// One float64 vector: the format's version, the two counts, and three values for each phase.
constexpr const char* kStateKey = "dpnn_privacy_engine";
constexpr double kStateVersion = 1;
constexpr std::size_t kHeaderValues = 3;

}  // namespace

void Ledger::note_draw(std::int64_t size) {
  drawn_.push_back(size);
  if (drawn_.size() > kMostDrawnAhead) {
    drawn_.pop_front();
  }
}

void Ledger::note_step(std::int64_t size, double sample_rate, double noise_multiplier) {
  if (const auto draw = std::ranges::find(drawn_, size); draw == drawn_.end()) {
    ++undrawn_steps_;
  } else {
    skipped_empty_batches_ += std::count(drawn_.begin(), draw, 0);
    drawn_.erase(drawn_.begin(), std::next(draw));
  }
  if (phases_.empty() || phases_.back().sample_rate != sample_rate ||
      phases_.back().noise_multiplier != noise_multiplier) {
    phases_.push_back({sample_rate, noise_multiplier, 0});
  }
  ++phases_.back().steps;
}

std::int64_t Ledger::steps() const {
  std::int64_t steps = 0;
  for (const Phase& phase : phases_) {
    steps += phase.steps;
  }
  return steps;
}

double Ledger::epsilon(double delta) const {
  TORCH_CHECK(
      undrawn_steps_ == 0, "dpnn::PrivacyEngine::epsilon: ", undrawn_steps_, " of ", steps(),
      " steps were on a batch that sample() did not draw, so no epsilon holds for them. Set "
      "dataset_size, and give backward() the rows of one sample() each time");
  TORCH_CHECK(skipped_empty_batches_ == 0, "dpnn::PrivacyEngine::epsilon: ", skipped_empty_batches_,
              " empty batches from sample() were skipped, which tells that they were empty. Call "
              "backward() and step the optimizer for those too");
  return composed_epsilon(phases_, delta);
}

void Ledger::save(torch::serialize::OutputArchive& archive) const {
  std::vector<double> values{kStateVersion, static_cast<double>(undrawn_steps_),
                             static_cast<double>(skipped_empty_batches_)};
  for (const auto& [rate, noise, steps] : phases_) {
    values.insert(values.end(), {rate, noise, static_cast<double>(steps)});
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
  TORCH_CHECK(values[0] == kStateVersion, kCaller, kStateKey, " has version ", values[0],
              ", and this release reads version ", kStateVersion);
  TORCH_CHECK(values.size() % 3 == 0, kCaller, kStateKey, " is cut short");
  const auto checked = [&](std::size_t index, double most) {
    TORCH_CHECK(values[index] >= 0 && values[index] <= most, kCaller, kStateKey, "[", index,
                "] is ", values[index], "; expected a number from 0 to ", most);
    return values[index];
  };
  const auto count = [&](std::size_t index) { return std::llround(checked(index, 1e15)); };
  Ledger loaded;
  loaded.undrawn_steps_ = count(1);
  loaded.skipped_empty_batches_ = count(2);
  for (std::size_t index = kHeaderValues; index < values.size(); index += 3) {
    loaded.phases_.push_back({checked(index, 1), checked(index + 1, 1e308), count(index + 2)});
  }
  *this = std::move(loaded);
}

}  // namespace dpnn::privacy
