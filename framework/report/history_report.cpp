#include "report/history_report.h"

#include <cmath>

#include "io/codec.h"
#include "report/page/pages.h"

namespace perfgate {
namespace {

/// Long enough to compare runs, and no longer.
std::vector<double> rounded(std::vector<double> values, Unit unit) {
  for (double& value : values) {
    const double scale = unit == Unit::kNanoseconds && value < 1e4 ? 1000 : 1;
    value = std::round(value * scale) / scale;
  }
  return values;
}

/// A negative number says how many more times the one before it comes.
std::vector<double> with_repeats(const std::vector<double>& values) {
  std::vector<double> packed;
  for (std::size_t run = 0; run < values.size(); ++run) {
    if (run == 0 || (values[run] != values[run - 1] &&
                     !(std::isnan(values[run]) && std::isnan(values[run - 1])))) {
      packed.push_back(values[run]);
    } else if (packed.back() < 0) {
      --packed.back();
    } else {
      packed.push_back(-1);
    }
  }
  return packed;
}

JsonValue history_data(const History& history, const std::vector<HistoryChange>& changes,
                       bool packed) {
  JsonValue all = JsonValue::array();
  for (const CaseHistory& one : history.cases) {
    for (const Series& series : one.series) {
      const Unit unit = kind_of(series.metric).unit;
      const std::vector<double> values = rounded(series.values, unit);
      JsonValue entry = JsonValue::object();
      entry.set("case", JsonValue(one.name));
      entry.set("metric", JsonValue(series.metric));
      entry.set("unit", encode(unit));
      entry.set("environment", JsonValue(one.environment));
      entry.set("binary", JsonValue(one.binary));
      entry.set("accepted", encode(one.accepted));
      entry.set("values", JsonValue::numbers(packed ? with_repeats(values) : values));
      all.append(entry);
    }
  }
  JsonValue data = JsonValue::object();
  data.set("schema_version", JsonValue(std::int64_t{1}));
  data.set("changes", encode(changes));
  data.set("runs", encode(history.runs));
  data.set("series", all);
  return data;
}

}  // namespace

std::string describe_history(const History& history, const std::vector<HistoryChange>& changes) {
  std::string text;
  const auto add = [&](const char* heading, const std::string& line) {
    text += line.empty() ? "" : heading + one_line(line) + "\n";
  };
  for (const HistoryChange& change : changes) {
    const Unit unit = kind_of(change.metric).unit;
    add("",
        fmt::format("{}: {} {}, {} -> {}", change.name, change.metric, format_change(change.ratio),
                    format_value(unit, change.baseline), format_value(unit, change.current)));
    add("  ", change.kind == "drift"
                  ? fmt::format("a drift over {} runs, from {:.12} to {:.12}",
                                change.run - change.from_run, change.from_commit, change.commit)
                  : fmt::format("a step at {:.12} {}", change.commit, change.subject));
    add("  on ", change.environment);
    add("  accepted: ", change.reason);
    add("  ", change.bisect.empty() ? "both runs are of one commit, so look at the machine"
                                    : "bisect: " + change.bisect);
    text += "\n";
  }
  const auto count = [](std::size_t number, const char* noun) {
    return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
  };
  return text + fmt::format("{} in {} over {}, from {:.12} to {:.12}\n",
                            count(changes.size(), "change"), count(history.cases.size(), "case"),
                            count(history.runs.size(), "run"), history.runs.front().commit,
                            history.runs.back().commit);
}

std::string history_to_json(const History& history, const std::vector<HistoryChange>& changes) {
  return history_data(history, changes, /*packed=*/false).to_line() + "\n";
}

std::string history_to_html(const History& history, const std::vector<HistoryChange>& changes) {
  return fill_page(history_page_text(), history_data(history, changes, /*packed=*/true));
}

}  // namespace perfgate
