#include "gate/stack_pass.h"

#include "io/text.h"
#include "judge/causes/function_cause.h"

namespace perfgate {
namespace {

constexpr double kBaselineStackSeconds = 0.4;
constexpr double kCauseStackSeconds = 0.6;
/// Two builds take turns, so that both meet the same machine. A turn has at least one call.
constexpr double kMostStackTurns = 5;

decltype(auto) saying_where(const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(fmt::format("while its stacks were sampled, which --without stacks leaves out: {}",
                            error.what()));
  }
}

Stacks sample_alone(CaseRunner& runner, double seconds) {
  const auto worker = runner.start();
  Stacks stacks = worker->sample_stacks({seconds});
  runner.finish(*worker);
  return stacks;
}

std::pair<Stacks, Stacks> sample_in_turn(CaseRunner base, CaseRunner& candidate, double call_ns) {
  const auto turns =
      static_cast<int>(std::clamp(kCauseStackSeconds * 1e9 / call_ns, 1.0, kMostStackTurns));
  const Pair pair = candidate.start_beside(base, 0);
  std::pair<Stacks, Stacks> stacks;
  for (int turn = 1; turn <= turns; ++turn) {
    const SampleStacks request{kCauseStackSeconds / turns, turn == turns};
    stacks.first = pair.base->sample_stacks(request);
    stacks.second = pair.candidate->sample_stacks(request);
  }
  base.finish(*pair.base);
  candidate.finish(*pair.candidate);
  return stacks;
}

/// A call's, as that metric counts it.
double time_in(const Stacks& stacks, const Metric& time) {
  double threads = 0;
  for (const Stacks::Node& node : stacks.nodes) {
    threads += node.share;
  }
  return stacks.call_ns * (time.name == metric::kCpuTime ? threads : 1);
}

}  // namespace

std::optional<Stacks> sample_for_baseline(CaseRunner& runner) {
  if (runner.settings().without.stacks) {
    return std::nullopt;
  }
  return saying_where([&] { return sample_alone(runner, kBaselineStackSeconds).for_baseline(); });
}

void name_functions(CaseRunner& runner, const std::function<CaseRunner()>& other_build,
                    const std::optional<Stacks>& stored, CaseResult& result) {
  const Metric* const time = slowed_on_host(result);
  if (time == nullptr || runner.settings().without.stacks) {
    return;
  }
  saying_where([&] {
    try {
      const auto [before, now] =
          sample_in_turn(on_behalf_of_reference(true, other_build), runner, time->current);
      // A build that is as slow today has nothing to show.
      const bool is_as_slow =
          time->gating() == Gating::kBackstop ||
          time_in(now, *time) < time_in(before, *time) * (1 + (*time->ratio - 1) / 4);
      add_function_causes(is_as_slow && stored ? *stored : before, now, result);
    } catch (const ReferenceFailure& error) {
      if (stored) {
        add_function_causes(*stored, sample_alone(runner, kCauseStackSeconds), result);
      } else {
        result.notes.push_back({Remark::kNoOtherStacks, {error.what()}});
      }
    }
  });
}

}  // namespace perfgate
