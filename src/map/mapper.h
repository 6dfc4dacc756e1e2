#pragma once

#include <string>

#include "map/intercept.h"
#include "map/sample_axis.h"
#include "map/sequences.h"

namespace dpnn::map {

/// Runs each operator that is written for one sample on all of them: by one of dpnn's rules, or
/// else by vmap, with dense per-sample gradients for any parameter that it takes.
class Mapper {
 public:
  explicit Mapper(std::int64_t samples) : axis_(samples) {}

  [[nodiscard]] const SampleAxis& axis() const { return axis_; }
  /// For an Interception. Throws if the operator cannot be mapped.
  void run(const Call& call);
  /// What the losses returned, for all samples.
  [[nodiscard]] Tensor result(const Tensor& losses) const;

  /// Whether the losses have been told a value that all samples have.
  [[nodiscard]] bool has_read() const { return has_read_; }
  /// The first operator that threw.
  [[nodiscard]] const std::string& failed() const { return failed_; }
  /// An operator for which vmap had no rule, and which it ran in a loop over the samples.
  [[nodiscard]] const std::string& looped() const { return looped_; }

 private:
  void map(const Call& call);
  /// Leaves the arguments in place if it fails.
  bool try_to_decompose(const Call& call);
  void give_rows_to_parameters(const Call& call) const;

  SampleAxis axis_;
  Sequences sequences_;
  std::string failed_;
  std::string looped_;
  bool has_read_ = false;
};

}  // namespace dpnn::map
