#include "gate/record_rules.h"

#include "support/branch.h"
#include "support/expect.h"

namespace perfgate {
namespace {

TEST(RecordRules, ABaselineThatIsRecordedWithNoReasonPassesTheReview) {
  Baseline stored = sample_baseline();
  stored.call_summary = {.startup_ns = 1e6, .stall_shares = {0}};
  Baseline fresh = recorded_again(0.5, "");
  fresh.call_summary = {.startup_ns = 80e6, .stall_shares = {0}};
  fresh.memory.peak_bytes *= 2;
  fresh.memory.total_bytes /= 2;
  Branch branch;
  put(branch.base, stored);
  put(branch.head, fresh);
  ASSERT_TRUE(mentions(review(branch).markdown, {"Worse, with no reason", "startup_time"}));

  hold_back_what_is_worse(stored, {}, fresh);
  put(branch.head, fresh);
  EXPECT_EQ(review(branch).exit_code(), kExitPassed);
  EXPECT_EQ(fresh.memory.peak_bytes, stored.memory.peak_bytes);
  EXPECT_EQ(fresh.memory.total_bytes, stored.memory.total_bytes / 2);
}

}  // namespace
}  // namespace perfgate
