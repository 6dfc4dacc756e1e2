#include "store/evidence_file.h"

#include "support/expect.h"
#include "support/judging.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

class EvidenceFile : public testing::Test {
 protected:
  EvidenceFile() {
    const auto stored = std::make_shared<StoredBaseline>(StoredBaseline{sample_baseline(), {}});
    evidence = evidence_of(*stored, Baselines(stored));
    evidence.info.id = stored->id;
    evidence.processes.assign(3, process_of(*stored, {steady_rounds(1.2)}));
  }

  Evidence reread() {
    write_evidence(path, evidence);
    return read_evidence(path);
  }

  TempFolder folder;
  std::filesystem::path path = folder.path() / "case.json";
  Evidence evidence;
};

TEST_F(EvidenceFile, GivesTheSameResultAsWhatWasWritten) {
  const CaseResult result = judge_again(reread()).result;
  EXPECT_EQ(result.verdict, Verdict::kRegressed);
  EXPECT_EQ(encode(result).to_line(), encode(judge_again(evidence).result).to_line());
}

TEST_F(EvidenceFile, LeavesOutWhereALeakWasAllocated) {
  evidence.outline.leak_site = "grow at /home/alice/cache.cpp:7";
  reread();
  EXPECT_FALSE(mentions(text_of(path), {"alice"}));
}

TEST_F(EvidenceFile, WhatNoRunGivesIsRefusedWithItsPlace) {
  const Evidence valid = evidence;
  evidence.processes[1].controlled.rounds[series::kMemory].pop_back();
  EXPECT_ERROR(reread(), "case.json", "$.processes[1]", "one time for each");
  evidence = valid;
  evidence.processes[2].controlled.rounds.erase(series::kLatency);
  EXPECT_ERROR(reread(), "case.json", "lacks the series \"latency\"");
  evidence = valid;
  evidence.against = Against::kPairs;
  EXPECT_ERROR(reread(), "case.json", "\"others\" has 0");
  evidence = valid;
  evidence.processes.resize(97, valid.processes.front());
  EXPECT_ERROR(reread(), "case.json", "1 to 96");
  evidence = valid;
  std::swap(evidence.processes[0].controlled, evidence.processes[0].paired);
  EXPECT_ERROR(reread(), "case.json", "lacks \"controlled\"");
  evidence = valid;
  evidence.schema_version = 2;
  EXPECT_ERROR(reread(), "case.json", "upgrade perfgate");
  EXPECT_ERROR(read_evidence(FORMAT_V1_FOLDER "/baseline.json"), "baseline.json", "no evidence");
}

TEST_F(EvidenceFile, ReplacesOnlyEvidenceOfTheSameBinary) {
  const auto place = [&](const char* binary) {
    return place_for_evidence(folder.path(), evidence.info.id, binary, "cpu-a");
  };
  EXPECT_NE(place("one/layers"), place("two/layers"));
  write_evidence(place("layers"), evidence);
  const std::filesystem::path own = place("./layers");
  EXPECT_TRUE(std::filesystem::exists(own));
  folder.write(own.filename(), "my notes");
  EXPECT_ERROR(place("layers"), "Linear.Step@", "would be lost");
}

}  // namespace
}  // namespace perfgate
