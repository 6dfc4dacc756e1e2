#include "gate/baseline_builder.h"

#include <algorithm>
#include <utility>

#include "io/system.h"
#include "judge/blind_spots.h"
#include "judge/processes.h"
#include "judge/recording.h"
#include "judge/watched_calls.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

/// With a smaller budget, each process samples for less time. Processes differ by more than their
/// rounds do, so another one is worth more.
constexpr double kAmpleBudgetSeconds = 15;

bool has_replayable_work(const Trace& trace) {
  return std::ranges::any_of(trace.calls, [](const Call& call) { return !call.opaque; });
}

}  // namespace

BaselineBuilder::BaselineBuilder(CaseRunner runner, const Policy& policy, const Baselines& stored,
                                 double spent_seconds)
    : runner_(std::move(runner)),
      // A step that was too slow for the usual number of calls may no longer be.
      calls_(std::cmp_less(stored.calls(), kUsualCalls) ? 0 : stored.calls()),
      plain_calls_(stored.plain_calls()),
      seconds_(spent_seconds),
      evidence_(blank_evidence(runner_, policy)) {}

void BaselineBuilder::add_process() {
  const double start = steady_seconds();
  const double earlier_setup = runner_.has_live_worker() ? runner_.setup_seconds() : 0;
  try {
    measure();
  } catch (const ReplayFailure& error) {
    replay_failure_ = {Remark::kNotReplayable, {error.what()}};
    replay_.reset();
    iterations_.clear();
    evidence_.processes.clear();
    measure();
  }
  seconds_ += steady_seconds() - start;
  process_seconds_ = earlier_setup + steady_seconds() - start;
  full_seconds_ = std::max(full_seconds_, process_seconds_);
  runner_.show_process(0);
}

void BaselineBuilder::measure() {
  std::vector<Process>& processes = evidence_.processes;
  runner_.show_process(processes.size() + 1);
  const Pace pace = Pace::of(processes.empty() ? nullptr : &processes.front());
  // A slow step's later processes only time it, if the budget has no room for more.
  const bool has_room =
      !pace.is_slow() || seconds_ + full_seconds_ <= budget_seconds({}, runner_.info());
  // As many as must agree in a check. So all of those are seldom over all of these by chance.
  const bool plain = has_room && std::ssize(processes) < kSecondTest;
  if (plain) {
    runner_.expect_plain();
  }
  auto worker = runner_.start();
  // A check needs no more than these to agree on its calls.
  const bool is_early = has_room && std::ssize(processes) < kFirstTest;
  const double threshold = evidence_.policy.threshold;
  const bool watch = is_early || find_unsteadiness(processes, threshold) ||
                     (has_room && may_share_stalls_by_chance(processes, threshold));
  Side side{worker.get(), pace};
  count_process(side, runner_.info(), processes, {.brief = !watch, .calls = calls_});
  if (processes.empty()) {
    first_ = side.counts;
    outline_step(first_, evidence_);
  }
  if (!evidence_.policy.leaks(side.counts.memory)) {
    if (processes.empty() && runner_.info().replay && !replay_failure_ &&
        has_replayable_work(first_.trace)) {
      replay_ = {first_.trace, first_.settings};
    }
    if (replay_) {
      worker->rehearse(*replay_);
    }
    iterations_ = worker->prepare({.iterations = iterations_, .is_warm = side.is_warm});
    const double share = std::clamp(budget_seconds({}, runner_.info()) / kAmpleBudgetSeconds,
                                    kLeastSampleShare, 1.0);
    time_prepared(side, iterations_, {}, share);
    side.process.profile = is_early ? worker->profile() : Profile{};
    trace_timed(side, {}, share);
    if (wants_cache_curve(processes)) {
      side.process.cache_curve_ns = worker->time_cache_curve();
    }
  }
  runner_.finish(*std::exchange(worker, nullptr));
  if (plain) {
    add_footprint(side, runner_, processes, plain_calls_);
  }
  processes.push_back(rounded(std::move(side.process)));
}

bool BaselineBuilder::is_timed() const { return !timings_of(evidence_.processes).empty(); }

bool BaselineBuilder::complete() const {
  const std::size_t timed = timings_of(evidence_.processes).size();
  if (timed < 2 && evidence_.processes.size() >= 2 + timed) {
    if (timed == 1) {
      throw Error("the step leaks in most processes, so it cannot be timed");
    }
    return true;  // It leaks, and will be refused.
  }
  const double more = runner_.settings().without.stacks ? 1 : 2;  // The last samples the stacks.
  return is_recorded(evidence_.processes, evidence_.policy,
                     seconds_ + more * process_seconds_ <= budget_seconds({}, runner_.info()));
}

Evidence BaselineBuilder::evidence_against(const Baselines& stored) const {
  Evidence evidence = evidence_;
  evidence.reference = reference_in_terms_of(first_, stored);
  evidence.policy.least_processes = std::ssize(evidence.processes);
  return evidence;
}

Baseline BaselineBuilder::build() const {
  Baseline baseline = summarise(evidence_.processes, evidence_.policy);
  baseline.id = runner_.info().id;
  baseline.binary = evidence_.binary;
  baseline.recorded = utc_text();
  baseline.libtorch = runner_.hello().code.libtorch;
  baseline.advisory = runner_.info().advisory;
  baseline.limits = runner_.info().limits;
  baseline.environment = runner_.hello().environment;
  baseline.settings = first_.settings;
  baseline.fills_cache = first_.fills_cache;
  baseline.graph_nodes = first_.graph_nodes;
  baseline.trace = first_.trace;
  baseline.trace_hash = hash_trace(baseline.trace);
  baseline.work = count_work(baseline.trace);
  baseline.iterations = iterations_;
  return baseline;
}

Remarks BaselineBuilder::warnings(const Baseline& built) const {
  const Policy& policy = evidence_.policy;
  Remarks warnings = find_blind_spots(Trial(evidence_));
  for (const std::optional<Remark>& warning : {replay_failure_, find_slow_setup()}) {
    if (warning) {
      warnings.push_back(*warning);
    }
  }
  if (!is_precise(built, policy)) {
    warnings.push_back({Remark::kImprecise,
                        {},
                        {largest_error(built), wanted_error(built, policy), policy.threshold}});
  }
  return warnings;
}

}  // namespace perfgate
