// Stored files as people and their tools keep them.

#include <nlohmann/json.hpp>

#include "io/text.h"
#include "sandbox.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string ascii_as_utf16(const std::string& text) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : text) {
    bytes += {letter, '\0'};
  }
  return bytes;
}

class E2eKeptFiles : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(box.perfgate("record", "*").exited(0));
    path = box.baseline("Suite.Case0");
    clean = box.stored().at(path);
  }

  Sandbox box{STAND_IN, FIXTURE_LIST};
  fs::path path;
  std::string clean;
};

TEST_F(E2eKeptFiles, ABaselineGatesAlikeHoweverItWasSavedAndIsNotRewritten) {
  for (const std::string& text :
       {"\xEF\xBB\xBF" + replaced(clean, "\n", "\r\n"), ascii_as_utf16(clean),
        "// Ours.\n" + replaced(clean, "\"memory\": {", "\"memory\": /* bytes */ {"),
        nlohmann::json::parse(clean).dump(1, '\t'),  // With its keys sorted.
        replaced(replaced(clean, ": 100000,", ": 1e5,"), "[8,16]", "[8.0,1.6e1]")}) {
    write_file_atomically(path, text);
    box.variables["STAND_IN_PEAK"] = "102000";
    const Outcome worse = box.perfgate("check", "*");
    EXPECT_TRUE(worse.exited(kExitRegressed));
    EXPECT_EQ(worse.metric("Suite.Case0 (batch=8)", metric::kPeakMemory).baseline, 100000);
    box.variables.erase("STAND_IN_PEAK");
    EXPECT_TRUE(box.perfgate("record", "*").exited(0));
    EXPECT_EQ(box.stored().at(path), text);
  }
}

TEST_F(E2eKeptFiles, WhatCannotBeABaselineIsNamedAndLeftUntouched) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {replaced(clean, "  \"binary\"", "<<<<<<< HEAD\n  \"binary\""), "merge conflict"},
           {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"},
           {replaced(clean, "version\": 3", "version\": 999"), "upgrade perfgate"},
           {replaced(clean, "\"peak_bytes\"", "\"peek_bytes\""), "peek_bytes: unknown key"},
           {replaced(clean, "\"case\": 1000000.0", "\"case\": NaN"), "not valid JSON"},
           {replaced(clean, "\"case\": 1000000.0", "\"case\": 1e308"), "no measurement gives"}}) {
    write_file_atomically(path, text);
    for (const Outcome& outcome : {box.perfgate("check", "*"),
                                   box.perfgate("record", "*", {"--reason", "any", "--prune"})}) {
      EXPECT_TRUE(outcome.exited(kExitError));
      EXPECT_TRUE(outcome.says(path.string() + ": "));
      EXPECT_TRUE(outcome.says(cause));
    }
    EXPECT_EQ(box.stored().at(path), text);
  }
}

TEST_F(E2eKeptFiles, ResultsReplaceNeitherABaselineNorANewerFormat) {
  const fs::path newer = box.baselines() / "newer.json";
  write_file_atomically(newer, R"({"schema_version": 99, "cases": []})");
  const auto before = box.stored();
  ASSERT_TRUE(box.perfgate("check", "*", {"--json", "good.json"}).exited(0));
  for (const fs::path& file : {path, newer}) {
    EXPECT_TRUE(box.perfgate("check", "*", {"--json", file}).exited(kExitError));
    EXPECT_TRUE(box.cli({"report", "good.json", "--json", file}).exited(kExitError));
    EXPECT_TRUE(box.run({"PERFGATE_JSON=" + file.string(), CLI_PROGRAM, "ctest-run", STAND_IN,
                         "Suite.Case0", "today"})
                    .exited(kExitError));
  }
  EXPECT_EQ(box.stored(), before);
}

TEST_F(E2eKeptFiles, NamesWithSlashesAndDotsStayInTheirFolder) {
  box.variables.insert({{"STAND_IN_SUITE", "../v1.2/Caf\u00E9"}, {"STAND_IN_LABEL", "../../a b"}});
  ASSERT_TRUE(box.perfgate("record", "*").exited(0));
  EXPECT_TRUE(box.perfgate("check", "*")
                  .gave("../v1.2/Caf\u00E9.Case0 [../../a b] (batch=8)", Verdict::kPass));
  EXPECT_EQ(std::distance(fs::directory_iterator(path.parent_path()), {}), 2);
}

}  // namespace
}  // namespace perfgate::e2e
