#include "gate/sampling.h"

#include <bit>
#include <cmath>
#include <ranges>

#include "io/system.h"
#include "judge/control.h"
#include "judge/summary.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

/// About as long as a process takes to start, so that neither cost dwarfs the other.
constexpr double kSampleSeconds = 0.3;
/// Two processes differ by more than their rounds do, so time is better spent on another pair.
constexpr double kPairSeconds = 0.2;
/// It ends sooner once it has had these rounds, and its own error is this part of the threshold.
constexpr std::size_t kLeastPreciseRounds = 24;
constexpr double kPairErrorShare = 0.1;
/// The middle half of these is still four. A step gets fewer if they would take it over a second,
/// or a quarter of one in a hurry.
constexpr std::int64_t kMinRounds = 8;
constexpr double kRoundsNs = 1e9;
constexpr double kHurry = 4;
/// The part of its budget that a slow step's first pass may take.
constexpr double kWatchShare = 0.1;
/// The part in which a cache must have filled, and the least time for that.
constexpr double kCacheShare = 0.2;
constexpr double kLeastCacheSeconds = 12;

std::vector<std::string> series_of(const auto& by_series) {
  const auto names = std::views::keys(by_series);
  return {names.begin(), names.end()};
}

/// Gives whether the turn was launch-bound.
bool take_turn(Side& side, const Iterations& prepared, const Slowdown& slowdown) {
  const Timings taken = side.worker->sample({.series = series_of(prepared), .slowdown = slowdown});
  side.process.paired.append(taken);
  return taken.launch_bound;
}

/// Gives the base's iterations, and the candidate's. The core's branch predictor favours whichever
/// has warmed up last for some dozens of rounds, so the pairs take turns at that.
std::pair<Iterations, Iterations> prepare_in_turn(Side& base, Side& candidate,
                                                  const PairPlan& plan) {
  const auto prepare = [](Side& side, const Iterations& others) {
    return side.worker->prepare({others, /*steps_only=*/true, side.is_warm});
  };
  if (plan.controls || plan.number % 2 == 1) {
    const Iterations own = plan.controls ? *plan.controls : prepare(candidate, {});
    return {prepare(base, own), own};
  }
  const Iterations its = prepare(base, {});
  return {its, prepare(candidate, its)};
}

/// A GPU's other clocks may need longer.
bool is_precise(const Timings& before, const Timings& now, double threshold) {
  const std::vector<double>& times = now.rounds.at(series::kCase);
  return now.host_rounds.empty() && times.size() % kMinRounds == 0 &&
         times.size() >= kLeastPreciseRounds &&
         std::sqrt(read_pair(times, before.rounds.at(series::kCase)).sampling_variance) <
             threshold * kPairErrorShare;
}

void round_each(std::vector<double>& values) {
  for (double& value : values) {
    value = round_to_digits(value);
  }
}

void round_each(Profile& shares) {
  for (auto& [name, share] : shares) {
    share = round_to_digits(share);
  }
}

}  // namespace

Pace Pace::of(const Process* first) {
  return first == nullptr || !first->calls ? Pace{}
                                           : Pace{first->calls->median_ns, first->is_cut_short};
}

bool Pace::is_slow() const { return call_ns * (is_hurried ? kHurry : 1) > kSlowCallNs; }

std::int64_t Pace::least_rounds() const {
  const double fitting = kRoundsNs / (is_hurried ? kHurry : 1) / std::max(call_ns, 1.0);
  return std::bit_floor(static_cast<unsigned>(std::clamp<double>(fitting, 2, kMinRounds)));
}

bool starts_warm(double call_ns, double startup_ns) {
  constexpr double kNegligibleStartup = 0.1;  // Of one call.
  return call_ns > kSlowCallNs && startup_ns < kNegligibleStartup * call_ns;
}

void count_process(Side& side, const CaseInfo& info, Processes earlier, CallPlan plan) {
  const auto last = std::find_if(earlier.rbegin(), earlier.rend(),
                                 [](const Process& one) { return one.memory.has_value(); });
  bool is_known_to_leak = info.limits.leak_limit_bytes > 0;
  if (last != earlier.rend()) {
    plan.calls = last->memory->calls.value_or(0);
    const bool leaked = Policy{}.leaks(*last->memory);
    is_known_to_leak = is_known_to_leak || leaked;
    // A step that keeps memory is timed after as many calls in every process.
    plan.brief = plan.brief && !leaked && !last->fills_cache;
  }
  const bool is_untraced = plan.brief && side.pace.is_slow();
  if (plan.brief) {
    plan.calls = is_untraced ? 1 : 0;
  }
  const double budget = budget_seconds({}, info);
  plan.seconds = kWatchShare * budget;
  plan.cache_seconds = is_known_to_leak ? 0 : std::max(kLeastCacheSeconds, kCacheShare * budget);
  side.counts = side.worker->count(plan);
  side.process.fills_cache = side.counts.fills_cache;
  side.process.is_cut_short = side.counts.is_cut_short;
  side.process.memory = plan.brief ? std::nullopt : std::optional(side.counts.memory);
  side.process.calls = side.counts.call_times;
  side.process.work =
      is_untraced && !earlier.empty() ? earlier.back().work : count_work(side.counts.trace);
  if (side.pace.call_ns == 0) {
    side.pace = Pace::of(&side.process);
  }
  const auto seen = summarise_calls(earlier.empty() ? Processes(&side.process, 1) : earlier, 0);
  side.is_warm = seen && starts_warm(side.pace.call_ns, seen->startup_ns);
}

bool leaks_much(const Counts& counts) {
  constexpr double kMostBytes = 1 << 30;  // Any runner has this much to spare.
  const Memory& memory = counts.memory;
  const auto bytes = static_cast<double>(memory.leak_bytes + memory.heap_leak_bytes.value_or(0));
  const double calls = counts.call_times ? std::max(1e9 / counts.call_times->median_ns, 32.0) : 1e9;
  return memory.resource_leak > 0 || bytes * calls > kMostBytes;
}

void add_footprint(Side& side, CaseRunner& runner, Processes earlier, std::int64_t calls) {
  calls = side.pace.is_hurried ? 0 : calls;
  if (!earlier.empty() && earlier.front().footprint) {
    calls = std::llround((*earlier.front().footprint)[Cost::kCalls]);
  }
  if (leaks_much(side.counts)) {
    runner.drop_plain();
  } else {
    side.process.footprint = runner.run_plain({calls, /*is_patient=*/!earlier.empty()});
  }
}

Process rounded(Process process) {
  if (process.footprint) {
    for (double& cost : std::span(process.footprint->values).subspan(1)) {  // Not the calls.
      cost = round_to_digits(cost);
    }
  }
  for (Timings* const timings : {&process.controlled, &process.paired}) {
    for (const MetricKind& clock : clocks()) {
      for (auto& [name, times] : timings->*clock.rounds) {
        round_each(times);
      }
    }
    if (std::vector<double>& shares = timings->own_wait_shares; !shares.empty()) {
      shares = {round_to_digits(central_mean(shares))};
    }
    round_each(timings->clocks_mhz);
  }
  if (process.calls) {
    for (std::vector<Stall>* const stalls : {&process.calls->startup, &process.calls->stalls}) {
      for (Stall& stall : *stalls) {
        stall.excess = round_to_digits(stall.excess);
      }
    }
  }
  round_each(process.cache_curve_ns);
  round_each(process.profile);
  return process;
}

void time_prepared(Side& side, const Iterations& prepared, const Slowdown& slowdown, double share) {
  side.process.controlled = side.worker->sample(
      {series_of(prepared), share * kSampleSeconds, side.pace.least_rounds(), slowdown});
}

void trace_timed(Side& side, const Slowdown& slowdown, double share) {
  Timings& timings = side.process.controlled;
  if (!timings.host_rounds.empty()) {
    // Kernels' durations scatter little, and each one traced costs time afterwards.
    timings.append(side.worker->sample({series_of(timings.host_rounds),
                                        share * kLeastSampleShare * kSampleSeconds,
                                        side.pace.least_rounds(), slowdown, /*kernels=*/true}));
  }
}

void time_in_turn(Side& base, Side& candidate, const PairPlan& plan) {
  // Cores differ in speed from moment to moment. But one core would hide what threads gain.
  const bool one_core = !base.counts.uses_threads && !candidate.counts.uses_threads;
  if (one_core) {
    base.worker->process().pin_to_core(plan.number);
    candidate.worker->process().pin_to_core(plan.number);
  }
  if (base.counts.can_move_pages && candidate.counts.can_move_pages) {
    for (bool more_old = true, more_new = true; more_old || more_new;) {
      more_old = more_old && base.worker->move_pages();
      more_new = more_new && candidate.worker->move_pages();
    }
  }
  const auto [first, second] = prepare_in_turn(base, candidate, plan);
  const double deadline = steady_seconds() + kPairSeconds;
  std::int64_t launch_bound_lead = 0;
  // Each always follows the other, so that both find the caches as cold.
  for (std::int64_t round = 0;
       round < candidate.pace.least_rounds() ||
       (steady_seconds() < deadline &&
        !is_precise(base.process.paired, candidate.process.paired, plan.threshold));
       ++round) {
    take_turn(base, first, {});
    launch_bound_lead += take_turn(candidate, second, plan.slowdown) ? 1 : -1;
  }
  candidate.process.paired.launch_bound = launch_bound_lead > 0;
  if (plan.controls) {
    candidate.process.controlled = candidate.process.paired;
  }
  if (one_core) {
    candidate.worker->process().pin_to_core(std::nullopt);
  }
}

void trace_in_turn(Side& base, Side& candidate, const Slowdown& slowdown) {
  // A trace is slow to start, so each has several rounds. Two turns still let the sides alternate.
  constexpr int kTurns = 2;
  for (int turn = 0; turn < kTurns && !candidate.process.paired.host_rounds.empty(); ++turn) {
    SamplePlan plan{.series = {series::kCase},
                    .min_rounds = candidate.pace.least_rounds() / kTurns,
                    .kernels = true};
    const Timings before = base.worker->sample(plan);
    plan.slowdown = slowdown;
    const Timings now = candidate.worker->sample(plan);
    if (before.kernels && now.kernels) {  // One whose trace was lost must not spoil the other turn.
      base.process.paired.append(before);
      candidate.process.paired.append(now);
    }
  }
}

}  // namespace perfgate
