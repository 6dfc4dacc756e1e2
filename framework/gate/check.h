#pragma once

#include <vector>

#include "gate/case_gate.h"
#include "gate/suite.h"

namespace perfgate {

/// Adds the command that would record the case, where that would help.
void suggest_record(const Settings& settings, const TestRef& test, CaseResult& result);

/// Gates one case under its store's policy, and advises on what to record.
Gated check_case(CaseRunner& runner, const Settings& settings, Stores& stores,
                 const Baselines& reference, CaseResult& result);

/// Gates a test's cases, and accounts for those that are stored but were not measured.
std::vector<CaseResult> check_test(Launcher& launcher, Stores& stores, const TestRef& test);

/// The `fallbacks` are as for ReferenceBuilds.
std::vector<CaseResult> check(Launcher& launcher,
                              const std::vector<std::filesystem::path>& binaries,
                              const std::vector<BuildSource>& fallbacks = {});

}  // namespace perfgate
