#pragma once

#include <string>
#include <vector>

#include "judge/call_metrics.h"
#include "store/snapshot.h"

namespace perfgate {

/// What a branch has accepted for one case, with a reason that the base does not have. A comparison
/// raises the base build's measurements by as much, and judges what is left over.
class Acceptance {
 public:
  /// Takes the baselines of `here` if they have such a reason, and otherwise those of every class
  /// with the same kind of device. A time that grew by under half of `threshold` needed no reason,
  /// and so is not accepted. The snapshots must outlive it.
  Acceptance(const Snapshot& base, const Snapshot& branch, const CaseId& id,
             const Environment& here, double threshold);

  [[nodiscard]] bool has_reason() const { return !edits_.empty(); }

  [[nodiscard]] Memory raise(const Memory& base) const;
  void raise(Timings& base) const;
  /// Gives by how much.
  CallGrowth raise(CallSummary& base) const;

  /// Restates a judgement of raised measurements against the true ones, and notes what was
  /// accepted.
  void restate(const Memory& base, CaseResult& result, const CallGrowth& calls = {}) const;

 private:
  struct Edit {
    const Baseline* before;  ///< Null if the branch added it.
    const Baseline* now;
  };

  [[nodiscard]] double time_factor(const std::string& clock) const;

  std::vector<Edit> edits_;
  Environment here_;
  double threshold_;
};

}  // namespace perfgate
