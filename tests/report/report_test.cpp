#include <algorithm>

#include "cases.h"
#include "report/text_report.h"
#include "support/expect.h"

namespace perfgate {
namespace {

TEST(TextReport, AFailureGivesTheNumbersTheCauseAndTheCommands) {
  for (const std::string& text : {describe_case(slower_case()), describe_run({slower_case()})}) {
    EXPECT_TRUE(mentions(text, {"Linear.Step: regressed", "time", "baseline 2 ms", "now 2.5 ms",
                                "+25.0% [+20.0%, +30.0%]", "threshold 10%", "+1 aten::clone [8]",
                                "perfgate check layers", "perfgate record layers"}));
  }
}

TEST(TextReport, AFailureBelowTheThresholdSaysWhyItFails) {
  CaseResult result = slower_case();
  EXPECT_FALSE(mentions(describe_case(result), {"half the threshold"}));
  result.metrics.front().ratio = 1.06;
  EXPECT_TRUE(mentions(describe_case(result), {"half the threshold"}));
}

TEST(TextReport, AFailureSaysWhichRuleDecidedItAndHasOneTimeForNow) {
  CaseResult result = slower_case();
  for (const char* name : {metric::kBackstop, metric::kMeanTime}) {
    result.metrics.push_back(result.metrics.front());
    result.metrics.back().name = name;
    result.metrics.back().current = 3e6;
  }
  const std::string text = describe_case(result);
  EXPECT_TRUE(
      mentions(text, {"decided by: time, by the interval rule", "over +5.0%", "now 2.5 ms"}));
  EXPECT_EQ(text.find("now "), text.rfind("now "));

  result.metrics.front().verdict = Verdict::kPass;
  EXPECT_TRUE(mentions(describe_case(result), {"backstop regressed: baseline 2 ms, now 3 ms"}));
  EXPECT_FALSE(mentions(describe_case(result), {"now 2.5 ms"}));
}

TEST(TextReport, AnInconclusiveCaseSaysWhatItCouldHaveDetected) {
  CaseResult result = slower_case();
  result.verdict = result.metrics.front().verdict = Verdict::kInconclusive;
  result.strict = true;
  EXPECT_TRUE(mentions(describe_case(result), {"could have detected +17.0%", "fails when strict"}));
}

TEST(TextReport, ASummaryListsAdvisoryCasesEvenWhenTheyPass) {
  CaseResult advisory = outcome("Tiny.Step", Verdict::kPass);
  advisory.advisory = "too short to time";
  EXPECT_TRUE(mentions(describe_run({advisory, slower_case()}),
                       {"Tiny.Step: too short to time", "2 cases: 1 regressed, 1 pass"}));
}

TEST(TextReport, HostileTextCannotAddLinesDriveATerminalOrFakeASkip) {
  const auto report = [](const std::string& text) {
    CaseResult result = case_full_of(text);
    result.message.clear();  // A message keeps its lines.
    return describe_case(result) + describe_run({result});
  };
  const std::string hostile = report("a\r\nb\x1B[2J[  SKIPPED ] [\t\nSKIPPED ]");
  EXPECT_EQ(std::ranges::count(hostile, '\n'), std::ranges::count(report("plain"), '\n'));
  EXPECT_EQ(hostile.find_first_of("\r\x1B"), std::string::npos);
  EXPECT_FALSE(mentions(hostile, {"[  SKIPPED ]"}));
}

}  // namespace
}  // namespace perfgate
