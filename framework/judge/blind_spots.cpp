#include "judge/blind_spots.h"

#include <algorithm>

#include "judge/processes.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

/// A step with no operator is idle if it takes less than a few function calls do, or if it had
/// operators and has become far faster than any real improvement makes it.
constexpr double kIdleNs = 10;
constexpr double kIdleSpeedUp = 100;

std::optional<Remark> find_idleness(const Trial& trial) {
  const Reference& before = trial.reference;
  const double step_ns = typical_step_ns(trial.timings);
  const TimeBaseline* const stored = before.find_clock(metric::kTime);
  const std::optional<Outline>& did = before.nearest_outline();
  const bool lost_its_work =
      stored != nullptr && did && did->steps > 0 && step_ns * kIdleSpeedUp < stored->step_ns();
  return trial.evidence.outline.steps == 0 && (step_ns < kIdleNs || lost_its_work)
             ? std::optional(Remark{Remark::kIdle, {}, {step_ns}})
             : std::nullopt;
}

std::optional<Remark> find_hidden_kernels(const Trial& trial) {
  if (!trial.timings.back().launch_bound) {
    return std::nullopt;
  }
  const std::optional<Profile> kernels = average_kernels(trial.timings);
  if (!kernels) {
    return Remark{Remark::kNoKernelDurations};
  }
  const bool is_paired = std::ranges::any_of(
      trial.evidence.others, [](const Process& one) { return !one.paired.kernel_rounds.empty(); });
  const bool is_judged = is_paired || (trial.reference.find_clock(metric::kKernelTime) != nullptr &&
                                       !rounds_by(trial.timings, &Timings::kernel_rounds).empty());
  return kernels->empty() || trial.reference.clocks.empty() || is_judged
             ? std::nullopt
             : std::optional(Remark{Remark::kNoStoredKernels});
}

}  // namespace

Remarks find_blind_spots(const Trial& trial) {
  Remarks spots;
  const bool is_timed = !trial.timings.empty();
  for (const auto& spot : {is_timed ? find_idleness(trial) : std::nullopt, trial.unsteady,
                           is_timed ? find_hidden_kernels(trial) : std::nullopt}) {
    if (spot) {
      spots.push_back(*spot);
    }
  }
  return spots;
}

bool has_hidden_kernels(const Remarks& blind_spots) {
  return std::ranges::any_of(blind_spots, [](const Remark& spot) {
    return spot.kind == Remark::kNoKernelDurations || spot.kind == Remark::kNoStoredKernels;
  });
}

Finding judge_blind_spots(const Trial& trial, const Remarks& blind_spots) {
  const std::vector<Watched> watched = watched_in(trial.evidence.processes);
  const std::optional<CallSummary>& before = trial.reference.calls;
  // It takes several processes to show that a step is not steady.
  const bool may_be_unsteady = count_slowing(watched) > 0 || (before && !before->is_steady());
  const bool is_open =
      may_be_unsteady && !trial.timings.empty() && std::ssize(watched) < kFirstTest;
  return {{.verdict = blind_spots.empty() ? Verdict::kPass : Verdict::kInconclusive,
           .shown_only = trial.policy.advisory || trial.reference.clocks.empty()},
          is_open ? Need::kWatchedProcess : Need::kNothing};
}

}  // namespace perfgate
