// The baseline files that a branch has added, changed or deleted.

#include <algorithm>
#include <map>

#include "io/codec.h"
#include "judge/call_metrics.h"
#include "model/policy.h"
#include "report/review/review.h"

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

Changes measure_changes(const Baseline& before, const Baseline& now, const Policy& policy) {
  Changes changes;
  const auto add_time = [&](const char* clock, const TimeBaseline& was, const TimeBaseline& is) {
    const double ratio = time_ratio(&before, now, clock);
    if (ratio != 1 || was.step_ns() != is.step_ns()) {
      const bool raw = ratio == is.step_ns() / was.step_ns();
      changes.phrases.push_back(fmt::format("{} {} -> {} ({}{}", clock, format_time(was.step_ns()),
                                            format_time(is.step_ns()), format_change(ratio),
                                            raw ? ")" : " against its control)"));
      changes.worse = changes.worse || ratio > 1 + policy.threshold / 2;
    }
  };
  for (const MetricKind& clock : clocks()) {
    const TimeBaseline* const was = before.find_clock(clock.name);
    const TimeBaseline* const is = now.find_clock(clock.name);
    if (was != nullptr && is != nullptr) {
      add_time(clock.name, *was, *is);
    }
  }
  const CallGrowth calls =
      call_growth(before, now, time_ratio(&before, now, metric::kTime), policy.threshold);
  for (const std::string& phrase : calls.phrases()) {
    changes.phrases.push_back(phrase);
    changes.worse = true;
  }
  for (const MetricKind& kind : kMetrics) {
    const std::optional<double> was = kind.read(before.memory);
    const std::optional<double> is = kind.read(now.memory);
    if (kind.gates_on_growth() && was && is && was != is) {
      changes.phrases.push_back(fmt::format(
          "{} {} -> {}{}", kind.name, format_value(kind.unit, *was), format_value(kind.unit, *is),
          was > 0 ? fmt::format(" ({})", format_change(*is / *was)) : ""));
      // A baseline that has seen fewer calls may have missed a peak that was always there.
      const bool alike = before.memory.calls >= now.memory.calls || kind.scope == Scope::kCounts;
      changes.worse = changes.worse || (alike && is > was && policy.is_change(kind, *was, *is));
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

/// Whether `record` only took the data out of a baseline from 0.1.0, and left its measurements.
bool has_only_lost_data(Baseline before, const Baseline& now, const Policy& policy) {
  const Work was = count_work(before.trace);
  const Work is = count_own_work(now.trace);
  const bool does_more = std::ranges::any_of(kMetrics, [&](const MetricKind& kind) {
    return kind.work != nullptr && is.*kind.work > was.*kind.work &&
           policy.is_change(kind, static_cast<double>(was.*kind.work),
                            static_cast<double>(is.*kind.work));
  });
  before.drop_replay();
  std::vector<std::string> keys = changed_keys(before, now);
  for (const char* key : {"trace", "trace_hash", "work", "limits", "binary"}) {
    std::erase(keys, key);
  }
  return !before.trace.scrubbed && now.trace.scrubbed && !does_more && keys.empty();
}

void add_changed(const Snapshot& base, const Baseline& before, const Baseline& now,
                 const std::string& key, ItemsByKind& items) {
  const std::vector<std::string> keys = changed_keys(before, now);
  if (keys.empty()) {
    return;
  }
  // `record` changes only these two without measuring anew.
  const bool only_settings = std::ranges::all_of(
      keys, [](const std::string& name) { return name == "limits" || name == "binary"; });
  const Policy policy = policy_of(before.limits, before.advisory, base.project);
  const bool by_hand =
      before.recorded == now.recorded && !only_settings && !has_only_lost_data(before, now, policy);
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
