// The classes of runner that a change to other classes' baselines has left behind.

#include <algorithm>
#include <map>

#include "io/text.h"
#include "report/review/review.h"

namespace perfgate {
namespace {

constexpr std::size_t kMostNamed = 5;

using NamesByKey = std::map<std::string, std::set<std::string>>;

/// Whether some class that the branch keeps has recorded the case anew, or dropped it.
bool changed_somewhere(const Branch& branch, const std::string& file) {
  return std::ranges::any_of(branch.base.classes_of(file), [&](const auto& entry) {
    const auto& [key, before] = entry;
    const Baseline* const now = branch.head.find(file, key);
    return now == nullptr ? branch.head.keys.contains(key) : now->recorded != before.recorded;
  });
}

NamesByKey find_stale(const Branch& branch) {
  NamesByKey binaries;
  for (const auto& [file, classes] : branch.head.cases) {
    for (const auto& [key, now] : classes) {
      binaries[key].insert(now.binary);
    }
  }
  NamesByKey stale;
  for (const auto& [file, classes] : branch.head.cases) {
    const Baseline& any = classes.begin()->second;
    const bool is_new = branch.base.classes_of(file).empty();
    const bool changed = changed_somewhere(branch, file);
    for (const auto& [key, its_binaries] : binaries) {
      const Baseline* const before = branch.base.find(file, key);
      const Baseline* const now = branch.head.find(file, key);
      const bool lacks = is_new && now == nullptr && its_binaries.contains(any.binary);
      const bool kept = before != nullptr && now != nullptr && before->recorded == now->recorded;
      if (lacks || (changed && kept)) {
        stale[key].insert(case_name(any.id));
      }
    }
  }
  return stale;
}

}  // namespace

Items list_stale_classes(const Branch& branch) {
  NamesByKey stale = find_stale(branch);
  for (const CaseResult& result : branch.results) {
    // A class that ran the case has shown that its baseline holds, or that it has no use for one.
    if (result.verdict >= Verdict::kImproved && result.change != Change::kRemoved) {
      stale[result.environment].erase(result.name);
    }
  }
  Items items;
  for (const auto& [key, names] : stale) {
    std::vector<std::string> shown;
    for (auto name = names.begin(); name != names.end() && shown.size() < kMostNamed; ++name) {
      shown.push_back(code_span(*name));
    }
    if (names.size() > kMostNamed) {
      shown.push_back(fmt::format("and {} more", names.size() - kMostNamed));
    }
    if (!shown.empty()) {
      items.push_back({fmt::format("{} has not recorded {}", code_span(key), join(shown, ", "))});
    }
  }
  return items;
}

}  // namespace perfgate
