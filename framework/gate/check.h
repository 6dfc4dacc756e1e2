#pragma once

#include <vector>

#include "gate/suite.h"
#include "judge/judge.h"

namespace perfgate {

/// Has a new process watch `calls` calls, or as many as the last of the `earlier` did. Unless
/// `watch`, it takes only its trace, and the rest is that one's.
Counts count_process(Worker& worker, const CaseInfo& info, const std::vector<Measurement>& earlier,
                     bool watch, std::int64_t calls);

/// A plan that times every prepared series for one process's worth of time.
SamplePlan plan_for(const Iterations& prepared);
/// Carries out that plan, and on a GPU then traces the kernels.
Timings time_prepared(Worker& worker, const Iterations& prepared, const Slowdown& slowdown = {});

/// Adds the items and bytes a second, by the mean time.
void add_throughput(const CaseInfo& info, CaseResult& result);

/// Adds the command that would record the case, where that would help.
void suggest_record(const Settings& settings, const TestRef& test, CaseResult& result);

/// Calls `add_process` until the case is settled or its budget is spent, and puts the judgement in
/// `result`. `add_process` is told whether the case is suspect, and so worth a profile.
Evidence judge_sequentially(const Settings& settings, const CaseInfo& info,
                            const Reference& reference, const Policy& policy, CaseResult& result,
                            const std::function<void(Evidence&, bool suspect)>& add_process);

/// Measures one case against its baselines. `slowdown` is injected for calibration.
Evidence gate_case(CaseRunner& runner, const Settings& settings, const StoredReference& reference,
                   const Policy& policy, CaseResult& result, double slowdown = 0);

/// The same under the store's policy, and with advice on what to record.
Evidence check_case(CaseRunner& runner, const Settings& settings, const Store& store,
                    const StoredReference& reference, CaseResult& result);

/// Gates a test's cases, and accounts for those that are stored but were not measured.
std::vector<CaseResult> check_test(Launcher& launcher, Stores& stores, const TestRef& test);

std::vector<CaseResult> check(Launcher& launcher,
                              const std::vector<std::filesystem::path>& binaries);

}  // namespace perfgate
