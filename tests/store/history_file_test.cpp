#include "store/history_file.h"

#include "io/files.h"
#include "judge/history/history_changes.h"
#include "support/expect.h"
#include "support/random.h"

namespace perfgate {
namespace {

std::string stored_run() { return read_file(FORMAT_V1_FOLDER "/../history_v1/run.tsv", 4096); }

History read_one(const std::string& text) {
  HistoryReader reader;
  reader.add(text, "run.tsv");
  return std::move(reader).finish();
}

/// Nights of one case, with a noise of 1%.
class Nights {
 public:
  void add(int count, double baseline, double ratio, std::optional<double> growth = {},
           const std::string& reason = "") {
    for (; count > 0; --count) {
      const CaseResult result{
          .name = "Text.Step",
          .verdict = Verdict::kPass,
          .test = "Text.Step",
          .environment = "cpu-torch",
          .has_baseline = true,
          .reason = reason,
          .metrics = {{.name = metric::kTime,
                       .unit = Unit::kNanoseconds,
                       .baseline = baseline,
                       .current = baseline * ratio * (1 + 0.01 * random_.normal()),
                       .growth = growth}}};
      reader_.add(format_history_run({fmt::format("{:012}", nights_++)}, {result}).text, "night");
    }
  }
  History finish() { return std::move(reader_).finish(); }

 private:
  HistoryReader reader_;
  Random random_{1};
  int nights_ = 0;
};

TEST(HistoryFile, VersionOneOpens) {
  const History history = read_one(stored_run());
  EXPECT_EQ(history.runs.at(0).subject, "Fold in place");
  const CaseHistory& one = history.cases.at(0);
  EXPECT_EQ(std::tie(one.binary, one.test, one.name, one.accepted.at(0).reason),
            std::tuple("my_perf", "Text.Step", "Text.Step [batch=8]", "exact folding"));
  std::map<std::string, double> values;
  for (const Series& series : one.series) {
    values[series.metric] = series.values.at(0);
  }
  EXPECT_EQ(
      values,
      (std::map<std::string, double>{
          {"time", 1.3e5}, {"peak_memory", 4096}, {"total_memory", 8192}, {"heap_memory", 0}}));
}

TEST(HistoryFile, BadInputNamesItsPlace) {
  const auto with = [](const std::string& from, const std::string& to) {
    std::string text = stored_run();
    return read_one(text.replace(text.find(from), from.size(), to));
  };
  EXPECT_ERROR(with("4096", "many"), "run.tsv: line 2", "many");
  EXPECT_ERROR(with("125000", "0"), "run.tsv: line 2");
  EXPECT_ERROR(with("\t8192", ""), "line 2", "expected 10 cells, found 9");
  EXPECT_ERROR(with("\t0\n", "\t0"), "cut short");
  EXPECT_ERROR(with("version\":1", "version\":2"), "upgrade perfgate");
  EXPECT_ERROR(with("01234567\"", "; rm\""), "$.commit");
}

TEST(HistoryFile, TabsAndLineEndsInANameStayInItsCell) {
  const CaseResult result{
      .name = "a\tb\nc",
      .verdict = Verdict::kPass,
      .reason = "d\te",
      .metrics = {{.name = metric::kPeakMemory, .unit = Unit::kBytes, .current = 7}}};
  const HistoryFile file = format_history_run({"0123456789ab", "x\ny", "../2030"}, {result});
  EXPECT_EQ(read_one(file.text).cases.at(0).series.at(0).values, std::vector<double>{7});
  EXPECT_EQ(commit_of_history_file(file.path), "0123456789ab");
  EXPECT_EQ(file.path.find(".."), std::string::npos);
}

TEST(HistoryFile, ABaselineRecordedOnASlowerDayIsNoChange) {
  Nights nights;
  nights.add(30, 1000, 1);
  nights.add(30, 1400, 1, 1.02);
  const History history = nights.finish();
  EXPECT_TRUE(find_changes(history, "perfgate").empty());
  EXPECT_NEAR(history.cases.at(0).series.at(0).values.front(), 1400, 70);
}

TEST(HistoryFile, AnAcceptedSlowdownIsOneChangeWhereItCameIn) {
  Nights nights;
  nights.add(20, 1000, 1);
  nights.add(5, 1000, 1.3);
  nights.add(20, 900, 1, 1.3, "exact folding");
  const std::vector<HistoryChange> changes = find_changes(nights.finish(), "my perfgate");
  ASSERT_EQ(changes.size(), 1);
  EXPECT_NEAR(changes[0].ratio, 1.3, 0.02);
  EXPECT_EQ(changes[0].reason, "exact folding");
  EXPECT_EQ(changes[0].bisect,
            "'my perfgate' bisect 000000000019 000000000020 --filter Text.Step --metric time "
            "--device cpu");
}

}  // namespace
}  // namespace perfgate
