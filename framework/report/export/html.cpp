#include <map>

#include "io/codec.h"
#include "report/export/formats.h"
#include "report/page/pages.h"
#include "report/phrases.h"
#include "report/results_output.h"

namespace perfgate {
namespace {

/// A case in one run.
struct Point {
  std::int64_t run = 0;
  std::string outcome{};
  std::optional<double> time{};
  std::optional<double> memory{};

  static void fields(auto& self, auto& field) {
    field("run", self.run);
    field("outcome", self.outcome);
    field("time", self.time);
    field("memory", self.memory);
  }
};

std::optional<double> current(const CaseResult& result, const char* name) {
  const Metric* const metric = result.find(name);
  return metric == nullptr ? std::nullopt : std::optional(metric->current);
}

JsonValue page_data(const Runs& runs) {
  JsonValue summaries = JsonValue::array();
  std::map<std::string, std::vector<Point>> history;
  for (std::int64_t index = 0; index < std::ssize(runs); ++index) {
    const Results& run = runs[index];
    const int code = exit_code(run.cases);
    JsonValue summary = encode(run.run);
    summary.set("failed", JsonValue(code != kExitPassed));
    summary.set("status", JsonValue(std::string(describe_exit_code(code))));
    summary.set("totals", JsonValue(describe_totals(run.cases)));
    summaries.append(summary);
    for (const CaseResult& result : run.cases) {
      history[case_key(result)].push_back({index, outcome_name(result),
                                           current(result, metric::kTime),
                                           current(result, metric::kPeakMemory)});
    }
  }
  JsonValue cases = JsonValue::array();
  for (const CaseResult& result : worst_first(runs.back().cases)) {
    JsonValue one = encode(with_words(result));
    one.set("outcome", JsonValue(outcome_name(result)));
    one.set("fails", JsonValue(exit_code(result) != kExitPassed));
    if (runs.size() > 1) {
      one.set("history", encode(history[case_key(result)]));
    }
    cases.append(one);
  }
  JsonValue data = JsonValue::object();
  data.set("runs", summaries);
  data.set("cases", cases);
  return data;
}

}  // namespace

std::string to_html(const Runs& runs) { return fill_page(report_page_text(), page_data(runs)); }

}  // namespace perfgate
