#include "gate/sampling.h"

#include <cmath>

#include "io/system.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

/// About as long as a process takes to start, so that neither cost dwarfs the other.
constexpr double kSampleSeconds = 0.3;
/// Two processes differ by more than their rounds do, so time is better spent on another pair.
constexpr double kPairSeconds = 0.2;
/// The middle half of these is still four.
constexpr std::int64_t kMinRounds = 8;
/// The part of its budget that a slow step's first pass may take.
constexpr double kWatchShare = 0.1;
/// The part in which a cache must have filled, and the least time for that.
constexpr double kCacheShare = 0.2;
constexpr double kLeastCacheSeconds = 12;

/// Gives whether the turn was launch-bound.
bool take_turn(Side& side, const Iterations& prepared, const Slowdown& slowdown) {
  SamplePlan turn{.series = {series::kCase}, .slowdown = slowdown};
  if (prepared.contains(series::kTwin)) {
    turn.series.emplace_back(series::kTwin);
  }
  const Timings taken = side.worker->sample(turn);
  side.process.paired.append(taken);
  return taken.launch_bound;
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

void count_process(Side& side, const CaseInfo& info, Processes earlier, bool watch,
                   std::int64_t calls) {
  const auto last = std::find_if(earlier.rbegin(), earlier.rend(),
                                 [](const Process& one) { return one.memory.has_value(); });
  bool is_known_to_leak = info.limits.leak_limit_bytes > 0;
  if (last != earlier.rend()) {
    calls = last->memory->calls.value_or(0);
    const bool leaked = Policy{}.leaks(*last->memory);
    is_known_to_leak = is_known_to_leak || leaked;
    // A step that keeps memory is timed after as many calls in every process.
    watch = watch || leaked || last->fills_cache;
  }
  const double budget = budget_seconds({}, info);
  side.counts = side.worker->count(
      {.brief = !watch,
       .calls = calls,
       .seconds = kWatchShare * budget,
       .cache_seconds = is_known_to_leak ? 0 : std::max(kLeastCacheSeconds, kCacheShare * budget)});
  side.process.fills_cache = side.counts.fills_cache;
  side.process.memory = watch ? std::optional(side.counts.memory) : std::nullopt;
  side.process.calls = side.counts.call_times;
  side.process.work = count_work(side.counts.trace);
}

bool leaks_much(const Counts& counts) {
  constexpr double kMostBytes = 1 << 30;  // Any runner has this much to spare.
  const Memory& memory = counts.memory;
  const auto bytes = static_cast<double>(memory.leak_bytes + memory.heap_leak_bytes.value_or(0));
  const double calls = counts.call_times ? std::max(1e9 / counts.call_times->median_ns, 32.0) : 1e9;
  return memory.resource_leak > 0 || bytes * calls > kMostBytes;
}

void add_footprint(Side& side, CaseRunner& runner, Processes earlier, std::int64_t calls) {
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
  round_each(process.profile);
  return process;
}

Timings time_prepared(Worker& worker, const Iterations& prepared, const Slowdown& slowdown,
                      double share) {
  SamplePlan plan{{}, share * kSampleSeconds, kMinRounds, slowdown};
  for (const auto& [name, iterations] : prepared) {
    plan.series.push_back(name);
  }
  return worker.sample(plan);
}

void trace_timed(Worker& worker, Timings& timings, const Slowdown& slowdown, double share) {
  // Kernels' durations scatter little, and each one traced costs time afterwards.
  SamplePlan plan{
      {}, share * kLeastSampleShare * kSampleSeconds, kMinRounds, slowdown, /*kernels=*/true};
  for (const auto& [name, rounds] : timings.host_rounds) {
    plan.series.push_back(name);
  }
  if (!plan.series.empty()) {
    timings.append(worker.sample(plan));
  }
}

void time_in_turn(Side& base, Side& candidate, std::size_t number, const Slowdown& slowdown) {
  // Cores differ in speed from moment to moment. But one core would hide what threads gain.
  const bool one_core = !base.counts.uses_threads && !candidate.counts.uses_threads;
  if (one_core) {
    base.worker->process().pin_to_core(number);
    candidate.worker->process().pin_to_core(number);
  }
  if (base.counts.can_move_pages && candidate.counts.can_move_pages) {
    for (bool more_old = true, more_new = true; more_old || more_new;) {
      more_old = more_old && base.worker->move_pages();
      more_new = more_new && candidate.worker->move_pages();
    }
  }
  const Iterations first = base.worker->prepare({{}, /*steps_only=*/true});
  const Iterations second = candidate.worker->prepare({first, /*steps_only=*/true});
  const double deadline = steady_seconds() + kPairSeconds;
  std::int64_t launch_bound_lead = 0;
  // Each always follows the other, so that both find the caches as cold.
  for (std::int64_t round = 0; round < kMinRounds || steady_seconds() < deadline; ++round) {
    take_turn(base, first, {});
    launch_bound_lead += take_turn(candidate, second, slowdown) ? 1 : -1;
  }
  candidate.process.paired.launch_bound = launch_bound_lead > 0;
  if (one_core) {
    candidate.worker->process().pin_to_core(std::nullopt);
  }
}

void trace_in_turn(Side& base, Side& candidate, const Slowdown& slowdown) {
  // A trace is slow to start, so each has several rounds. Two turns still let the sides alternate.
  constexpr int kTurns = 2;
  for (int turn = 0; turn < kTurns && !candidate.process.paired.host_rounds.empty(); ++turn) {
    SamplePlan plan{.series = {series::kCase}, .min_rounds = kMinRounds / kTurns, .kernels = true};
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
