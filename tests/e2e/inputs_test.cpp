// The files that a test reads are part of its reference. The binary is the same throughout.

#include "own_library.h"
#include "support/expect.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRelative = "Reads.Relative";
constexpr const char* kModelChanged = "the file project/model has changed";
const Words kLenient{"--threshold", "100000%"};

class E2eInputs : public OwnLibrary {
 protected:
  E2eInputs() {
    box.variables["PERFGATE_WITHOUT"] = "stacks";
    set_work(1);
  }

  void set_work(std::size_t units) const { write_file_atomically(model, std::string(units, 'x')); }

  Baseline record_missing(const char* test, const std::string& binary = FIXTURE_BINARY) {
    EXPECT_TRUE(box.cli({"record", binary, "--filter", test, "--missing"}).exited(kExitPassed));
    return read_baseline(box.baseline(test));
  }

  static void expect_caught_by_pairs(const Outcome& outcome, const char* test) {
    EXPECT_TRUE(outcome.says("control: pairs with"));
    EXPECT_TRUE(outcome.metric(test, metric::kTime).fails());
    EXPECT_GT(outcome.metric(test, metric::kTime).ratio, 4);
  }

  fs::path model = box.folder() / "project/model";
};

TEST_F(E2eInputs, AChangedFileIsPairedWithTheOneThatWasRecordedAndIsTheCause) {
  EXPECT_EQ(record_missing(kRelative).inputs,
            (Inputs{{{"project/model", hash_file(model).substr(12)}}}));
  set_work(10);
  for (const Outcome& outcome : {box.perfgate("check", kRelative), box.ctest(kRelative)}) {
    expect_caught_by_pairs(outcome, kRelative);
    EXPECT_EQ(outcome.cause(kRelative), kModelChanged);
  }
}

TEST_F(E2eInputs, SoIsOneOutsideTheProjectWhosePathIsNotCommitted) {
  const Sandbox elsewhere{FIXTURE_BINARY, FIXTURE_LIST};
  box.variables["E2E_MODEL"] = model = elsewhere.folder() / "Alice's model";
  set_work(1);
  EXPECT_EQ(record_missing("Reads.Named").inputs,
            (Inputs{.others = {hash_file(model).substr(12)}}));
  set_work(10);
  const Outcome outcome = box.perfgate("check", "Reads.Named");
  expect_caught_by_pairs(outcome, "Reads.Named");
  EXPECT_TRUE(mentions(outcome.cause("Reads.Named"), {"Alice's model has changed"}));
}

TEST_F(E2eInputs, SoIsOneThatIsFoundFromTheBinarysOwnPlace) {
  fs::create_directory(box.folder() / "project/bin");
  fs::copy_file(FIXTURE_BINARY, box.folder() / "project/bin/cases");
  record_missing("Reads.Beside", "project/bin/cases");
  set_work(10);
  expect_caught_by_pairs(box.cli({"check", "project/bin/cases", "--filter", "Reads.Beside"}),
                         "Reads.Beside");
}

TEST_F(E2eInputs, SoIsOneThatAnotherCaseReadsByAnotherPath) {
  box.variables["E2E_MODEL"] = box.folder() / "project/lib/../model";
  const Baseline first = record_missing(kRelative);
  ASSERT_EQ(record_missing("Reads.Named").inputs, first.inputs);
  set_work(10);
  expect_caught_by_pairs(box.perfgate("check", "Reads.Named"), "Reads.Named");
}

TEST_F(E2eInputs, SoIsAPlugin) {
  record_missing("Library.Opened");
  EXPECT_TRUE(box.perfgate("check", "Library.Opened").says("unchanged"));
  fs::copy_file(SLOW_LIBRARY, box.folder() / "project/lib/plugin.so",
                fs::copy_options::overwrite_existing);
  const Outcome outcome = box.perfgate("check", "Library.Opened");
  expect_caught_by_pairs(outcome, "Library.Opened");
  EXPECT_TRUE(outcome.says("the file project/lib/plugin.so has changed"));
}

TEST_F(E2eInputs, TheSameBuildAmongTheSameFilesShowsNoChangeInTime) {
  record_missing(kRelative);
  set_work(1);
  for (int with_cache = 1; with_cache >= 0; --with_cache) {
    const Outcome outcome = box.perfgate("check", kRelative);
    EXPECT_TRUE(outcome.says("unchanged"));
    EXPECT_EQ(outcome.metric(kRelative, metric::kTime).ratio, 1);
    EXPECT_NE(outcome.at(kRelative).find(metric::kBackstop), nullptr);
    fs::remove_all(box.folder() / "cache");
  }
  set_work(10);
  const Outcome outcome = box.perfgate("check", kRelative);
  EXPECT_TRUE(outcome.says(kNoBuild));
  EXPECT_TRUE(outcome.metric(kRelative, metric::kTime).fails());
  EXPECT_EQ(outcome.cause(kRelative), kModelChanged);
}

TEST_F(E2eInputs, AFileThatIsDeletedIsGivenToTheReferenceOrElseStoredTimesDecide) {
  constexpr const char* kTuned = "Reads.IfItIsThere";
  record_missing(kTuned);
  fs::remove(model);
  expect_caught_by_pairs(box.perfgate("check", kTuned), kTuned);
  fs::remove_all(box.folder() / "cache");
  const Outcome outcome = box.perfgate("check", kTuned);
  EXPECT_TRUE(outcome.says("has gone, and there is no copy"));
  EXPECT_TRUE(outcome.metric(kTuned, metric::kTime).fails());
}

TEST_F(E2eInputs, StoredTimesJudgeAFileThatAChildReads) {
  constexpr const char* kHelped = "Reads.ThroughAHelper";
  record_missing(kHelped);
  set_work(10);
  const Outcome outcome = box.perfgate("check", kHelped);
  EXPECT_TRUE(outcome.says(kNoBuild));
  EXPECT_TRUE(outcome.says("the reference cannot be given an earlier form"));
  EXPECT_TRUE(outcome.metric(kHelped, metric::kTime).fails());
  EXPECT_EQ(outcome.metric(kHelped, metric::kTime).threshold, 0.3);
  EXPECT_EQ(outcome.cause(kHelped), kModelChanged);
}

TEST_F(E2eInputs, TheSystemsFilesAndThoseThatTheTestWritesAreNone) {
  EXPECT_EQ(record_missing("Reads.WhatItWrote").inputs, Inputs{});
}

TEST_F(E2eInputs, ABaselineThatListsNoneIsPairedOnlyOnceRecordHasKeptThem) {
  Baseline baseline = record_missing(kRelative);
  baseline.inputs.reset();
  baseline.schema_version = 2;
  write_baseline(box.baseline(kRelative), baseline);
  rebuild_unchanged();
  EXPECT_TRUE(box.perfgate("check", kRelative).says(kNoBuild));

  fs::remove_all(box.folder() / "cache");
  box.variables.erase("PERFGATE_WITHOUT");
  EXPECT_TRUE(box.perfgate("record", kRelative, kLenient).exited(kExitPassed));
  set_work(10);
  expect_caught_by_pairs(box.perfgate("check", kRelative, {"--without", "stacks"}), kRelative);
}

TEST_F(E2eInputs, ALibraryStillFindsAnotherByItsOwnRunPath) {
  fs::create_directory(box.folder() / "project/lib/siblings");
  fs::copy_file(LIBRARY, box.folder() / "project/lib/siblings/libsibling.so");
  const char* const test = "Plugin.IsOpenedByTheRunPathOfTheLibraryThatAsks";
  EXPECT_TRUE(box.ctest(test).ctest_shows(test, "Passed"));
}

}  // namespace
}  // namespace perfgate::e2e
