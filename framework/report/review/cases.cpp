// The cases that the base gates before a merge, and the branch does not.

#include <map>

#include "io/text.h"
#include "report/review/review.h"

namespace perfgate {
namespace {

struct GatedCase {
  std::string test;
  std::string binary;
  std::string recorded{};
};

/// By name. Other classes of runner may keep baselines of cases that went long ago, so only those
/// of the class that ran count.
std::map<std::string, GatedCase> gated_on_base(const Branch& branch) {
  std::map<std::string, GatedCase> tests;
  std::set<std::string> keys;
  for (const CaseResult& result : branch.results) {
    keys.insert(result.environment);
    if (result.change == Change::kRemoved) {
      tests[result.name] = {result.test, result.binary};
    }
  }
  for (const auto& [file, classes] : branch.base.cases) {
    for (const auto& [key, baseline] : classes) {
      if (keys.contains(key) && branch.gated.contains(baseline.binary)) {
        tests[case_name(baseline.id)] = {baseline.id.test, baseline.binary, baseline.recorded};
      }
    }
  }
  return tests;
}

}  // namespace

Items list_lost_cases(const Branch& branch) {
  std::map<std::string, const CaseResult*> ran;
  std::map<std::string, const CaseResult*> skips;  // By test.
  std::set<std::string> broken;
  std::set<std::string> newly_skipped;
  std::set<std::string> unpaired;
  for (const CaseResult& result : branch.results) {
    if (result.verdict == Verdict::kError) {
      broken.insert(result.test);
    } else if (result.verdict != Verdict::kSkipped) {
      ran[result.name] = &result;
    } else if (result.change == Change::kRemoved) {
      unpaired.insert(result.name);
    } else if (result.change == Change::kNone) {
      skips[result.test] = &result;
      if (result.has_baseline) {
        newly_skipped.insert(result.test);
      }
    }
  }
  Items items;
  for (const std::string& binary : branch.dropped_binaries) {
    items.push_back({"**No longer gated before a merge**: every case of " + code_span(binary),
                     {{binary, kNoLongerGated}}});
  }
  std::map<std::string, std::string> recorded;  // By test.
  for (const auto& [name, gated] : gated_on_base(branch)) {
    const std::string& test = gated.test;
    // The binary's reason is that of its cases.
    const auto lost = branch.dropped_binaries.contains(gated.binary)
                          ? std::vector<Leniency>{}
                          : std::vector<Leniency>{{name, kNoLongerGated, gated.recorded}};
    if (const auto result = ran.find(name); result != ran.end()) {
      if (unpaired.contains(name)) {
        items.push_back({fmt::format("**Not compared**, since it moved to {}: {}",
                                     code_span(result->second->binary), code_span(name)),
                         lost});
      }
    } else if (skips.contains(test)) {
      newly_skipped.insert(test);
      recorded[test] = gated.recorded;
    } else if (!broken.contains(test)) {
      const bool nightly = branch.nightly_tests.contains(test);
      items.push_back(
          {(nightly ? "**Moved to the nightly tier**: " : "**Removed**: ") + code_span(name),
           lost});
    }
  }
  for (const std::string& test : newly_skipped) {
    const std::string& why = skips.at(test)->message;
    items.push_back({fmt::format("**Skipped**: {}{}", code_span(test),
                                 why.empty() ? "" : ", because " + code_span(why)),
                     {{test, kNoLongerGated, recorded[test]}}});
  }
  return items;
}

}  // namespace perfgate
