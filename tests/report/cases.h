#pragma once

// Made-up results.

#include <string>
#include <vector>

#include "report/runs.h"

namespace perfgate {

/// Text that would be markup, a mention or a formula, or would break a line or a table.
inline constexpr const char* kAwkwardText =
    "=1+1,\"x\" </script><img src=x onerror=\"document.title='ran'\"> <!-- {{data}} & ]]> "
    "@team **b** ``` a|b\\|c\r\n# h \x1B[2J\x01 \xEF\xBF\xBF \xC3\xA9";

inline CaseResult slower_case() {
  return {.name = "Linear.Step",
          .verdict = Verdict::kRegressed,
          .decided_by = metric::kTime,
          .metrics = {{.name = metric::kTime,
                       .unit = Unit::kNanoseconds,
                       .verdict = Verdict::kRegressed,
                       .baseline = 2e6,
                       .current = 2.5e6,
                       .ratio = 1.25,
                       .low = 1.2,
                       .high = 1.3,
                       .threshold = 0.1,
                       .rule = Judged::kByInterval,
                       .fails_above = 2.1e6,
                       .detectable = 0.17,
                       .baseline_samples = {1.9e6, 2e6, 2.1e6},
                       .samples = {2.4e6, 2.6e6}}},
          .operators = {{"aten::clone [8]", 0, 1}},
          .cause = {{Remark::kOperatorCount, {"aten::clone [8]"}, {0, 1}}},
          .reproduce = "perfgate check layers",
          .record = "perfgate record layers"};
}

inline CaseResult outcome(const std::string& test, Verdict verdict,
                          const std::string& binary = "layers") {
  return {.name = test, .verdict = verdict, .test = test, .binary = binary};
}

/// A failure with `text` in every place that a user can fill.
inline CaseResult case_full_of(const std::string& text) {
  CaseResult result = slower_case();
  result.name = result.test = result.binary = result.environment = result.message =
      result.advisory = result.reproduce = result.record = text;
  result.control = {Remark::kPairs, {text}};
  result.cause = result.notes = {{Remark::kText, {text}}};
  result.operators.front().name = text;
  result.stacks = {{0, text, 1, 2}};
  return result;
}

inline Runs one_run(std::vector<CaseResult> cases) {
  return {{.run = {.started = "2030-01-01T00:00:00.000Z"}, .cases = std::move(cases)}};
}

/// Such as "A pass, B error".
inline std::string listing(const std::vector<CaseResult>& cases) {
  std::string text;
  for (const CaseResult& result : cases) {
    text += (text.empty() ? "" : ", ") + result.name + " " + to_text(result.verdict);
  }
  return text;
}

}  // namespace perfgate
