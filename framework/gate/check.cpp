#include "gate/check.h"

#include <algorithm>

#include "gate/lost_cases.h"
#include "io/system.h"
#include "io/text.h"
#include "judge/cause.h"
#include "judge/sequential.h"

namespace perfgate {
namespace {

constexpr double kSampleSeconds = 0.3;
/// Kernels' durations scatter little, and each one traced costs time afterwards.
constexpr double kKernelSampleSeconds = 0.08;
constexpr std::int64_t kMinRounds = 8;
/// The part of its budget that a slow step's first pass may take.
constexpr double kWatchShare = 0.1;

bool looks_slower(const CaseResult& result) {
  return std::ranges::any_of(result.metrics, [](const Metric& metric) {
    return kind_of(metric.name).scope == Scope::kTime && metric.gating() != Gating::kMean &&
           metric.threshold && metric.verdict == Verdict::kInconclusive &&
           metric.ratio > 1 + *metric.threshold / 2;
  });
}

void note_what_is_stored(const Store& store, const StoredReference& reference, const Counts& now,
                         CaseResult& result) {
  if (result.verdict == Verdict::kRegressed && reference.work &&
      reference.work->environment.kernels != store.environment().kernels) {
    result.notes.push_back(
        fmt::format("the counts were stored with {}, and this is {}; if the code chooses its "
                    "operators by that, declare it in Options::params",
                    reference.work->environment.kernels, store.environment().kernels));
  }
  if (!reference.time) {
    result.notes.push_back(fmt::format("no time is stored for {} in {}{}", result.environment,
                                       store.folder().string(),
                                       reference.work ? "; the stored counts still apply" : ""));
    if (reference.nearest) {
      result.notes.push_back("the time shown beside it is from " +
                             environment_key(reference.nearest->environment));
    }
  } else if (result.verdict != Verdict::kRegressed) {  // A failure has these among its causes.
    std::ranges::move(explain_settings(reference.time->settings, now.settings),
                      std::back_inserter(result.notes));
  }
}

}  // namespace

Counts count_process(Worker& worker, const CaseInfo& info, const std::vector<Measurement>& earlier,
                     bool watch, std::int64_t calls) {
  const double seconds = kWatchShare * budget_seconds({}, info);
  if (earlier.empty()) {
    return worker.count({.calls = calls, .seconds = seconds});
  }
  const Counts& last = earlier.back().counts;
  // A step that keeps memory is timed after as many calls in every process.
  watch = watch || last.memory.leak_bytes > 0 || last.memory.heap_leak_bytes > 0;
  Counts counts = worker.count({!watch, last.memory.calls.value_or(0), seconds});
  if (!watch) {
    counts.memory = last.memory;
    counts.early_memory = last.early_memory;
    counts.twin_peak_bytes = last.twin_peak_bytes;
  }
  return counts;
}

SamplePlan plan_for(const Iterations& prepared) {
  SamplePlan plan{.series = {}, .seconds = kSampleSeconds, .min_rounds = kMinRounds};
  for (const auto& [name, iterations] : prepared) {
    plan.series.push_back(name);
  }
  return plan;
}

Timings time_prepared(Worker& worker, const Iterations& prepared, const Slowdown& slowdown) {
  SamplePlan plan = plan_for(prepared);
  plan.slowdown = slowdown;
  Timings timings = worker.sample(plan);
  if (!timings.host_rounds.empty()) {
    plan.kernels = true;
    plan.seconds = kKernelSampleSeconds;
    timings.append(worker.sample(plan));
  }
  return timings;
}

void add_throughput(const CaseInfo& info, CaseResult& result) {
  const Metric* const mean = result.find(metric::kMeanTime);
  if (mean == nullptr) {
    return;
  }
  const Metric time = *mean;
  for (const auto& [name, amount] :
       {std::pair(metric::kItemRate, info.items), {metric::kByteRate, info.bytes}}) {
    if (amount) {
      result.metrics.push_back(
          {.name = name,
           .unit = kind_of(name).unit,
           .verdict = Verdict::kPass,
           .shown_only = true,
           .baseline = time.baseline ? std::optional(*amount * 1e9 / *time.baseline) : std::nullopt,
           .current = *amount * 1e9 / time.current,
           .ratio = time.ratio ? std::optional(1 / *time.ratio) : std::nullopt});
    }
  }
}

void suggest_record(const Settings& settings, const TestRef& test, CaseResult& result) {
  const std::string record = spell_command(settings, "record", {test.binary}, test.name);
  if (over_own_limit(result)) {
    result.notes.emplace_back(
        "recording cannot accept this: the limit is Options::leak_limit_bytes or max_overhead");
  } else if (result.verdict == Verdict::kRegressed) {
    result.record = record + " --reason 'why this is acceptable'";
  } else if (result.verdict == Verdict::kNoBaseline || result.verdict == Verdict::kImproved) {
    result.record = record;
  }
}

Evidence judge_sequentially(const Settings& settings, const CaseInfo& info,
                            const Reference& reference, const Policy& policy, CaseResult& result,
                            const std::function<void(Evidence&, bool suspect)>& add_process) {
  // However slow the case, a failure can be confirmed.
  constexpr std::int64_t kAlwaysAffordable = 3;
  const double deadline = steady_seconds() + budget_seconds(settings, info);
  Evidence evidence;
  Judgement judgement;
  std::int64_t limit = max_processes(settings.strict, /*suspect=*/false);
  while (!judgement.settled) {
    const bool suspect = looks_slower(judgement.result);
    add_process(evidence, evidence.profile.empty() && suspect);
    const std::int64_t processes = std::ssize(evidence.processes);
    const bool worth_more = suspect || !reference.has_fixed_error();
    if (processes == limit) {  // Stopping between two tests would be a test of its own.
      limit = std::max(limit, max_processes(settings.strict, worth_more));
    }
    evidence.final_test =
        processes >= limit || (processes >= kAlwaysAffordable && steady_seconds() > deadline);
    judgement = judge(evidence, reference, policy, result);
    evidence.watch_next = judgement.watch_next;
  }
  result = std::move(judgement.result);
  add_throughput(info, result);
  return evidence;
}

Evidence gate_case(CaseRunner& runner, const Settings& settings, const StoredReference& reference,
                   const Policy& policy, CaseResult& result, double slowdown) {
  const CaseInfo& info = runner.info();
  const BaselinePtr& stored = reference.time;
  Slowdown injected{slowdown};
  if (stored && stored->kernels) {
    injected.kernel_ns = stored->kernel_time ? stored->kernel_time->step_ns() : 0;
  }
  std::string replay_error;
  std::string slow_setup;
  const auto add_process = [&](Evidence& evidence, bool suspect) {
    auto worker = runner.start();
    const auto count = [&] {
      return count_process(*worker, info, evidence.processes, evidence.watch_next,
                           reference.calls());
    };
    const double start = steady_seconds();
    Measurement seen{count(), {}};
    if (!policy.leaks(seen.counts.memory)) {
      if (stored && stored->time.replay && info.replay && replay_error.empty()) {
        try {
          worker->rehearse({stored->trace, stored->settings});
        } catch (const Error& error) {
          replay_error = error.what();
          worker.reset();  // Whatever the trace did to it, it is not to be trusted.
          worker = runner.start();
          seen.counts = count();
        }
      }
      const Iterations prepared = worker->prepare(stored ? stored->iterations : Iterations{});
      seen.timings = time_prepared(*worker, prepared, injected);
      if (suspect) {
        evidence.profile = worker->profile();
      }
    }
    runner.finish(*worker);
    evidence.processes.push_back(std::move(seen));
    slow_setup = runner.describe_slow_setup(runner.setup_seconds() + steady_seconds() - start);
  };
  Evidence evidence = judge_sequentially(settings, info, reference, policy, result, add_process);
  if (!slow_setup.empty()) {
    result.notes.push_back(slow_setup);
  }
  if (!replay_error.empty()) {
    result.notes.push_back(fmt::format("the trace in {} did not replay, so the probes stood in: {}",
                                       stored->path.string(), replay_error));
  }
  return evidence;
}

Evidence check_case(CaseRunner& runner, const Settings& settings, const Store& store,
                    const StoredReference& reference, CaseResult& result) {
  const Policy policy = make_policy(settings, runner.info(), store.project(), store.suite_size());
  Evidence evidence = gate_case(runner, settings, reference, policy, result);
  note_what_is_stored(store, reference, evidence.processes.back().counts, result);
  suggest_record(settings, runner.test(), result);
  return evidence;
}

std::vector<CaseResult> check_test(Launcher& launcher, Stores& stores, const TestRef& test) {
  TestRunner runner(launcher, test);
  auto results = for_each_case(runner, [&](CaseRunner& one, CaseResult& result) {
    const Store& store = stores.open(one.hello());
    check_case(one, launcher.settings(), store, store.find(one.info().id), result);
  });
  add_lost_cases(stores, launcher.settings(), runner, results);
  return results;
}

std::vector<CaseResult> check(Launcher& launcher,
                              const std::vector<std::filesystem::path>& binaries) {
  Stores stores(launcher.settings());
  return run_tests(launcher, select_tests(launcher, binaries).tests,
                   [&](const TestRef& test) { return check_test(launcher, stores, test); });
}

}  // namespace perfgate
