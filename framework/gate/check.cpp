#include "gate/check.h"

#include <algorithm>

#include "gate/builds/inputs.h"
#include "gate/lost_cases.h"
#include "gate/stack_pass.h"
#include "io/text.h"
#include "judge/cause.h"

namespace perfgate {
namespace {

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
    result.notes.emplace_back(
        "recording cannot accept this: the limit is Options::leak_limit_bytes or max_overhead");
  } else if (result.verdict == Verdict::kRegressed || result.change == Change::kRefused) {
    result.record = record + " --reason 'why this is acceptable'";
  } else if (result.verdict == Verdict::kNoBaseline || result.verdict == Verdict::kImproved) {
    result.record = record;
  }
}

Gated check_case(CaseRunner& runner, const Settings& settings, Stores& stores,
                 const StoredReference& reference, CaseResult& result) {
  const Store& store = stores.open(runner.hello());
  const Policy policy = make_policy(settings, runner.info(), store.project(), store.suite_size());
  Gated gated = gate_case(runner, settings, reference, stores.builds().sources(), policy, result);
  if (const BaselinePtr& stored = reference.time) {
    const auto other_build = [&] {
      // A cause is not worth building a commit for.
      const ReferenceBuild build =
          gated.partner ? *gated.partner : stores.builds().sources().front()(runner, *stored);
      return runner.in_build(build.binary, build.variables);
    };
    name_changed_files(runner, stored->inputs, gated.evidence.processes.front().counts, result);
    name_functions(runner, other_build, stored->stacks, result);
    add_past(*stored, result);
  }
  note_what_is_stored(store, reference, gated.evidence.processes.back().counts, result);
  suggest_record(settings, runner.test(), result);
  return gated;
}

std::vector<CaseResult> check_test(Launcher& launcher, Stores& stores, const TestRef& test) {
  TestRunner runner(launcher, test);
  auto results = for_each_case(runner, [&](CaseRunner& one, CaseResult& result) {
    const StoredReference reference = stores.open(one.hello()).find(one.info().id);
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
