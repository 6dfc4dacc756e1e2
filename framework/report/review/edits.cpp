// The baseline files that a branch has added, changed or deleted.

#include <algorithm>
#include <cmath>
#include <map>

#include "io/codec.h"
#include "judge/worse.h"
#include "model/policy.h"
#include "report/review/review.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

/// In the order of listing.
enum class Kind : std::uint8_t { kUnexplained, kByHand, kExplained, kDeleted, kRoutine };
using ItemsByKind = std::map<Kind, Items>;

/// Gathers each key of a file with its value.
struct KeyValues {
  void operator()(const char* key, const auto& value, Rule /*rule*/ = Rule::kAny) {
    codec::FieldWriter writer;
    writer(key, value);
    values[key] = writer.object.to_line();
  }
  void sparse(const char* key, const auto& value, Rule rule = Rule::kAny) {
    (*this)(key, value, rule);
  }

  std::map<std::string, std::string> values;
};

struct Changes {
  std::vector<std::string> phrases;
  bool worse = false;  ///< By enough that `record` would have asked for a reason.
};

Changes measure_changes(Baseline before, const Baseline& now, const Policy& policy) {
  before.memory = memory_in_terms_of(now, before.memory);
  Changes changes;
  for (const Metric& metric : compare_baselines(before, now, policy)) {
    changes.worse = changes.worse || metric.fails();
    const bool is_clock = metric.gating() == Gating::kClock;
    const double was = *metric.baseline;
    // A time's own value moves with the machine, and is not what it is compared by.
    const double is = is_clock ? now.find_clock(metric.name)->step_ns() : metric.current;
    const bool is_exact = is_clock || kind_of(metric.name).gates_on_growth();
    if (metric.fails() || (is_exact && (was != is || was != metric.current))) {
      const bool is_raw = std::abs(is - metric.current) <= is * 1e-9;
      changes.phrases.push_back(
          fmt::format("{} {} -> {}{}", metric.name, format_value(metric.unit, was),
                      format_value(metric.unit, is),
                      metric.ratio ? fmt::format(" ({}{})", format_change(*metric.ratio),
                                                 is_raw ? "" : " against its control")
                                   : ""));
    }
  }
  return changes;
}

std::string describe_reason(const Snapshot& base, const Baseline& now) {
  if (is_placeholder(now.reason)) {
    return " Its reason is a placeholder: replace " + code_span(now.reason) + " in the file.";
  }
  if (has_new_reason(base, now)) {
    return " Reason: " + code_span(now.reason);
  }
  return now.reason.empty() ? "" : " Its reason was already on the base: " + code_span(now.reason);
}

std::string place(const Baseline& baseline, const std::string& key) {
  return fmt::format("{} on {}", code_span(case_name(baseline.id)), code_span(key));
}

/// Whether the keys are those that `record` changes without measuring anew.
bool are_only_settings(const std::vector<std::string>& keys) {
  return std::ranges::all_of(
      keys, [](const std::string& name) { return name == "limits" || name == "binary"; });
}

void add_changed(const Snapshot& base, const Baseline& before, const Baseline& now,
                 const std::string& key, ItemsByKind& items) {
  const std::vector<std::string> keys = changed_keys(before, now);
  if (keys.empty()) {
    return;
  }
  const Policy policy = policy_for(before, base.project);
  const Baseline refreshed = without_data(before, now.trace, policy).value_or(before);
  const bool by_hand =
      before.recorded == now.recorded && !are_only_settings(changed_keys(refreshed, now));
  const bool explained = has_new_reason(base, now);
  Changes changes = measure_changes(before, now, policy);
  if (before.binary != now.binary) {
    changes.phrases.push_back(
        fmt::format("moved from {} to {}", code_span(before.binary), code_span(now.binary)));
  }
  if (by_hand || changes.phrases.empty()) {
    changes.phrases.push_back("keys changed: " + code_span(join(keys, ", ")));
  }

  Kind kind = explained ? Kind::kExplained : Kind::kRoutine;
  std::string heading = changes.worse ? "**Worse**" : "Updated";
  if (by_hand) {
    kind = explained ? Kind::kByHand : Kind::kUnexplained;
    heading = explained ? "**Edited by hand**" : "**Edited by hand, with no reason**";
  } else if (changes.worse && !explained) {
    kind = Kind::kUnexplained;
    heading = "**Worse, with no reason**";
  }
  Item& item = items[kind].emplace_back(
      Item{fmt::format("{}: {}: {}.{}", heading, place(now, key), join(changes.phrases, "; "),
                       describe_reason(base, now))});
  if (kind == Kind::kUnexplained && !is_placeholder(now.reason)) {
    item.leniencies = {{case_name(now.id), (by_hand ? "edited by hand on " : "worse on ") + key}};
  }
}

/// A new class of runner is shown against nothing, since its numbers are its own.
void add_added(const Snapshot& base, const std::string& file, const Baseline& now,
               const std::string& key, ItemsByKind& items) {
  const double growth = time_ratio(nullptr, now, metric::kTime);
  const bool repairs = base.unreadable.contains(file);
  items[now.reason.empty() && !repairs ? Kind::kRoutine : Kind::kExplained].push_back({fmt::format(
      "{}{}: time {}{}; peak_memory {}.{}",
      repairs ? "**Replaces a file that could not be read**: " : "Added: ", place(now, key),
      format_time(now.time.step_ns()),
      growth == 1 ? "" : fmt::format(" ({} on its predecessor)", format_change(growth)),
      format_bytes(static_cast<double>(now.memory.peak_bytes)), describe_reason(base, now))});
}

}  // namespace

std::vector<std::string> changed_keys(const Baseline& before, const Baseline& now) {
  KeyValues was;
  KeyValues is;
  Baseline::fields(before, was);
  Baseline::fields(now, is);
  std::vector<std::string> keys;
  for (const auto& [key, value] : was.values) {
    if (is.values.at(key) != value) {
      keys.push_back(key);
    }
  }
  return keys;
}

Items list_edits(const Branch& branch) {
  ItemsByKind by_kind;
  for (const auto& [file, classes] : branch.head.cases) {
    for (const auto& [key, now] : classes) {
      if (const Baseline* const before = branch.base.find(file, key)) {
        add_changed(branch.base, *before, now, key, by_kind);
      } else {
        add_added(branch.base, file, now, key, by_kind);
      }
    }
  }
  for (const auto& [file, classes] : branch.base.cases) {
    for (const auto& [key, before] : classes) {
      if (branch.head.find(file, key) == nullptr) {
        by_kind[Kind::kDeleted].push_back({"**Deleted**: " + place(before, key) + "."});
      }
    }
  }
  Items items;
  for (const auto& [kind, some] : by_kind) {
    items.insert(items.end(), some.begin(), some.end());
  }
  return items;
}

}  // namespace perfgate
