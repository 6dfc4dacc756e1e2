// Causes, notes and controls are data. Their words decide nothing.

#include <set>

#include "cases.h"
#include "io/codec.h"
#include "report/remark_text.h"
#include "report/results_output.h"
#include "report/text_report.h"
#include "store/history_file.h"
#include "support/branch.h"
#include "support/expect.h"

namespace perfgate {
namespace {

/// All that a pipeline does with a results file.
std::string outcome_of(const ResultsFile& file) {
  Branch branch{.results = decode_results(JsonNode::parse(encode(file).to_line(), "file")).cases};
  put(branch.base, sample_baseline());
  branch.head = branch.base;
  const Review found = review(branch);
  return fmt::format("exit {}, review {}\n{}{}", exit_code(branch.results), found.exit_code(),
                     found.markdown,
                     format_history_run({.commit = "0123abcd"}, branch.results).text);
}

TEST(Remarks, EveryKindHasWordsOfItsOwnAndIsStoredUnderItsOwnName) {
  std::set<std::string> texts;
  std::set<std::string> names;
  const Remarks remarks = blank_remarks();
  for (Remark remark : remarks) {
    remark.names.assign(std::max<std::size_t>(remark.names.size(), 1), "name");
    remark.numbers.assign(5, 2);
    texts.insert(describe(remark));
    names.insert(to_text(remark.kind));
    EXPECT_EQ(decode<Remark>(JsonNode::parse(encode(remark).to_line(), "remark")), remark);
  }
  EXPECT_EQ(remarks.size(), Remark::kDriftUnknown + 1);
  EXPECT_EQ(names.size(), remarks.size());
  EXPECT_EQ(texts.size(), remarks.size());
  EXPECT_FALSE(texts.contains(""));
  EXPECT_ERROR(decode<Remark>(JsonNode::parse(R"({"kind": "stalls"})", "results.json")),
               "results.json", "5 numbers");
}

TEST(Remarks, RewordingThemAllChangesNoExitCodeReviewOrHistory) {
  CaseResult result = slower_case();
  result.has_baseline = true;
  result.control = {Remark::kBaseBuild};
  result.cause = result.notes = blank_remarks();
  result.notes.push_back({Remark::kLoosened, {"threshold 10% -> 50%"}});
  result.notes.push_back({Remark::kAccepted, {metric::kTime, "a safer sum"}, {100, 120}});
  CaseResult innocent = outcome("Other.Step", Verdict::kPass);
  innocent.control = {Remark::kShares, {series::kReplay}, {1}};
  innocent.notes = {{Remark::kHeapUncounted}};
  const ResultsFile file{.cases = {with_words(result), with_words(innocent)}};
  const std::string expected = outcome_of(file);
  ASSERT_TRUE(mentions(expected, {"exit 1, review 1", "threshold 10% -> 50%", "time +20.0%"}));

  for (const char* words : {"other words", "loosened: all", "accepted: all", "the base build"}) {
    ResultsFile reworded = file;
    for (StoredCase& one : reworded.cases) {
      one.control_text = words;
      std::ranges::fill(one.cause_texts, words);
      std::ranges::fill(one.note_texts, words);
    }
    EXPECT_EQ(outcome_of(reworded), expected) << words;
  }
}

TEST(Remarks, AnEarlierReleasesWordsStillReachTheReviewAndTheHistory) {
  CaseResult result = slower_case();
  result.has_baseline = true;
  result.control = {Remark::kBaseBuild};
  result.notes = {{Remark::kLoosened, {"threshold 10% -> 50%"}},
                  {Remark::kAccepted, {metric::kTime, "a safer sum"}, {100, 120}}};
  ResultsFile file{.cases = {with_words(result)}};
  const std::string expected = outcome_of(file);
  file.schema_version = 2;
  file.cases[0].control.reset();
  file.cases[0].control_text = "the base build";
  file.cases[0].notes.clear();
  file.cases[0].note_texts = {"loosened: threshold 10% -> 50%",
                              "accepted: time +20.0%; reason: a safer sum"};
  EXPECT_EQ(outcome_of(file), expected);
}

TEST(Remarks, ANoteOnAPassingCaseIsShownWhateverItsPathSays) {
  CaseResult result = outcome("Linear.Step", Verdict::kPass);
  result.notes = {{Remark::kReplayFailed, {"twin/Linear.Step.json", "it threw"}},
                  {Remark::kTwin, {}, {2, 1, 1}}};
  const std::string text = describe_run({result});
  EXPECT_TRUE(mentions(text, {"twin/Linear.Step.json"}));
  EXPECT_FALSE(mentions(text, {"as long as its twin"}));
}

TEST(Remarks, TheirNumbersAreInTheirPlaces) {
  using enum Remark::Kind;
  const std::vector<std::pair<Remark, std::string>> samples{
      {{kOperatorCount, {"aten::mm [8]"}, {10, 9}}, "-1 aten::mm [8]"},
      {{kPeakGrew, {}, {64 << 20}}, "+64 MiB at peak"},
      {{kOtherArguments, {"bytes_moved"}, {1024, 2048}}, "bytes_moved went from 1 KiB to 2 KiB"},
      {{kOperatorGrew, {kOutsideOperators}, {0.2}}, "or waiting), by 20% of the stored step"},
      {{kOperatorGrew, {"aten::mm"}, {745.87}}, "in aten::mm, by 746x the stored step"},
      {{kOverheadMoved, {}, {1, 0.25}}, "the twin moved most"},
      {{kOverheadMoved, {}, {3, 1}}, "this case moved most: this case's time changed by +200.0%"},
      {{kCrowded, {}, {0, 0.5}}, "for 50% of its time, and did for 0%"},
      {{kFunctionGrew, {"fold", "text.cpp:7", "sin", "cos"}, {1e4, 3e4}},
       "fold: 10 us -> 30 us, at text.cpp:7, mostly in sin and cos"},
      {{kImprecise, {}, {0.009, 0.007, 0.1}}, "error is 0.9%. A 10% threshold needs under 0.7%"},
      {{kShares, {"replay", "memory", "latency"}, {0.9, 0.099, 0.001}},
       "replay 90%, memory probe 10%"}};
  for (const auto& [remark, text] : samples) {
    EXPECT_TRUE(mentions(describe(remark), {text}));
  }
}

}  // namespace
}  // namespace perfgate
