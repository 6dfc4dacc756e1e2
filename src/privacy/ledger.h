#pragma once

#include <torch/serialize/archive.h>

#include <cstdint>
#include <deque>
#include <vector>

#include "privacy/loss_distribution.h"
#include "privacy/randomness.h"

namespace dpnn::privacy {

/// The steps that a model has been given, and whether each was on the next batch that was drawn.
class Ledger {
 public:
  void note_draw(std::int64_t size);
  // Before and after a step on a batch that the user gathered, which is known only by its size.
  void note_attempt(std::int64_t size);
  void note_use(std::int64_t size);
  void note_step(double sample_rate, double noise_multiplier);

  [[nodiscard]] std::int64_t steps() const;
  [[nodiscard]] double epsilon(double delta) const;

  void save(torch::serialize::OutputArchive& archive) const;
  /// Adds the steps that it does not have yet. Changes nothing if it throws.
  void load(torch::serialize::InputArchive& archive);

 private:
  /// Steps that one engine took. Of two records with the same engine and settings, the shorter is
  /// the start of the longer.
  struct Run {
    double engine = 0;
    Phase phase{};
  };

  struct Draw {
    std::int64_t size = 0;
    /// A loop that resumes from a checkpoint may use the batch that it had fetched ahead, or not.
    bool may_be_dropped = false;
    bool was_attempted = false;
  };

  /// The count of the run that has this one's engine and settings, which is added if it is new.
  static std::int64_t& steps_of(std::vector<Run>& runs, const Run& run);

  double engine_ = secure_name();
  std::vector<Run> runs_;
  std::deque<Draw> drawn_;
  std::int64_t undrawn_steps_ = 0;
  std::int64_t passed_over_ = 0;
};

}  // namespace dpnn::privacy
