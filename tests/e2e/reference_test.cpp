// Reference builds of a project whose code is in a shared library, which is rebuilt in place.

#include "own_library.h"
#include "support/expect.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLinked = "Library.Linked";

using E2eReference = OwnLibrary;

TEST_F(E2eReference, ARebuiltLibraryIsPairedWithTheOneThatWasRecorded) {
  record(kLinked);
  build(SLOW_LIBRARY);
  for (const Outcome& outcome : {box.perfgate("check", kLinked), box.ctest(kLinked)}) {
    EXPECT_TRUE(outcome.gave(kLinked, Verdict::kRegressed));
    EXPECT_TRUE(outcome.says("control: pairs with the reference build"));
    EXPECT_GT(outcome.metric(kLinked, metric::kTime).ratio, 4);
  }
}

TEST_F(E2eReference, TheFunctionComesFirstWithTheBuildOrWithoutIt) {
  constexpr const char* kSampled = "Library.Sampled";
  record(kSampled);
  build(SLOW_LIBRARY);
  for (const char* control : {"pairs with the reference build", kNoBuild}) {
    const Outcome outcome = box.perfgate("check", kSampled);
    EXPECT_TRUE(outcome.says(control));
    EXPECT_TRUE(mentions(outcome.cause(kSampled), {"divide_often in libown.so: "}));
    EXPECT_FALSE(outcome.at(kSampled).stacks.empty());
    fs::remove_all(box.folder() / "cache");
  }
}

TEST_F(E2eReference, AFaultWhileStacksAreSampledIsAnErrorToo) {
  constexpr const char* kSampled = "Library.Sampled";
  record(kSampled);
  build(SLOW_LIBRARY);
  box.variables["E2E_CHANGES"] = "fragile";
  EXPECT_TRUE(
      box.perfgate("check", kSampled).gave(kSampled, Verdict::kError, "while its stacks were"));
}

TEST_F(E2eReference, ThreadsThatTakeTheStepsCoreFailItAndAreTheCause) {
  constexpr const char* kCrowded = "Threads.Crowded";
  record(kCrowded);
  build(SLOW_LIBRARY);
  for (const char* control : {"pairs with the reference build", kNoBuild}) {
    const Outcome outcome = box.perfgate("check", kCrowded);
    EXPECT_TRUE(outcome.says(control));
    EXPECT_TRUE(outcome.metric(kCrowded, metric::kTime).fails());
    EXPECT_TRUE(mentions(outcome.cause(kCrowded), {"behind its own threads"}));
    fs::remove_all(box.folder() / "cache");
  }
}

TEST_F(E2eReference, AFaultInOneProcessIsAnErrorUnlessItIsTheReferences) {
  const std::string name = "Library.Unreliable";
  record(name.c_str());
  build(SLOW_LIBRARY);
  const auto check = [&](const char* changes) {
    fs::remove(box.folder() / "first");
    fs::remove(box.folder() / "second");
    box.variables["E2E_CHANGES"] = changes;
    return box.perfgate("check", name, {"--without", "stacks"});
  };
  EXPECT_TRUE(check("candidate").gave(name, Verdict::kError, "signal 9"));
  EXPECT_TRUE(check("candidate asserts").gave(name, Verdict::kError, "the test failed"));
  const Outcome alone = check("reference");
  EXPECT_TRUE(alone.gave(name, Verdict::kRegressed));
  EXPECT_TRUE(alone.says(kNoBuild));
}

TEST_F(E2eReference, WhatBothBuildsReadIsCaughtByTheStoredTime) {
  record(kLinked);
  rebuild_unchanged();
  box.variables["E2E_CHANGES"] = "shared";
  const Outcome outcome = box.perfgate("check", kLinked);
  EXPECT_TRUE(outcome.says("control: pairs with the reference build"));
  EXPECT_TRUE(outcome.metric(kLinked, metric::kBackstop).fails());
  EXPECT_LT(outcome.metric(kLinked, metric::kTime).ratio, 4);
}

TEST_F(E2eReference, ADamagedOrMissingBuildIsANoteAndNoPass) {
  const fs::path kept = record(kLinked);
  build(SLOW_LIBRARY);
  fs::copy_file(SLOW_LIBRARY, kept / "libown.so", fs::copy_options::overwrite_existing);
  for (const char* why : {"libown.so: has changed since it was kept", "the cache has no"}) {
    const Outcome outcome = box.perfgate("check", kLinked);
    EXPECT_TRUE(outcome.gave(kLinked, Verdict::kRegressed));
    EXPECT_TRUE(outcome.says(kNoBuild));
    EXPECT_TRUE(outcome.says(why));
    fs::remove_all(box.folder() / "cache");
  }
}

TEST_F(E2eReference, AReferenceThatLoadsTodaysCodeIsNotUsed) {
  box.variables["LD_PRELOAD"] = "project/lib/plugin.so";
  record(kLinked);
  build(SLOW_LIBRARY);
  const Outcome outcome = box.perfgate("check", kLinked);
  EXPECT_TRUE(outcome.gave(kLinked, Verdict::kRegressed));
  EXPECT_TRUE(outcome.says("plugin.so, which has changed since"));
}

TEST_F(E2eReference, AReferenceWhoseLibTorchWasReplacedIsNotUsed) {
  record(kLinked);
  Baseline baseline = read_baseline(box.baseline(kLinked));
  baseline.libtorch = "another";
  write_baseline(box.baseline(kLinked), baseline);
  const Outcome outcome = box.perfgate("check", kLinked);
  EXPECT_TRUE(outcome.says("the replay is no control"));
  EXPECT_TRUE(outcome.says("the LibTorch that it was recorded with is no longer there"));
}

TEST_F(E2eReference, TheRecordedBuildNeedsNoCacheAndABuildThatPassesCanStandForIt) {
  box.variables["PERFGATE_CACHE_SIZE"] = "0";
  EXPECT_TRUE(box.perfgate("record", kLinked).says("which is over --cache-size"));
  EXPECT_EQ(list_folder(box.folder() / "cache/builds"), Words{".gitignore"});
  EXPECT_TRUE(box.perfgate("check", kLinked).says("unchanged"));

  box.variables.erase("PERFGATE_CACHE_SIZE");
  rebuild_unchanged();
  const auto stored = box.stored();
  EXPECT_TRUE(box.perfgate("record", kLinked, {"--threshold", "100000%"}).exited(kExitPassed));
  EXPECT_EQ(box.stored(), stored);
  build(SLOW_LIBRARY);
  const Outcome outcome = box.perfgate("check", kLinked);
  EXPECT_TRUE(outcome.gave(kLinked, Verdict::kRegressed));
  EXPECT_TRUE(outcome.says("pairs with a reference build that passed this baseline"));
}

TEST_F(E2eReference, CompareRefusesTwoBuildsThatLoadOneLibraryButNotOneBuildTwice) {
  fs::copy_file(FIXTURE_BINARY, box.folder() / "project/old");
  build(SLOW_LIBRARY);
  const Outcome copied = box.cli({"compare", "project/old", FIXTURE_BINARY, "--filter", kLinked});
  EXPECT_TRUE(copied.exited(kExitError));
  EXPECT_TRUE(copied.says("project/lib/libown.so, so a change in it cannot show"));
  EXPECT_TRUE(box.perfgate("compare", kLinked, {FIXTURE_BINARY, "--threshold", "100000%"})
                  .gave(kLinked, Verdict::kPass));
}

TEST_F(E2eReference, ATestAndTheLibrariesThatItLinksAreAligned) {
  EXPECT_TRUE(box.run({FIXTURE_BINARY, "--gtest_filter=Code.*"}).exited(0));
}

}  // namespace
}  // namespace perfgate::e2e
