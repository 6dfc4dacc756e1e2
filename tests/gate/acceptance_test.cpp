// What a reason on the branch excuses in a comparison, and what it does not.

#include "gate/acceptance.h"

#include "report/remark_text.h"
#include "support/branch.h"
#include "support/judging.h"

namespace perfgate {
namespace {

class AcceptanceTest : public testing::Test {
 protected:
  void SetUp() override { put(base, sample_baseline()); }

  /// Judges a build that takes `ratio` of the base build's time, as `compare` does.
  CaseResult judged(double ratio, std::int64_t peak_bytes = 100'000) {
    Baseline built = sample_baseline();
    built.memory = base_memory;
    Process other = process_of(built);
    other.paired = {steady_rounds()};
    Process own = other;
    own.memory.value().peak_bytes = peak_bytes;
    own.paired = {steady_rounds(ratio)};
    return judge_again({.against = Against::kBaseBuild,
                        .accepted = find_accepted(base, head, built.id, here, {}),
                        .outline = outline_of(built),
                        .processes = std::vector(6, own),
                        .others = std::vector(6, other)})
        .result;
  }

  Snapshot base;
  Snapshot head;
  Environment here = on_other_chip(sample_baseline()).environment;
  Memory base_memory = sample_baseline().memory;
};

TEST_F(AcceptanceTest, AnAcceptedTimeExcusesThatSizeAndNoMemory) {
  put(head, recorded_again(1.2, "a safer sum"));
  const CaseResult result = judged(1.2);
  EXPECT_EQ(result.verdict, Verdict::kPass);
  const Metric& time = *result.find(metric::kTime);
  EXPECT_NEAR(time.ratio.value(), 1.2, 1e-9);
  EXPECT_NEAR(time.baseline.value(), 1e6, 1e-3);
  EXPECT_NEAR(time.baseline_samples.at(0), 1e6, 1e-3);
  EXPECT_LT(time.low.value(), 1.2);
  EXPECT_GT(time.high.value(), 1.2);
  EXPECT_EQ(describe(result.notes),
            std::vector<std::string>{"accepted: time +20.0%; reason: a safer sum"});

  EXPECT_EQ(judged(1.6).verdict, Verdict::kRegressed);
  EXPECT_EQ(judged(1.2, 120'000).verdict, Verdict::kRegressed);
  EXPECT_EQ(judged(1).verdict, Verdict::kPass);  // It is no improvement on the base.
}

TEST_F(AcceptanceTest, AcceptedMemoryExcusesThatSizeAndNoTime) {
  put(head, recorded_again(1.04, "a cache")).memory.peak_bytes = 150'000;
  EXPECT_EQ(judged(1, 150'000).verdict, Verdict::kPass);
  EXPECT_EQ(judged(1, 150'000).find(metric::kPeakMemory)->baseline, 100'000);
  EXPECT_EQ(judged(1, 155'000).verdict, Verdict::kRegressed);
  EXPECT_EQ(judged(1.08, 150'000).verdict, Verdict::kRegressed);
}

TEST_F(AcceptanceTest, GrowthIsExcusedOverABaselineWithNoKernelTimeOrWorkspaces) {
  put(base, sample_baseline()).memory.total_bytes += 1 << 20;
  Baseline& now = put(head, recorded_again(1.3, "a safer kernel"));
  now.kernel_time = now.time;
  now.memory.workspace_bytes = 1 << 20;
  now.memory.total_bytes += 50'000;
  const Acceptance accepted = find_accepted(base, head, now.id, now.environment, {});
  EXPECT_EQ(accepted.metrics.at("total_memory").raise(400'000), 450'000);
  EXPECT_DOUBLE_EQ(accepted.metrics.at(metric::kKernelTime).raise(100), 130);
}

TEST_F(AcceptanceTest, MemoryCarriesOverToOtherKernelsAndIsExactOnItsOwn) {
  put(head, recorded_again(1, "a cache")).memory.peak_bytes = 150'000;
  base_memory.peak_bytes = 20'000;
  EXPECT_EQ(judged(1, 70'000).verdict, Verdict::kPass);
  EXPECT_EQ(judged(1, 75'000).verdict, Verdict::kRegressed);

  base_memory.peak_bytes = 140'000;
  EXPECT_EQ(judged(1, 210'000).verdict, Verdict::kPass);
  here = sample_baseline().environment;
  EXPECT_EQ(judged(1, 160'000).verdict, Verdict::kRegressed);
}

TEST_F(AcceptanceTest, OnlyTheGrowthSinceTheBaseCounts) {
  put(base, recorded_again(2, "last year's"));
  put(head, recorded_again(2.4, "this year's"));
  EXPECT_EQ(judged(1.2).verdict, Verdict::kPass);
  EXPECT_EQ(judged(2.4).verdict, Verdict::kRegressed);
}

TEST_F(AcceptanceTest, ASlowDayAtRecordingExcusesNothing) {
  put(head, recorded_again(1.01, "a cache")).time.series_ns[series::kCase] *= 1.5;
  EXPECT_EQ(judged(1.5).verdict, Verdict::kRegressed);
}

TEST_F(AcceptanceTest, AReasonMustBeNewAndSomeonesOwn) {
  put(base, on_other_chip(recorded_again(1.2, "merged before")));
  for (const char* reason :
       {"", " ", "merged before", "why this is acceptable", "TODO: why this is acceptable"}) {
    put(head, recorded_again(1.2, reason));
    EXPECT_EQ(judged(1.2).verdict, Verdict::kRegressed) << reason;
  }
}

TEST_F(AcceptanceTest, AnotherCaseOrKindOfDeviceExcusesNothing) {
  Baseline other_case = recorded_again(1.2, "elsewhere");
  other_case.id.label = "other";
  put(head, other_case);
  Baseline other_device = recorded_again(1.2, "elsewhere");
  other_device.environment.device = "cuda";
  put(head, other_device);
  EXPECT_EQ(judged(1.2).verdict, Verdict::kRegressed);
}

TEST_F(AcceptanceTest, TheRunnersOwnClassOutranksTheOthers) {
  put(head, recorded_again(1.6, "a safer sum"));
  put(head, on_other_chip(recorded_again(1.2, "a safer sum")));
  EXPECT_EQ(judged(1.2).verdict, Verdict::kPass);
  EXPECT_EQ(judged(1.6).verdict, Verdict::kRegressed);
}

}  // namespace
}  // namespace perfgate
