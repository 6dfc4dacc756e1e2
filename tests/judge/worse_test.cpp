// Two baselines of one case, as `record`, a comparison and the review all see them.

#include "judge/worse.h"

#include "support/judging.h"

namespace perfgate {
namespace {

class WorseTest : public testing::Test {
 protected:
  WorseTest() {
    before.call_summary = {.startup_ns = 50e6, .stall_shares = {0.01, 0.02, 0.01}};
    before.memory.calls = 256;
    now = before;
    now.recorded = "2025-02-02T00:00:00Z";
    now.time_growth = {{metric::kTime, 1}};
  }

  [[nodiscard]] std::string worse() const {
    return failures_of({.metrics = compare_baselines(before, now, {})});
  }

  Baseline before = sample_baseline();
  Baseline now;
};

TEST_F(WorseTest, ATimeIsWorseOverHalfTheThresholdWhateverTheMachineDid) {
  now.time.series_ns[series::kCase] *= 1.5;
  EXPECT_EQ(worse(), "");
  now.time_growth[metric::kTime] = 1.04;
  EXPECT_EQ(worse(), "");
  now.time_growth[metric::kTime] = 1.06;
  EXPECT_EQ(worse(), metric::kTime);
}

TEST_F(WorseTest, ACountIsWorseJustWhereTheGateFailsIt) {
  const auto stored = std::make_shared<StoredBaseline>(StoredBaseline{before, {}});
  for (const std::int64_t peak : {101'000, 101'001}) {
    now.memory.peak_bytes = peak;
    EXPECT_EQ(worse(), peak > 101'000 ? metric::kPeakMemory : "");
    EXPECT_EQ(worse(), failures_of(judge_repeating(evidence_of(now, Baselines(stored)),
                                                   process_of(now, {steady_rounds()}))));
  }
}

TEST_F(WorseTest, APeakThatFewerCallsMayHaveMissedIsNot) {
  now.memory.peak_bytes *= 2;
  now.memory.calls = 512;
  EXPECT_EQ(worse(), "");
}

TEST_F(WorseTest, NorIsWhatTheGateOnlyShows) {
  now.time_growth[metric::kTime] = 2;
  now.memory.first_call_bytes *= 2;
  EXPECT_EQ(worse(), "time first_call_memory");
  before.settings["cudnn_benchmark"] = "on";
  EXPECT_EQ(failures_of({.metrics = compare_baselines(before, now, {.advisory = true})}), "");
}

TEST_F(WorseTest, StallsAndAStartUpCanBeWorseToo) {
  now.call_summary = {.startup_ns = 200e6,
                      .stall_shares = {0.31, 0.3, 0.32},
                      .hidden_share = 0.3,
                      .sure_share = 0.3};
  EXPECT_EQ(worse(), "mean_time startup_time");
  now.call_summary.value().sure_share = 0;  // They come at random.
  EXPECT_EQ(worse(), "mean_time startup_time");
}

}  // namespace
}  // namespace perfgate
