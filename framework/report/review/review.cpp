#include "report/review/review.h"

#include <algorithm>
#include <map>

#include "io/text.h"
#include "report/remark_text.h"
#include "report/review/limits.h"

namespace perfgate {
namespace {

Items list_accepted(const Branch& branch) {
  Items items;
  for (const CaseResult& result : branch.results) {
    for (const Remark& note : result.notes) {
      if (note.kind == Remark::kAccepted || note.kind == Remark::kAcceptedAsText) {
        items.push_back(
            {fmt::format("{}: {}", code_span(result.name), code_span(describe_acceptance(note)))});
      }
    }
  }
  return items;
}

Items list_project_changes(const Branch& branch) {
  const Project& before = branch.base.project;
  const Project& now = branch.head.project;
  Items items;
  for (const std::string& phrase : loosened(policy_of({}, "", before), policy_of({}, "", now))) {
    items.push_back({"`perfgate.json`: " + code_span(phrase), {{"perfgate.json", phrase}}});
  }
  for (const std::string& key : branch.base.keys) {
    if (before.commits(key) && !now.commits(key)) {
      items.push_back({"`perfgate.json`: no longer commits baselines for " + code_span(key),
                       {{"perfgate.json", "no longer commits " + key}}});
    }
  }
  return items;
}

/// A case's limits show in its stored baselines, in how it was judged, and in a comparison's notes.
Items list_loosened(const Branch& branch) {
  // Both sides take the branch's project, so that a change to it is not listed again for each case.
  const Project& project = branch.head.project;
  std::map<std::string, std::set<std::string>> by_case;
  std::map<std::string, std::string> advisories;
  std::map<std::string, std::string> recorded;
  std::set<std::string> explained;
  const auto add = [&](const std::string& name, const std::vector<std::string>& phrases,
                       const std::string& advisory) {
    if (!phrases.empty()) {
      by_case[name].insert(phrases.begin(), phrases.end());
      advisories.try_emplace(name, advisory);
    }
  };
  std::map<std::pair<std::string, std::string>, const CaseResult*> judged;
  for (const CaseResult& result : branch.results) {
    for (const Remark& note : result.notes) {
      if (note.kind == Remark::kLoosened) {
        add(result.name, note.names, result.advisory);
      }
    }
    if (!result.metrics.empty()) {
      judged[{result.name, result.environment}] = &result;
    }
  }
  for (const auto& [file, classes] : branch.base.cases) {
    for (const auto& [key, before] : classes) {
      const std::string name = case_name(before.id);
      const Policy was = policy_for(before, project);
      if (const auto result = judged.find({name, key}); result != judged.end()) {
        recorded[name] = before.recorded;
        add(name, loosened(was, judged_policy(*result->second, was)), result->second->advisory);
      }
      if (const Baseline* const now = branch.head.find(file, key)) {
        add(name, loosened(was, policy_for(*now, project)), now->advisory);
        if (has_new_reason(branch.base, *now)) {
          explained.insert(name);
        }
        recorded.try_emplace(name, before.recorded);
      }
    }
  }
  Items items = list_project_changes(branch);
  for (const auto& [name, phrases] : by_case) {
    const std::string& advisory = advisories.at(name);
    Item& item = items.emplace_back(
        Item{fmt::format("{}: {}{}", code_span(name), code_span(join(phrases, ", ")),
                         advisory.empty() ? "" : ". Advisory because " + code_span(advisory))});
    for (const std::string& phrase : explained.contains(name) ? std::set<std::string>{} : phrases) {
      item.leniencies.push_back({name, phrase, recorded[name]});
    }
  }
  return items;
}

bool has_placeholder(const Branch& branch) {
  for (const auto& [file, classes] : branch.head.cases) {
    for (const auto& [key, now] : classes) {
      const Baseline* const before = branch.base.find(file, key);
      if (is_placeholder(now.reason) &&
          (before == nullptr || !changed_keys(*before, now).empty())) {
        return true;
      }
    }
  }
  return std::ranges::any_of(branch.head.reasons, [&](const Reason& reason) {
    return is_placeholder(reason.reason) && std::ranges::count(branch.base.reasons, reason) == 0;
  });
}

/// Null if nobody has given one.
const Reason* find_reason(const Branch& branch, const Leniency& leniency) {
  const auto found = std::ranges::find_if(branch.head.reasons, [&](const Reason& one) {
    const bool is_new = std::ranges::count(branch.base.reasons, one) == 0;
    return one.subject == leniency.subject && one.change == leniency.change &&
           is_real_reason(one.reason) &&
           (is_new || (!leniency.since.empty() && one.given > leniency.since));
  });
  return found == branch.head.reasons.end() ? nullptr : &*found;
}

/// Ends the item with its reasons, and adds what has none to `unexplained`.
std::string with_reasons(const Branch& branch, const Item& item,
                         std::vector<Leniency>& unexplained) {
  std::set<std::string> sentences;
  for (const Leniency& leniency : item.leniencies) {
    const Reason* const reason = find_reason(branch, leniency);
    sentences.insert(reason != nullptr ? " Reason: " + code_span(reason->reason)
                                       : " **This needs a reason.**");
    if (reason == nullptr) {
      unexplained.push_back(leniency);
    }
  }
  return item.text + (sentences.empty() || item.text.ends_with('.') ? "" : ".") +
         join(sentences, "");
}

}  // namespace

std::string code_span(std::string_view text) {
  const std::string line = one_line(text);
  std::string fence = "`";
  while (line.find(fence) != std::string::npos) {
    fence += fence;
  }
  const char* const padding = fence.size() > 1 || line.empty() ? " " : "";
  return fmt::format("{}{}{}{}{}", fence, padding, line, padding, fence);
}

Review review(const Branch& branch) {
  Review found{.markdown = "", .has_placeholder = has_placeholder(branch)};
  bool quiet = true;
  const auto section = [&](const char* title, const Items& items) {
    if (!items.empty()) {
      found.markdown += fmt::format("\n### {} ({})\n\n", title, items.size());
      quiet = false;
    }
    for (const Item& item : items) {
      found.markdown += fmt::format("- {}\n", with_reasons(branch, item, found.unexplained));
    }
  };
  section("Loosened limits", list_loosened(branch));
  section("Cases no longer gated", list_lost_cases(branch));
  found.is_more_lenient = !quiet;
  section("Baseline edits", list_edits(branch));
  section("Accepted against the merge base", list_accepted(branch));
  section("Classes of runner left stale", list_stale_classes(branch));
  if (quiet) {
    found.markdown += branch.results.empty()
                          ? "\nNo baseline is edited, and no stored limit is loosened.\n"
                          : "\nNo baseline is edited, no limit is loosened and no case is lost.\n";
  }
  const char* failure = "";
  if (found.has_placeholder) {
    failure = "\n**Failed: a baseline has a placeholder for its reason.**\n";
  } else if (!found.unexplained.empty()) {
    failure =
        "\n**Failed: the gate is made more lenient with no reason.** Give one with `perfgate "
        "record --reason`, adding `--prune` for a case that is gone, or in the job's patch.\n";
  }
  found.markdown = fmt::format("## For review\n{}{}", failure, found.markdown);
  return found;
}

}  // namespace perfgate
