// Judges the evidence of real runs again. corpus/README.md says how to read what this prints.

#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>
#include <map>

#include "io/codec.h"
#include "io/files.h"
#include "io/table.h"
#include "judge/judge.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

struct Verdicts {
  std::int64_t runs = 0;
  std::int64_t regressed = 0;
  std::int64_t inconclusive = 0;

  void add(Verdict verdict) {
    ++runs;
    regressed += verdict == Verdict::kRegressed ? 1 : 0;
    inconclusive += verdict == Verdict::kInconclusive ? 1 : 0;
  }
  [[nodiscard]] std::int64_t passed() const { return runs - regressed - inconclusive; }
};

/// The runs of one truth.
struct Group {
  Verdicts before;
  Verdicts now;
  std::int64_t processes = 0;
  std::int64_t used_up = 0;  ///< The rules wanted more processes than were recorded.
};

bool is_unchanged(std::string_view truth) { return truth == "unchanged" || truth == "moved"; }

/// As the gate would have by default, though the run may have been taken further.
Judgement judge_by_default(Evidence evidence, bool& is_used_up) {
  evidence.policy.least_processes = 0;
  Judgement judgement = judge_again(evidence);
  if (judgement.result.processes == std::ssize(evidence.processes) &&
      judgement.result.processes < Evidence::kMostProcesses) {
    evidence.processes.push_back(evidence.processes.back());
    if (!evidence.others.empty()) {
      evidence.others.push_back(evidence.others.back());
    }
    is_used_up = judge_again(evidence).result.processes > judgement.result.processes;
  }
  return judgement;
}

void print_rates(const std::map<std::string, Group>& groups) {
  std::vector<Row> rows{
      {"truth", "runs", "regressed", "inconclusive", "let through", "processes", "used up"}};
  for (const auto& [truth, group] : groups) {
    const auto both = [](std::int64_t before, std::int64_t now) {
      return before == now ? fmt::to_string(now) : fmt::format("{} -> {}", before, now);
    };
    rows.push_back({truth, fmt::to_string(group.now.runs),
                    both(group.before.regressed, group.now.regressed),
                    both(group.before.inconclusive, group.now.inconclusive),
                    both(group.before.passed(), group.now.passed()),
                    fmt::to_string(group.processes), fmt::to_string(group.used_up)});
  }
  std::cout << format_table(rows);
}

TEST(Corpus, HasNoMoreFalseAlarmsAndNoFewerCatchesThanItsRunsHad) {
  const fs::path corpus = CORPUS_FOLDER;
  const std::string table = read_file(corpus / "runs.tsv", kMaxJsonBytes);
  std::vector<std::string_view> lines = split(table, '\n');
  lines.erase(lines.begin());
  std::map<std::string, Group> groups;
  Group unchanged;
  Group worse;
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> cells = split(line, '\t');
    ASSERT_EQ(cells.size(), 4) << line;
    Verdict before{};
    from_text(cells[3], before);
    bool is_used_up = false;
    const CaseResult result =
        judge_by_default(decode_versioned<Evidence>(JsonNode::read_file(corpus / cells[0])),
                         is_used_up)
            .result;
    for (Group* const group : {&groups[fmt::format("{}, {}", cells[1], cells[2])],
                               is_unchanged(cells[1]) ? &unchanged : &worse}) {
      group->before.add(before);
      group->now.add(result.verdict);
      group->processes += result.processes;
      group->used_up += is_used_up ? 1 : 0;
    }
    if (result.verdict != before) {
      std::cout << fmt::format("{} ({}): {} -> {}, by {} after {} processes\n", cells[0], cells[1],
                               cells[3], to_text(result.verdict), result.decided_by,
                               result.processes);
    }
  }
  groups["all that are unchanged or moved"] = unchanged;
  groups["all that are worse"] = worse;
  print_rates(groups);

  EXPECT_LE(unchanged.now.regressed, unchanged.before.regressed);
  EXPECT_GE(unchanged.now.passed(), unchanged.before.passed());
  EXPECT_GE(worse.now.regressed, worse.before.regressed);
  EXPECT_LE(worse.now.passed(), worse.before.passed());
  EXPECT_GE(unchanged.now.runs + worse.now.runs, 300);
}

TEST(Corpus, ListsEveryFileAndStaysSmall) {
  const std::string table = read_file(fs::path(CORPUS_FOLDER) / "runs.tsv", kMaxJsonBytes);
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(CORPUS_FOLDER)) {
    if (file.path().extension() == ".json") {
      bytes += file.file_size();
      const std::string name = file.path().lexically_relative(CORPUS_FOLDER);
      EXPECT_NE(table.find("\n" + name + "\t"), std::string::npos) << name;
    }
  }
  EXPECT_LT(bytes, 10'000'000);
}

}  // namespace
}  // namespace perfgate
