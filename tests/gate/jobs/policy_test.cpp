#include "gate/jobs/policy.h"

#include "io/text.h"
#include "report/cases.h"
#include "support/expect.h"

namespace perfgate {
namespace {

using enum Verdict;

/// Lines of "key=value", as git lists them.
JobSettings settings_of(const std::vector<std::string>& lines) {
  std::string listing;
  for (std::string line : lines) {
    listing += "perfgate." + line.replace(line.find('='), 1, "\n") + '\0';
  }
  return parse_job_settings(listing, "the.ini");
}

TEST(JobSettings, ABuildCommandThatGitWouldCutOrChangeIsRefusedWithItsLine) {
  for (const char* command : {"cd build; make", "make ; make install", "echo ${#x}",
                              R"(cc "-DA B")", R"("cd build"" && make")", "cd build \\\n; make"}) {
    EXPECT_ERROR(require_whole_commands(fmt::format("[perfgate]\r\n Build-Program={}\r\n", command),
                                        "a.ini"),
                 "a.ini: line ", "double quotes");
  }
  for (const char* command :
       {"cd build && make", R"("cd build; make" ; a comment)", "make # all; of it",
        R"(cc \"-DA B\")", "\"make; \\\n make\"", "make\n# build = a; b"}) {
    EXPECT_NO_THROW(require_whole_commands(fmt::format("build = {}\nprogram = a ; b", command), ""))
        << command;
  }
}

TEST(JobSettings, RepeatedKeysAddUpAndTheRestHaveDefaults) {
  const JobSettings settings = settings_of({"version=1", "build=a", "build-program=c", "build=b",
                                            "pre-merge=x/one", "pre-merge=two", "nightly=three"});
  EXPECT_EQ(settings.build, "a\nb\n");
  EXPECT_EQ(settings.program, "perfgate");
  EXPECT_EQ(settings.baselines, "baselines");
  EXPECT_EQ(settings.pre_merge, (std::vector<std::string>{"x/one", "two"}));
  EXPECT_EQ(settings.nightly, std::vector<std::string>{"three"});
  EXPECT_EQ(settings_of({"version=1", "build=a", "baselines=./perf/stored/"}).baselines,
            "perf/stored");
}

TEST(JobSettings, WhatIsWrongIsNamedWithTheFile) {
  EXPECT_ERROR(settings_of({"build=a"}), "the.ini", "reads version 1");
  EXPECT_ERROR(settings_of({"version=1"}), "the.ini", "build is missing");
  EXPECT_ERROR(settings_of({"build="}), "perfgate.build has no value");
  EXPECT_ERROR(settings_of({"nigthly=a"}), "unknown key perfgate.nigthly", "nightly");
  EXPECT_ERROR(settings_of({"pre-merge=a/x", "nightly=b/x"}), "this repeats: x");
  for (const std::string path : {"/a", "-a", "../a", "a/../../b", ".", "./"}) {
    EXPECT_ERROR(settings_of({"baselines=" + path}), "inside the repository");
  }
}

TEST(PreMergePolicy, StoredTimesComeFirstAndThenABuildOfTheMergeBase) {
  const JobSettings branch{.pre_merge = {"out/new", "out/kept"}};
  EXPECT_EQ(choose_method(true, {}, branch), Method::kStoredTimes);
  EXPECT_EQ(choose_method(false, {.pre_merge = {"build/kept"}}, branch), Method::kMergeBase);
  EXPECT_EQ(choose_method(false, {.nightly = {"out/kept"}}, branch), Method::kOwnBaselines);
}

TEST(PreMergePolicy, ARunOfSkipsAloneHasJudgedNothing) {
  EXPECT_TRUE(judged_nothing({}));
  EXPECT_TRUE(judged_nothing({outcome("A", kSkipped)}));
  EXPECT_FALSE(judged_nothing({outcome("A", kSkipped), outcome("B", kPass)}));
}

TEST(PreMergePolicy, OnlyWhatRegressedIsRecordedWithAReason) {
  const std::vector results{outcome("Worse", kRegressed), outcome("New", kNoBaseline),
                            outcome("Better", kImproved), outcome("Same", kPass)};
  const auto plan = [](const auto& cases, Method method, bool more_lenient) {
    const PatchPlan patch = plan_patch(cases, method, more_lenient);
    return patch.worse + " | " + patch.others;
  };
  EXPECT_EQ(plan(results, Method::kStoredTimes, false), "Worse | Better:New");
  EXPECT_EQ(plan(results, Method::kStoredTimes, true), "Worse | *-Worse");
  EXPECT_EQ(plan(results, Method::kMergeBase, false), "Worse | *-Worse");
  EXPECT_EQ(plan(std::vector{outcome("New", kNoBaseline)}, Method::kMergeBase, true), " | ");
}

TEST(ProposalPolicy, APatchMayChangeOnlyBaselineFiles) {
  const auto allows = [](const std::string& path, const std::string& patch = "") {
    return stays_in_baselines(
        patch, std::string("1\t0\tbase/cpu/A.json") + '\0' + "2\t2\t" + path + '\0', "base");
  };
  EXPECT_TRUE(allows("base/cpu/B.json", "new file mode 100644\n+rename it\n"));
  for (const char* path : {"build.sh", "base/perfgate.json", "base/cpu/run.sh", "base/../ci/a.json",
                           "basement/a/b.json"}) {
    EXPECT_FALSE(allows(path)) << path;
  }
  for (const char* line :
       {"new file mode 120000", "new mode 100755", "rename from a", "copy to b"}) {
    EXPECT_FALSE(allows("base/cpu/B.json", line)) << line;
  }
}

TEST(JobSummary, IsCutAtALineAndSaysWhereTheRestIs) {
  EXPECT_EQ(cut_to_fit("one\ntwo\n", 8, "all.md"), "one\ntwo\n");
  EXPECT_EQ(cut_to_fit("one\ntwo\n", 6, "all.md"),
            "one\n\n**Cut short.** All of it is in `all.md`, among the artifacts.");
}

}  // namespace
}  // namespace perfgate
