// The page in headless Chromium. page_checks.js has the half of each test that runs there.

#include <cmath>
#include <cstdlib>

#include "cases.h"
#include "judge/history/history_changes.h"
#include "report/export/formats.h"
#include "report/history_report.h"
#include "shell.h"
#include "support/expect.h"

namespace perfgate {
namespace {

using enum Verdict;

class Page : public testing::Test {
 protected:
  void SetUp() override {
    if (run_shell(folder_, "command -v chromium").code != 0) {
      ASSERT_EQ(std::getenv("CI_REQUIRE_BROWSER"), nullptr) << "chromium is not on PATH";
      GTEST_SKIP() << "chromium is not on PATH";
    }
  }

  /// Runs one function of page_checks.js as the page loads, so that nothing has to be waited for.
  testing::AssertionResult passes(const std::string& check, std::string page,
                                  const std::string& flags = "") {
    page.insert(page.rfind("</body>"), fmt::format("<script>{}runCheck({});</script>",
                                                   text_of(REPORT_TESTS "/page_checks.js"), check));
    folder_.write("page.html", page);
    // Chromium's sandbox cannot start as root or in most containers. No host name resolves.
    const ShellOutcome browser = run_shell(
        folder_,
        "env -u LD_LIBRARY_PATH HOME=\"$PWD\" timeout 300 chromium --headless --no-sandbox "
        "--disable-gpu --disable-dev-shm-usage --disable-background-networking --no-proxy-server "
        "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile --window-size=1280,900 " +
            flags + " --dump-dom \"file://$PWD/page.html\"");
    return testing::AssertionResult(browser.out.find("<body>all held</body>") != std::string::npos)
           << browser.out.substr(0, 2000) << browser.err;
  }

 private:
  TempFolder folder_;
};

CaseResult passing(const std::string& name, double time_ns = 2e6) {
  CaseResult result = outcome(name, kPass, "");
  result.metrics = {
      {.name = metric::kTime, .unit = Unit::kNanoseconds, .verdict = kPass, .current = time_ns}};
  return result;
}

CaseResult dp_layer(const std::string& layer, int batch, double overhead) {
  CaseResult result = passing(fmt::format("Nightly/Layer.TrainStep/{}_batch{}", layer, batch));
  result.params = {{"batch", fmt::to_string(batch)}};
  result.twin = Twin{1e6, 100};
  result.metrics.push_back({.name = metric::kOverhead, .unit = Unit::kTimes, .current = overhead});
  result.metrics.push_back(
      {.name = metric::kPeakMemory, .unit = Unit::kBytes, .current = 100.0 * batch});
  return result;
}

TEST_F(Page, ShowsTheWorstFirstAndFiltersTwoThousandCases) {
  std::vector<CaseResult> cases;
  cases.reserve(2000);
  for (int index = 0; index < 1998; ++index) {
    cases.push_back(passing(fmt::format("Fine.Step/{}", index)));
  }
  cases.push_back(outcome("Noisy.Step", kInconclusive));
  cases.push_back(slower_case());
  EXPECT_TRUE(passes("checkLongList", to_html(one_run(cases))));
}

TEST_F(Page, DrawsChangesDistributionsOverheadAndTrends) {
  Runs runs = one_run({passing("Linear.Step")});
  runs.push_back(one_run({slower_case(), dp_layer("gsm_conv", 64, 3), dp_layer("gsm_conv", 16, 2),
                          dp_layer("gsm_linear", 16, 1.5)})[0]);
  EXPECT_TRUE(passes("checkDrawings", to_html(runs)));
}

TEST_F(Page, FitsTheExponentOfCasesThatDifferInOneNumber) {
  std::vector<CaseResult> cases;
  for (const int rows : {10, 20, 40}) {
    CaseResult result =
        passing(fmt::format("Sizes/Sort.Rows/{}", cases.size()), 100.0 * rows * rows);
    result.params = {{"rows", fmt::to_string(rows)}, {"width", "8"}, {"order", kAwkwardText}};
    result.metrics[0].baseline = 1000.0 * rows;
    result.metrics[0].threshold = 0.1;
    result.metrics.push_back({.name = metric::kItemRate, .unit = Unit::kItemRate, .current = 2e6});
    cases.push_back(result);
  }
  EXPECT_TRUE(passes("checkScaling", to_html(one_run(cases))));
}

TEST_F(Page, UsersTextStaysTextInTheDarkThemeToo) {
  CaseResult layer = dp_layer(kAwkwardText, 16, 2);
  layer.binary = kAwkwardText;
  Runs runs = one_run({case_full_of(kAwkwardText), layer});
  runs[0].run.commit = runs[0].run.command = runs[0].run.version = kAwkwardText;
  runs.push_back(runs[0]);
  EXPECT_TRUE(passes("checkAwkwardText", to_html(runs), "--blink-settings=preferredColorScheme=0"));
}

TEST_F(Page, TheFlameGraphShowsWhatGrewAndZooms) {
  CaseResult result = slower_case();
  result.stacks = {{0, "step", 2e6, 2.5e6}, {1, "fold", 5e5, 1.5e6}, {1, "split", 1e6, 5e5}};
  EXPECT_TRUE(passes("checkFlameGraph", to_html(one_run({result}))));
}

TEST_F(Page, TheHistoryMarksStepsDriftAndReasonsAndKeepsTextAsText) {
  History history;
  Series step{metric::kPeakMemory};
  Series drift{metric::kTime};
  for (int run = 0; run < 40; ++run) {
    history.runs.push_back({fmt::format("{:07}", run), kAwkwardText});
    step.values.push_back(run < 30 ? 1024 : 2048);
    drift.values.push_back(run == 3 ? NAN : 1e6 * std::pow(1.005, run));
  }
  history.cases.assign(30, {.series = {{metric::kTime, std::vector<double>(40, 5)}}});
  for (std::size_t index = 0; index < history.cases.size(); ++index) {
    history.cases[index].name = fmt::format("Steady.Step/{}", index);
  }
  history.cases.push_back({kAwkwardText,
                           kAwkwardText,
                           kAwkwardText,
                           kAwkwardText,
                           {step, drift},
                           {{31, kAwkwardText}}});
  EXPECT_TRUE(passes("checkHistory", history_to_html(history, find_changes(history, "perfgate"))));
}

}  // namespace
}  // namespace perfgate
