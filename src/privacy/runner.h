#pragma once

// Calls the user's losses so that they never see two samples: as a map over batches of one, or,
// where an operator cannot be mapped, really on one sample after another.

#include <dpnn/privacy_engine.h>

#include <string>
#include <unordered_set>

#include "privacy/clipping.h"
#include "privacy/side_doors.h"

namespace dpnn::privacy {

struct Job {
  const Trainable* trainable;
  const PrivacyEngine::Losses* losses;
  const Tensors* batch;
  /// Gets the samples' gradients. Without it the run is a trial, with dropout switched off.
  ClippedSum* sum = nullptr;
  Writes writes = Writes::kUndo;
};

class Runner {
 public:
  /// The losses of `count` samples, each computed from its own sample alone.
  at::Tensor apart(const Job& job, std::int64_t first, std::int64_t count);

  struct Together {
    at::Tensor losses;       ///< Undefined if they failed.
    bool is_coarse = false;  ///< Some values have under 24 bits, or may be multiplied as TF32.
  };
  /// A trial of the same samples as an ordinary batch. It gives no gradients.
  Together together(const Job& job, std::int64_t first, std::int64_t count);

  /// Whether any losses have depended on a parameter.
  [[nodiscard]] bool has_trained() const { return has_trained_; }
  [[nodiscard]] bool has_kept_writes() const { return doors_.has_kept_writes(); }
  /// Whether a trial has found a hook. A mapped tensor seems to need no gradient, so losses that
  /// ask before they register one would leave it out. They run alone from then on.
  [[nodiscard]] bool has_hooks() const { return has_hooks_; }
  /// How many different operators the steps have called.
  [[nodiscard]] std::size_t operators() const { return operators_.size(); }

 private:
  /// Undefined, with the reason in `obstacle`, if the losses cannot be mapped.
  at::Tensor mapped(const Job& job, std::int64_t first, std::int64_t count, std::string& obstacle);
  at::Tensor alone(const Job& job, std::int64_t sample);
  void pass(const Job& job, const map::Call& call, c10::function_ref<void()> run);
  void pass_unmapped(const Job& job, const map::Call& call);
  void require_trainable(const Job& job, const at::Tensor& losses);
  void say_once(const std::string& text);

  SideDoors doors_;
  std::unordered_set<const c10::FunctionSchema*> operators_;
  std::unordered_set<std::string> said_;
  bool has_trained_ = false;
  bool has_hooks_ = false;
};

}  // namespace dpnn::privacy
