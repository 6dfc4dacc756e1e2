#include "judge/trial.h"

#include "judge/costs.h"
#include "judge/processes.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

Reference measured_by(Processes base, Reference reference, const Policy& policy) {
  const Memory memory = largest_memory(base);
  for (const MetricKind& kind : kMetrics) {
    if (const auto value = kind.read(memory, base.back().work)) {
      reference.counts[kind.name] = static_cast<double>(*value);
    }
  }
  const std::vector<Timings> timings = timings_of(base);
  for (const MetricKind& clock : clocks()) {
    if (const std::vector<Rounds> rounds = rounds_by(timings, clock.rounds); !rounds.empty()) {
      reference.clocks[clock.name] = {
          .series_ns = typical_times(rounds), .replay = {}, .probes = {}};
    }
  }
  reference.calls = summarise_calls(base, policy.threshold);
  reference.costs = summarise_costs(base);
  reference.profile = average_profile(base);
  reference.kernels = average_kernels(timings).value_or(Profile{});
  reference.own_wait_share = own_wait_share(timings);
  return reference;
}

}  // namespace

Trial::Trial(const Evidence& so_far)
    : evidence(so_far),
      policy(so_far.policy),
      reference(so_far.against == Against::kBaseBuild
                    ? measured_by(so_far.others, so_far.reference, policy)
                    : so_far.reference),
      timings(timings_of(so_far.processes)),
      unsteady(find_unsteadiness(so_far.processes, policy.threshold)),
      // The time of a step that keeps slowing depends on how many calls came before it, which
      // follows the machine's speed.
      shows_time_only(policy.advisory || (unsteady && reference.calls && reference.calls->slows)) {}

}  // namespace perfgate
