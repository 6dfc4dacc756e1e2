#include "judge/trust.h"

#include <algorithm>

#include "judge/control.h"

namespace perfgate {
namespace {

/// The most that a stored time has been seen to be misjudged by on a shared runner: with a replay,
/// with the probes, and what a step that is bound by memory adds, whose pages differ from run to
/// run.
constexpr double kReplayMisjudgement = 0.0375;
constexpr double kProbeMisjudgement = 0.17;
constexpr double kMemoryMisjudgement = 0.1;

}  // namespace

double misjudgement(const Control& control) {
  return std::max(kReplayMisjudgement,
                  kProbeMisjudgement * control.probe_share() +
                      kMemoryMisjudgement * share_of(control, series::kMemory));
}

bool may_pair(const Reference& reference, const Policy& policy) {
  return !reference.clocks.empty() && !policy.advisory &&
         (!reference.calls || reference.calls->is_steady());
}

bool must_pair(const Reference& reference, const Policy& policy) {
  return may_pair(reference, policy) && std::ranges::any_of(reference.clocks, [&](const auto& one) {
           return misjudgement(one.second.control()) > policy.threshold / 2;
         });
}

bool may_go_on_in_pairs(const Reference& reference, const Policy& policy) {
  return may_pair(reference, policy) && !must_pair(reference, policy);
}

}  // namespace perfgate
