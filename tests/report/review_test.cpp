// What a reviewer is shown of a branch.

#include "store/baseline_file.h"
#include "support/branch.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

class ReviewTest : public testing::Test {
 protected:
  void SetUp() override {
    put(branch.base, sample_baseline());
    put(branch.head, sample_baseline());
  }

  [[nodiscard]] testing::AssertionResult shows(
      std::initializer_list<std::string_view> parts) const {
    return mentions(review(branch).markdown, parts);
  }

  CaseResult& add_result(const std::string& test, Verdict verdict) {
    CaseResult& result = branch.results.emplace_back();
    result.name = result.test = test;
    result.verdict = verdict;
    result.environment = environment_key(sample_baseline().environment);
    return result;
  }

  Branch branch;
};

TEST_F(ReviewTest, AnUntouchedBranchHasNothingToShow) {
  add_result("Linear.Step", Verdict::kPass);
  branch.gated = {"layers"};
  EXPECT_EQ(review(branch).markdown,
            "## For review\n\nNo baseline is edited, no limit is loosened and no case is lost.\n");
}

TEST_F(ReviewTest, AnEditShowsOldAgainstNewWithItsReason) {
  Baseline& now = put(branch.head, recorded_again(1.2, "a safer sum"));
  now.time.series_ns[series::kCase] = 1.1e6;
  now.memory.allocations = 20;
  EXPECT_TRUE(shows({"**Worse**: `Linear.Step` on `cpu-torch2.13.0-chip-a-",
                     "time 1 ms -> 1.1 ms (+20.0% against its control)",
                     "allocations 10 -> 20 (+100.0%)", "Reason: `a safer sum`"}));
  EXPECT_FALSE(review(branch).has_placeholder);
}

TEST_F(ReviewTest, AHandEditIsNamedEvenWhereNoHeadlineNumberMoved) {
  put(branch.head, sample_baseline()).time.probes.ratios.assign(10, 2);
  EXPECT_TRUE(shows({"**Edited by hand, with no reason**", "keys changed: `time`"}));
  put(branch.head, sample_baseline()).time.series_ns[series::kCase] *= 2;
  EXPECT_TRUE(shows({"**Edited by hand, with no reason**", "time 1 ms -> 2 ms (+100.0%)"}));
}

TEST_F(ReviewTest, AWorseRecordingUnderAnOldReasonHasNone) {
  put(branch.base, sample_baseline()).reason = "merged before";
  put(branch.head, recorded_again(1.5, "merged before"));
  EXPECT_TRUE(shows({"**Worse, with no reason**", "already on the base: `merged before`"}));
  put(branch.head, recorded_again(0.5, "merged before"));
  EXPECT_TRUE(shows({"- Updated: ", "-50.0%"}));
}

TEST_F(ReviewTest, APlaceholderFailsOnlyTheBranchThatBringsIt) {
  const Baseline now = put(branch.head, recorded_again(1.5, "why this is acceptable"));
  EXPECT_TRUE(review(branch).has_placeholder);
  put(branch.base, now);
  EXPECT_FALSE(review(branch).has_placeholder);
}

TEST_F(ReviewTest, NamesAndReasonsStayText) {
  put(branch.head, recorded_again(1.5, "``<img src=x>\n/merge @all"));
  EXPECT_TRUE(shows({"Reason: ```` ``<img src=x> /merge @all ````\n"}));
}

TEST_F(ReviewTest, AProjectsLoosenedLimitsAreListedOnce) {
  branch.head.project.threshold = Percent{0.3};
  branch.head.project.memory_threshold = Percent{0.005};
  branch.head.project.environments = std::vector<std::string>{"cuda-*"};
  add_result("Linear.Step", Verdict::kPass).metrics = {{.name = "allocations", .threshold = 0.3}};
  EXPECT_TRUE(shows({"Loosened limits (2)", "`perfgate.json`: `threshold 10% -> 30%`",
                     "no longer commits baselines for `cpu-"}));
}

TEST_F(ReviewTest, ACasesLoosenedOptionsAreSeenInItsResult) {
  put(branch.base, sample_baseline()).limits = {.threshold_percent = 5, .max_overhead = 2};
  branch.head = branch.base;
  CaseResult& result = add_result("Linear.Step", Verdict::kPass);
  result.advisory = "it is noisy";
  result.metrics = {{.name = metric::kTime},
                    {.name = "allocations", .threshold = 0.1},
                    {.name = metric::kPeakMemory, .threshold = 0.5},
                    {.name = "leak", .limit = 1024}};
  EXPECT_TRUE(shows({"threshold 5% -> 10%", "memory threshold 1% -> 50%", "leak limit 0 B -> 1 KiB",
                     "overhead limit 2 -> none", "time is now advisory", "`it is noisy`"}));
}

TEST_F(ReviewTest, LoosenedOptionsAreSeenInABaselineThatThisRunnerDidNotRun) {
  put(branch.head, sample_baseline()).limits.threshold_percent = 50;
  EXPECT_TRUE(shows({"`Linear.Step`: `threshold 10% -> 50%`", "- Updated: "}));
  put(branch.head, sample_baseline()).limits.threshold_percent = 5;
  EXPECT_FALSE(shows({"Loosened"}));
}

TEST_F(ReviewTest, ALostCaseIsListedEvenIfItsBaselineWentWithIt) {
  branch.head = {};
  branch.gated = {"layers"};
  add_result("Other.Step", Verdict::kPass);
  EXPECT_TRUE(shows({"**Removed**: `Linear.Step`", "**Deleted**: `Linear.Step`"}));
  branch.nightly_tests = {"Linear.Step"};
  EXPECT_TRUE(shows({"**Moved to the nightly tier**: `Linear.Step`"}));
  add_result("Linear.Step", Verdict::kSkipped).message = "too slow";
  EXPECT_TRUE(shows({"no longer gated (1)", "**Skipped**: `Linear.Step`, because `too slow`"}));
}

TEST_F(ReviewTest, ALoosenedLimitFailsUntilThatVeryChangeHasAReason) {
  put(branch.head, sample_baseline()).limits.threshold_percent = 50;
  EXPECT_TRUE(shows({"**Failed", "`threshold 10% -> 50%`. **This needs a reason.**"}));
  const auto code_with = [&](const char* change, const char* reason) {
    branch.head.reasons = {{.subject = "Linear.Step", .change = change, .reason = reason}};
    return review(branch).exit_code();
  };
  EXPECT_EQ(code_with("threshold 10% -> 20%", "noisy"), kExitRegressed);
  EXPECT_EQ(code_with("threshold 10% -> 50%", " "), kExitRegressed);
  EXPECT_EQ(code_with("threshold 10% -> 50%", kPatchPlaceholder), kExitRegressed);
  EXPECT_EQ(code_with("threshold 10% -> 50%", "noisy"), kExitPassed);
  EXPECT_TRUE(shows({"Reason: `noisy`"}));
}

TEST_F(ReviewTest, AMergedReasonHoldsUntilTheCaseIsRecordedAgain) {
  branch.gated = {"layers"};
  add_result("Other.Step", Verdict::kPass);
  EXPECT_EQ(review(branch).exit_code(), kExitRegressed);
  branch.base.reasons = branch.head.reasons = {{.subject = "Linear.Step",
                                                .change = kNoLongerGated,
                                                .reason = "replaced",
                                                .given = "2025-01-15T00:00:00Z"}};
  EXPECT_EQ(review(branch).exit_code(), kExitPassed);
  put(branch.head, put(branch.base, recorded_again(1, "")));
  EXPECT_EQ(review(branch).exit_code(), kExitRegressed);
}

TEST_F(ReviewTest, EveryOtherWayToLetMoreThroughNeedsAReasonToo) {
  const auto subject_after = [&](const std::function<void(Branch&)>& change) {
    Branch changed = branch;
    change(changed);
    const std::vector<Leniency> found = review(changed).unexplained;
    return found.size() == 1 ? found.front().subject : "not one";
  };
  EXPECT_EQ(subject_after([](Branch& one) { one.head.project.threshold = Percent{0.3}; }),
            "perfgate.json");
  EXPECT_EQ(subject_after([](Branch& one) { one.dropped_binaries = {"layers"}; }), "layers");
  EXPECT_EQ(subject_after([](Branch& one) { put(one.head, recorded_again(1.5, "")); }),
            "Linear.Step");
  EXPECT_EQ(subject_after([](Branch& one) { put(one.head, sample_baseline()).libtorch = "any"; }),
            "Linear.Step");
}

TEST_F(ReviewTest, ACaseThatChangedBinariesInAComparisonWasNotCompared) {
  add_result("Linear.Step", Verdict::kSkipped).change = Change::kRemoved;
  add_result("Linear.Step", Verdict::kNoBaseline).binary = "more_layers";
  EXPECT_TRUE(shows({"**Not compared**, since it moved to `more_layers`"}));
}

TEST_F(ReviewTest, AClassIsStaleUntilItRecordsOrPasses) {
  const Baseline other = put(branch.base, on_other_chip(sample_baseline()));
  const std::string key = environment_key(other.environment);
  put(branch.head, other);
  EXPECT_FALSE(shows({"stale"}));

  put(branch.head, recorded_again(1.2, "a safer sum"));
  Baseline added = sample_baseline();
  added.id.test = "New.Step";
  put(branch.head, added);
  EXPECT_TRUE(shows({"stale (1)", key + "` has not recorded `Linear.Step`, `New.Step`"}));
  add_result("Linear.Step", Verdict::kPass).environment = key;
  EXPECT_TRUE(shows({key + "` has not recorded `New.Step`"}));
}

TEST(FormatVersion1, ABaselineKeepsItsLimitsAndGrowth) {
  const Baseline baseline = read_baseline(FORMAT_V1_FOLDER "/baseline.json");
  EXPECT_EQ(baseline.limits, (CaseLimits{5, 2.5, 64, 3.5}));
  EXPECT_EQ(time_ratio(nullptr, baseline, metric::kTime), 1.25);
  EXPECT_EQ(time_ratio(nullptr, baseline, metric::kHostTime), 1.125);
}

TEST(BaseSnapshot, ABranchMayRepairTheBaseButNotBreakItself) {
  TempFolder folder;
  folder.write("key/Linear.Step.json", "<<<<<<<");
  folder.write("local/key/Other.Step.json", "ignored");
  EXPECT_ERROR(read_snapshot(folder.path()), "Linear.Step.json");
  EXPECT_ERROR(read_base_snapshot(folder.path() / "absent"), "absent", "no such folder");

  Branch branch{.base = read_base_snapshot(folder.path())};
  put(branch.head, sample_baseline());
  EXPECT_TRUE(mentions(review(branch).markdown, {"Replaces a file that could not be read"}));
}

}  // namespace
}  // namespace perfgate
