#include "gate/check.h"

#include <algorithm>

#include "gate/builds/inputs.h"
#include "gate/lost_cases.h"
#include "gate/stack_pass.h"
#include "judge/causes/cause.h"

namespace perfgate {
namespace {

void note_what_is_stored(const Store& store, const Baselines& reference, const Counts& now,
                         CaseResult& result) {
  if (result.verdict == Verdict::kRegressed && reference.work &&
      reference.work->environment.kernels != store.environment().kernels) {
    result.notes.push_back({Remark::kOtherKernels,
                            {reference.work->environment.kernels, store.environment().kernels}});
  }
  if (!reference.time) {
    result.notes.push_back({reference.work ? Remark::kOnlyCountsStored : Remark::kNothingStored,
                            {result.environment, store.folder().string()}});
    if (reference.nearest) {
      result.notes.push_back(
          {Remark::kTimeFrom, {environment_key(reference.nearest->environment)}});
    }
  } else if (result.verdict != Verdict::kRegressed) {  // A failure has these among its causes.
    std::ranges::move(explain_settings(reference.time->settings, now.settings),
                      std::back_inserter(result.notes));
  }
}

/// What lets a history follow the case from one baseline to the next.
void add_past(const Baseline& stored, CaseResult& result) {
  result.reason = stored.reason;
  for (Metric& metric : result.metrics) {
    if (const auto growth = stored.time_growth.find(metric.name);
        growth != stored.time_growth.end()) {
      metric.growth = growth->second;
    }
  }
}

}  // namespace

void suggest_record(const Settings& settings, const TestRef& test, CaseResult& result) {
  const std::string record = spell_command(settings, "record", {test.binary}, test.name);
  if (over_own_limit(result)) {
    result.notes.push_back({Remark::kOwnLimit});
  } else if (result.verdict == Verdict::kRegressed || result.change == Change::kRefused) {
    result.record = record + " --reason 'why this is acceptable'";
  } else if (result.verdict == Verdict::kNoBaseline || result.verdict == Verdict::kImproved) {
    result.record = record;
  }
}

Gated check_case(CaseRunner& runner, const Settings& settings, Stores& stores,
                 const Baselines& reference, CaseResult& result) {
  const Store& store = stores.open(runner.hello());
  const Policy policy = make_policy(settings, runner.info(), store.project(), store.suite_size());
  Gated gated = gate_case(runner, reference, stores.builds().sources(), policy, result);
  if (const BaselinePtr& stored = reference.time) {
    const auto other_build = [&] {
      // A cause is not worth building a commit for.
      const ReferenceBuild build =
          gated.partner ? *gated.partner : stores.builds().sources().front()(runner, *stored);
      return runner.in_build(build.binary, build.variables);
    };
    name_changed_files(runner, stored->inputs, gated.first, result);
    name_functions(runner, other_build, stored->stacks, result);
    add_past(*stored, result);
  }
  note_what_is_stored(store, reference, gated.first, result);
  suggest_record(settings, runner.test(), result);
  return gated;
}

std::vector<CaseResult> check_test(Launcher& launcher, Stores& stores, const TestRef& test) {
  TestRunner runner(launcher, test);
  auto results = for_each_case(runner, [&](CaseRunner& one, CaseResult& result) {
    const Baselines reference = stores.open(one.hello()).find(one.info().id);
    check_case(one, launcher.settings(), stores, reference, result);
  });
  add_lost_cases(stores, launcher.settings(), runner, results);
  return results;
}

std::vector<CaseResult> check(Launcher& launcher,
                              const std::vector<std::filesystem::path>& binaries,
                              const std::vector<BuildSource>& fallbacks) {
  Stores stores(launcher.settings(), fallbacks);
  return run_tests(launcher, select_tests(launcher, binaries).tests,
                   [&](const TestRef& test) { return check_test(launcher, stores, test); });
}

}  // namespace perfgate
