#include <algorithm>

#include "cases.h"
#include "io/text.h"
#include "report/export/formats.h"
#include "support/expect.h"

namespace perfgate {
namespace {

using enum Verdict;

std::vector<CaseResult> many(const CaseResult& one, int count) { return std::vector(count, one); }

TEST(Markdown, LeadsWithTheWorstAndFoldsWhatPassed) {
  const std::string text = to_markdown(one_run({outcome("Fine.Step", kPass), slower_case()}));
  EXPECT_TRUE(
      text.starts_with("### perfgate: failed with a regression\n\n2 cases: 1 regressed, 1 pass\n"));
  EXPECT_TRUE(mentions(text, {"| **regressed** | `Linear.Step` | 2 ms -> 2.5 ms | +25.0% [+20.0%, "
                              "+30.0%] |  | `+1 aten::clone [8]` |\n",
                              "accept: perfgate record layers", "<summary>1 passed</summary>"}));
  EXPECT_LT(text.find("Linear.Step"), text.find("Fine.Step"));
  EXPECT_FALSE(mentions(text, {"Left out"}));
}

TEST(Throughput, IsInEveryFormat) {
  CaseResult result = slower_case();
  result.metrics.push_back({.name = metric::kItemRate, .unit = Unit::kItemRate, .current = 4e6});
  result.metrics.push_back({.name = metric::kByteRate, .unit = Unit::kByteRate, .current = 2048});
  const Runs runs = one_run({result});
  EXPECT_TRUE(mentions(to_markdown(runs), {"| Throughput |", "| 4 M items/s, 2 KiB/s |"}));
  EXPECT_TRUE(mentions(to_junit(runs), {"throughput: 4 M items/s, 2 KiB/s"}));
  EXPECT_TRUE(mentions(to_csv(runs), {R"("items_per_second","items/s")", "bytes_per_second"}));
  EXPECT_TRUE(mentions(to_bencher(runs), {"\"throughput\"", "\"bytes-per-second\""}));
  EXPECT_TRUE(mentions(to_google_benchmark(runs), {"items_per_second", "bytes_per_second"}));
  EXPECT_FALSE(mentions(to_markdown(one_run({slower_case()})), {"Throughput"}));
}

TEST(Markdown, SaysWhatItLeftOut) {
  std::vector<CaseResult> cases = many(outcome("Fine.Step", kPass), 1900);
  cases.insert(cases.end(), 100, slower_case());
  EXPECT_TRUE(mentions(to_markdown(one_run(cases)),
                       {"for the worst 10 of 100", "1880 cases: 40 regressed, 1840 pass"}));
}

TEST(Markdown, FitsACommentHoweverLongTheTexts) {
  for (const char* unit : {"`", "|", "\\|", "\xE2\x82\xAC"}) {
    const std::string long_text = join(std::vector<std::string>(4000, unit), "");
    std::vector<CaseResult> cases = many(case_full_of(long_text), 70);
    cases.insert(cases.end(), 70, outcome(long_text, kPass));
    const std::string text = to_markdown(one_run(cases));
    EXPECT_LE(text.size(), kMaxMarkdownBytes) << unit;
    EXPECT_EQ(std::ranges::count(text, '\xE2'), std::ranges::count(text, '\xAC'));
  }
}

TEST(Markdown, UsersTextStandsInCodeThatItCannotClose) {
  const std::string text = to_markdown(one_run({case_full_of("@a <b> ```` x|y\\|z\n# h")}));
  const std::string span = "````` @a <b> ```` x\\|y\\ \\|z # h `````";
  EXPECT_TRUE(mentions(text, {fmt::format("| {} | 2 ms", span), fmt::format("| {} |\n", span)}));
  const std::size_t open = text.find("\n`````text\n");
  const std::size_t close = text.find("\n`````\n");
  ASSERT_LT(open, close);
  EXPECT_EQ(std::ranges::count(text.substr(0, open) + text.substr(close), '@'), 2);
}

TEST(JUnit, MarksEachCaseAsCtestWould) {
  CaseResult strict = outcome("Strict", kNoBaseline);
  strict.strict = true;
  CaseResult measured = outcome("Measured", kNoBaseline);
  measured.ungated = true;
  const std::string text =
      to_junit(one_run({slower_case(), strict, measured, outcome("Broken", kError),
                        outcome("Noisy", kInconclusive), outcome("Fine", kPass)}));
  EXPECT_TRUE(mentions(text, {R"(tests="6" failures="2" errors="1" time="0.000" skipped="1")",
                              R"(<failure message="regressed: +1 aten::clone [8]">)",
                              R"(<failure message="no-baseline">)", R"(<error message="error">)",
                              R"(<skipped message="inconclusive">)"}));
}

TEST(JUnit, UsersTextAddsNoMarkupAndNothingThatXmlForbids) {
  const std::string text = to_junit(one_run({case_full_of(kAwkwardText)}));
  const std::string plain = to_junit(one_run({case_full_of("plain")}));
  for (const char markup : {'<', '>', '"'}) {
    EXPECT_EQ(std::ranges::count(text, markup), std::ranges::count(plain, markup)) << markup;
  }
  EXPECT_EQ(text.find_first_of("\r\x01\x1B\xEF"), std::string::npos);
  EXPECT_TRUE(mentions(text, {"{{data}} &amp; ]]&gt;", "\xC3\xA9"}));
}

TEST(Csv, HasARowForEachMetricOrForACaseWithNone) {
  const std::string text = to_csv(one_run({slower_case(), outcome("Broken", kError)}));
  const auto lines = split(text, '\n');
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[1],
            "\"Linear.Step\",\"\",\"\",regressed,\"'+1 aten::clone [8]\",\"time\",\"ns\",regressed,"
            "false,2e+06,2500000,1.25,1.2,1.3,0.1,\r");
  for (const std::string_view line : lines) {
    EXPECT_EQ(std::ranges::count(line, ','), 15) << line;
  }
}

TEST(Csv, AFormulaStaysText) {
  for (const std::string start : {"=", "+", "-", "@", " ="}) {
    EXPECT_TRUE(mentions(to_csv(one_run({outcome(start + "A1,\"x\"\ny", kPass)})),
                         {"\n\"'" + start + "A1,\"\"x\"\" y\","}));
  }
  EXPECT_TRUE(mentions(to_csv(one_run({outcome("\t=A1", kPass)})), {"\n\"' =A1\","}));
}

TEST(GoogleBenchmark, HasARepetitionForEachProcess) {
  const auto json = JsonNode::parse(
      to_google_benchmark(one_run({slower_case(), outcome("Broken", kError)})), "export");
  const auto entries = json.at("benchmarks").items();
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[1].at("run_name").as_string(), "Linear.Step");
  EXPECT_EQ(entries[1].at("repetitions").as_int(), 2);
  EXPECT_EQ(entries[1].at("repetition_index").as_int(), 1);
  EXPECT_EQ(entries[1].at("real_time").as_double(), 2.6e6);
  EXPECT_EQ(entries[1].at("time_unit").as_string(), "ns");
}

TEST(Bencher, HasTheIntervalAndKeepsCasesOfOneNameApart) {
  std::vector<CaseResult> cases = many(slower_case(), 2);
  cases[0].binary = cases[1].binary = "layers";
  cases[0].environment = "cpu";
  cases[1].environment = "cuda";
  const auto json = JsonNode::parse(to_bencher(one_run(cases)), "export");
  ASSERT_EQ(json.keys().size(), 2);
  const JsonNode latency = json.at("Linear.Step in layers on cuda").at("latency");
  EXPECT_EQ(latency.at("value").as_double(), 2.5e6);
  EXPECT_DOUBLE_EQ(latency.at("lower_value").as_double(), 2.4e6);
  EXPECT_DOUBLE_EQ(latency.at("upper_value").as_double(), 2.6e6);
}

}  // namespace
}  // namespace perfgate
