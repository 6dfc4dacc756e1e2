#include "model/result.h"

#include <gtest/gtest.h>

#include "support/expect.h"

namespace perfgate {
namespace {

using enum Verdict;

TEST(Verdicts, ACaseTakesTheFirstThatAGatingMetricHas) {
  const std::vector<Verdict> order{kError,      kRegressed, kInconclusive,
                                   kNoBaseline, kImproved,  kPass};
  for (std::size_t index = 1; index < order.size(); ++index) {
    const Metric first{.verdict = order[index - 1]};
    const Metric second{.verdict = order[index]};
    EXPECT_EQ(overall_verdict({second, first, second}), first.verdict);
    EXPECT_EQ(overall_verdict({{.verdict = first.verdict, .shown_only = true}, second}),
              second.verdict);
  }
}

TEST(Verdicts, EachHasItsNameAndExitCodes) {
  std::string table;
  for (const Verdict verdict :
       {kError, kRegressed, kInconclusive, kNoBaseline, kImproved, kPass, kSkipped}) {
    table +=
        fmt::format("{} {}{}{}{}", to_text(verdict), exit_code(CaseResult{.verdict = verdict}),
                    exit_code(CaseResult{.verdict = verdict, .strict = true}),
                    exit_code(CaseResult{.verdict = verdict, .strict = true, .has_baseline = true}),
                    counts_as_skipped({.verdict = verdict}) ? " skips; " : "; ");
  }
  EXPECT_EQ(table,
            "error 222; regressed 111; inconclusive 033 skips; no-baseline 033 skips; "
            "improved 000; pass 000; skipped 003 skips; ");
}

TEST(Verdicts, AcrossCasesExitCodeTwoBeatsOneWhichBeatsThree) {
  std::vector<CaseResult> results;
  for (const auto& [verdict, code] :
       {std::pair(kPass, 0), {kInconclusive, 3}, {kRegressed, 1}, {kError, 2}, {kPass, 2}}) {
    results.push_back({.verdict = verdict, .strict = true});
    EXPECT_EQ(exit_code(results), code);
  }
}

}  // namespace
}  // namespace perfgate
