#pragma once

#include <torch/serialize/archive.h>

#include <cstdint>
#include <deque>
#include <vector>

#include "privacy/loss_distribution.h"

namespace dpnn::privacy {

/// The steps that an engine has taken, and whether each was on a batch that it drew.
class Ledger {
 public:
  void note_draw(std::int64_t size);
  /// A batch is known only by its size. Batches may be drawn ahead.
  void note_step(std::int64_t size, double sample_rate, double noise_multiplier);

  [[nodiscard]] std::int64_t steps() const;
  [[nodiscard]] double epsilon(double delta) const;

  void save(torch::serialize::OutputArchive& archive) const;
  /// Changes nothing if it throws.
  void load(torch::serialize::InputArchive& archive);

 private:
  std::vector<Phase> phases_;
  std::deque<std::int64_t> drawn_;
  std::int64_t undrawn_steps_ = 0;
  std::int64_t skipped_empty_batches_ = 0;
};

}  // namespace dpnn::privacy
