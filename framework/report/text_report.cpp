#include "report/text_report.h"

#include <algorithm>
#include <map>

#include "io/text.h"
#include "report/table.h"
#include "stats/distributions.h"

namespace perfgate {
namespace {

std::string format_value(const Metric& metric, double value) {
  if (metric.unit == "ns") {
    return format_time(value);
  }
  if (metric.unit == "times") {
    return format_fixed(value, 2) + "x";
  }
  return metric.unit == "bytes" ? format_bytes(value) : format_count(value);
}

/// "1.2 ms -> 1.5 ms", or one value where there is no other.
std::string old_and_new(const Metric* metric) {
  if (metric == nullptr) {
    return "";
  }
  const std::string current = format_value(*metric, metric->current);
  const bool changed = metric->baseline && *metric->baseline != metric->current;
  return changed ? format_value(*metric, *metric->baseline) + " -> " + current : current;
}

std::string change_and_interval(const Metric* metric) {
  if (metric == nullptr) {
    return "";
  }
  const auto bound = [&](double value) {
    return metric->ratio ? format_change(value) : format_value(*metric, value);
  };
  std::vector<std::string> parts;
  if (metric->ratio) {
    parts.push_back(format_change(*metric->ratio));
  }
  if (metric->low && metric->high) {
    parts.push_back(cat("[", bound(*metric->low), ", ", bound(*metric->high), "]"));
  }
  return join(parts, " ");
}

std::string describe_metric(const Metric& metric) {
  std::string line =
      cat(metric.name, " ", to_text(metric.verdict), metric.advice ? " (advice)" : "", ": ");
  if (metric.baseline) {
    line += "baseline " + format_value(metric, *metric.baseline) + ", ";
  }
  line += "now " + format_value(metric, metric.current);
  line += metric.name == metric::kLeak ? " a step" : "";
  if (const std::string change = change_and_interval(&metric); !change.empty()) {
    line += ", " + change;
  }
  if (metric.threshold) {
    line += ", threshold " + format_percent(*metric.threshold);
  }
  if (metric.limit) {
    line += ", limit " + format_value(metric, *metric.limit);
  }
  if (metric.verdict == Verdict::kInconclusive && metric.detectable) {
    line += "; could have detected " + format_change(1 + *metric.detectable);
  }
  return line;
}

/// ctest takes GoogleTest's skip line for a skip, wherever it stands in the output.
std::string defuse(std::string text) {
  const std::string marker = "[  SKIPPED ]";
  for (std::size_t at = text.find(marker); at != std::string::npos; at = text.find(marker, at)) {
    text.replace(at, marker.size(), "(skipped)");
  }
  return text;
}

bool needs_attention(const CaseResult& result) {
  const bool recorded = result.change == "added" || result.change == "updated";
  return !recorded && result.verdict != Verdict::kPass && result.verdict != Verdict::kSkipped;
}

std::string describe_rate(std::int64_t hits, std::int64_t runs) {
  const Bounds bounds = rate_bounds(hits, runs);
  return cat(hits, "/", runs, " [", format_fixed(bounds.low * 100, 1), "%, ",
             format_fixed(bounds.high * 100, 1), "%]");
}

std::string describe_totals(const std::vector<CaseResult>& results) {
  std::map<Verdict, int> verdicts;
  for (const CaseResult& result : results) {
    ++verdicts[result.verdict];
  }
  std::vector<std::string> parts;
  parts.reserve(verdicts.size());
  for (const auto& [verdict, count] : verdicts) {
    parts.push_back(cat(count, " ", to_text(verdict)));
  }
  return cat(results.size(), results.size() == 1 ? " case: " : " cases: ", join(parts, ", "), "\n");
}

}  // namespace

std::string describe_case(const CaseResult& result) {
  std::string text =
      cat(one_line(result.name), ": ", to_text(result.verdict),
          exit_code(result) == kExitUndecided ? ", which fails when strict" : "", "\n");
  const auto add = [&](const char* heading, std::string_view line) {
    if (!line.empty()) {
      text += cat("  ", heading, one_line(line), "\n");
    }
  };
  for (const std::string_view line : split(result.message, '\n')) {
    add("", line);
  }
  for (const Metric& metric : result.metrics) {
    const bool headline = metric.name == metric::kTime || metric.name == metric::kPeakMemory;
    if (headline || (!metric.advice && metric.verdict != Verdict::kPass)) {
      add("", describe_metric(metric));
    }
  }
  const Metric* const time = result.find(metric::kTime);
  if (time != nullptr && time->verdict == Verdict::kRegressed && time->threshold &&
      time->ratio < 1 + *time->threshold) {
    add("note: ",
        "a confirmed slowdown of over half the threshold fails, so that the threshold "
        "itself is always caught");
  }
  if (!result.control.empty()) {
    add("control: ", cat(result.control, "; ", result.processes,
                         result.processes == 1 ? " process" : " processes"));
  }
  for (const std::string& line : result.cause) {
    add("cause: ", line);
  }
  for (const std::string& line : result.notes) {
    add("note: ", line);
  }
  add("time is advisory: ", result.advisory);
  if (result.verdict <= Verdict::kInconclusive) {
    add("reproduce: ", result.reproduce);
  }
  add(result.verdict == Verdict::kRegressed ? "accept: " : "record: ", result.record);
  return defuse(text);
}

std::string describe_run(const std::vector<CaseResult>& results) {
  std::vector<Row> rows{
      {"verdict", "baseline", "time", "change", "peak memory", "over twin", "case"}};
  std::string details;
  std::string listed;
  for (const CaseResult& result : results) {
    const Metric* const time = result.find(metric::kTime);
    rows.push_back({to_text(result.verdict), result.change, old_and_new(time),
                    change_and_interval(time), old_and_new(result.find(metric::kPeakMemory)),
                    old_and_new(result.find(metric::kOverhead)), result.name});
    if (needs_attention(result)) {
      details += "\n" + describe_case(result);
    }
    const auto list = [&](const char* heading, const std::string& why) {
      listed += one_line(cat(heading, result.name, why.empty() ? "" : ": ", why)) + "\n";
    };
    if (!result.advisory.empty()) {
      list("Time is advisory in ", result.advisory);
    }
    if (result.verdict == Verdict::kSkipped && !result.message.empty()) {
      list(exit_code(result) == kExitPassed ? "Skipped " : "Skipped, which fails when strict: ",
           result.message);
    }
    if (result.launch_bound) {
      list("Launch-bound, so that a slower kernel could go unseen: ", "");
    }
  }
  return defuse(format_table(rows) + details + "\n" + listed + describe_totals(results));
}

std::string describe_calibration(const std::vector<CaseResult>& results) {
  std::vector<Row> rows{
      {"false alarms", "inconclusive", "slowdown", "caught", "detectable", "case"}};
  std::string details;
  Calibration total;
  for (const CaseResult& result : results) {
    if (!result.calibration) {
      details += "\n" + describe_case(result);
      continue;
    }
    const Calibration& one = *result.calibration;
    rows.push_back({describe_rate(one.false_alarms, one.runs), cat(one.inconclusive, "/", one.runs),
                    format_change(1 + one.slowdown), describe_rate(one.caught, one.runs),
                    format_change(1 + one.detectable), result.name});
    total.runs += one.runs;
    total.false_alarms += one.false_alarms;
    total.inconclusive += one.inconclusive;
    total.caught += one.caught;
  }
  return cat(format_table(rows), details, "\nOver all cases, with 95% bounds: false alarms ",
             describe_rate(total.false_alarms, total.runs), ", inconclusive ",
             describe_rate(total.inconclusive, total.runs), ", caught ",
             describe_rate(total.caught, total.runs), "\n");
}

}  // namespace perfgate
