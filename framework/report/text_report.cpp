#include "report/text_report.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "io/system.h"
#include "io/table.h"
#include "io/text.h"
#include "judge/distributions.h"
#include "report/phrases.h"
#include "report/remark_text.h"

namespace perfgate {
namespace {

/// Such as "2.0 -> 1.0". Empty if that is unknown.
std::string describe_cores(const CaseResult& result) {
  const Metric* const cores = result.find(metric::kBusyCores);
  if (cores == nullptr) {
    return "";
  }
  const std::string before = format_fixed(cores->baseline.value_or(cores->current), 1);
  const std::string now = format_fixed(cores->current, 1);
  return before == now ? now : before + " -> " + now;
}

/// Without `values`, it has only the change.
std::string describe_metric(const Metric& metric, bool values) {
  std::vector<std::string> parts;
  if (values && metric.baseline) {
    parts.push_back("baseline " + format_value(metric.unit, *metric.baseline));
  }
  if (values) {
    parts.push_back("now " + describe_value(metric) +
                    (metric.gating() == Gating::kLeak ? " a step" : ""));
  }
  if (const std::string change = change_and_interval(&metric); !change.empty()) {
    parts.push_back(change);
  }
  std::string line = fmt::format("{} {}{}: {}", metric.name, to_text(metric.verdict),
                                 metric.shown_only ? " (shown only)" : "", join(parts, ", "));
  if (metric.threshold) {
    line += ", threshold " + format_percent(*metric.threshold);
  }
  if (metric.limit) {
    line += ", limit " + format_value(metric.unit, *metric.limit);
  }
  if (metric.verdict == Verdict::kInconclusive && metric.detectable) {
    line += "; could have detected " + format_change(1 + *metric.detectable);
  }
  return line;
}

/// Whether it is one of the ways to give the time of a step on the host.
bool is_step_time(const Metric& metric) {
  return metric.name == metric::kTime || metric.name == metric::kBackstop ||
         metric.name == metric::kMeanTime;
}

/// Of those, the one whose values are shown: the first with the worst verdict.
const Metric* choose_step_time(const CaseResult& result) {
  const Metric* chosen = result.find(metric::kTime);
  for (const Metric& metric : result.metrics) {
    if (chosen != nullptr && is_step_time(metric) && metric.fails() && !chosen->fails()) {
      chosen = &metric;
    }
  }
  return chosen;
}

std::string describe_calls(const CaseResult& result) {
  const Metric* const calls = result.find(metric::kCalls);
  if (calls == nullptr) {
    return "";
  }
  std::string text =
      fmt::format("watched {:.0f} calls; anything rarer may be missed", calls->current);
  const Metric* const mean = result.find(metric::kMeanTime);
  const Metric* const median = result.find(metric::kMedianCall);
  const Metric* const p99 = result.find(metric::kP99Call);
  const Metric* const worst = result.find(metric::kWorstCall);
  if (mean != nullptr && mean->fails() && median != nullptr && p99 != nullptr && worst != nullptr) {
    text += fmt::format(". Timed alone: median {}, p99 {}, worst {}", format_time(median->current),
                        format_time(p99->current), format_time(worst->current));
  }
  return text;
}

/// Which metric gave the case its verdict, by which rule, and against what limit.
std::string describe_decision(const CaseResult& result) {
  const Metric* const metric = result.find(result.decided_by);
  if (metric == nullptr || metric->rule == Judged::kByNoRule || !metric->fails_above) {
    return "";
  }
  const bool is_relative =
      metric->unit == Unit::kNanoseconds && metric->threshold && metric->baseline;
  const std::string limit = is_relative ? format_change(*metric->fails_above / *metric->baseline)
                                        : format_value(metric->unit, *metric->fails_above);
  if (metric->rule == Judged::kByAgreement) {
    return fmt::format("{}, by the agreement rule: it fails if every process is over {}",
                       metric->name, limit);
  }
  const bool is_under_threshold = metric->gating() == Gating::kClock && metric->fails() &&
                                  metric->ratio < 1 + metric->threshold.value_or(0);
  return fmt::format(
      "{}, by the interval rule: it fails once it is confirmed over {}{}", metric->name, limit,
      is_under_threshold
          ? ". That is half the threshold, so that the threshold itself is always caught"
          : "");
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
  const bool recorded = result.change == Change::kAdded || result.change == Change::kUpdated;
  return !recorded && outcome_name(result) != "measured" && result.verdict != Verdict::kPass &&
         result.verdict != Verdict::kSkipped;
}

std::string describe_rate(std::int64_t hits, std::int64_t runs) {
  const Bounds bounds = rate_bounds(hits, runs);
  return fmt::format("{}/{} [{}%, {}%]", hits, runs, format_fixed(bounds.low * 100, 1),
                     format_fixed(bounds.high * 100, 1));
}

/// Colours the first word of each line below the heading.
std::string colour_verdicts(const std::string& table, const std::vector<CaseResult>& results) {
  const std::vector<std::string_view> lines = split(table, '\n');
  std::string text = fmt::format("{}\n", lines.front());
  for (std::size_t index = 0; index < results.size(); ++index) {
    const CaseResult& result = results[index];
    const char* const good = counts_as_skipped(result) ? "33" : "32";
    const std::string word = outcome_name(result);
    text += fmt::format("\033[{}m{}\033[0m{}\n", exit_code(result) == kExitPassed ? good : "1;31",
                        word, lines[index + 1].substr(word.size()));
  }
  return text;
}

}  // namespace

std::string describe_case(const CaseResult& result) {
  std::string text =
      fmt::format("{}: {}{}\n", one_line(result.name), outcome_name(result),
                  exit_code(result) == kExitUndecided ? ", which fails when strict" : "");
  const auto add = [&](const char* heading, std::string_view line) {
    if (!line.empty()) {
      text += fmt::format("  {}{}\n", heading, one_line(line));
    }
  };
  for (const std::string_view line : split(result.message, '\n')) {
    add("", line);
  }
  const Metric* const step_time = choose_step_time(result);
  for (const Metric& metric : result.metrics) {
    const bool headline =
        metric.name == metric::kTime || metric.name == metric::kKernelTime ||
        metric.name == metric::kPeakMemory ||
        (kind_of(metric.name).optional_memory == &Memory::workspace_bytes && metric.current > 0);
    if (headline || (!metric.shown_only && metric.verdict != Verdict::kPass)) {
      add("",
          describe_metric(metric, !is_step_time(metric) || &metric == step_time || !metric.ratio));
    }
  }
  add("decided by: ", describe_decision(result));
  add("busy cores: ", describe_cores(result));
  add("calls: ", describe_calls(result));
  add("throughput: ", describe_throughput(result));
  if (result.control) {
    add("control: ", fmt::format("{}; {}{}", describe(*result.control), result.processes,
                                 result.processes == 1 ? " process" : " processes"));
  }
  for (const std::string& line : describe(result.cause)) {
    add("cause: ", line);
  }
  for (const std::string& line : describe(result.notes)) {
    add("note: ", line);
  }
  add("time is advisory: ", result.advisory);
  if (result.verdict <= Verdict::kInconclusive) {
    add("reproduce: ", result.reproduce);
  }
  add(result.verdict == Verdict::kRegressed ? "accept: " : "record: ", result.record);
  return defuse(text);
}

namespace {

/// What the table leaves out about the cases that get no paragraph. Each text comes once.
std::string list_notes(const std::vector<CaseResult>& results) {
  std::map<std::string, std::vector<const CaseResult*>> cases_by_text;
  for (const CaseResult& result : results) {
    if (needs_attention(result)) {
      continue;
    }
    for (const Remark& note : result.notes) {
      if (note.kind != Remark::kTwin && note.kind != Remark::kTwinIs) {  // Those have a column.
        cases_by_text[describe(note)].push_back(&result);
      }
    }
    if (result.has_control(Remark::kPairs)) {
      cases_by_text["decided by " + describe(*result.control)].push_back(&result);
    }
  }
  std::string lines;
  for (const auto& [text, cases] : cases_by_text) {
    const std::string more = cases.size() > 1 ? fmt::format(" and {} more", cases.size() - 1) : "";
    lines += one_line(fmt::format("Note on {}{}: {}", cases.front()->name, more, text)) + "\n";
  }
  return lines;
}

}  // namespace

std::string describe_run(const std::vector<CaseResult>& results, bool colour) {
  std::vector<Row> rows{
      {"verdict", "baseline", "time", "change", "peak memory", "over twin", "case"}};
  const bool with_throughput = any_has_throughput(results);
  const bool with_cores = std::ranges::any_of(results, [](const CaseResult& result) {
    const std::string cores = describe_cores(result);
    return !cores.empty() && cores != "1.0";
  });
  constexpr std::ptrdiff_t kAfterChange = 4;
  if (with_cores) {
    rows.back().insert(rows.back().begin() + kAfterChange, "busy cores");
  }
  if (with_throughput) {
    rows.back().insert(std::prev(rows.back().end()), "throughput");
  }
  std::string details;
  std::string listed = list_notes(results);
  for (const CaseResult& result : results) {
    const Metric* const time = headline_time(result);
    rows.push_back({outcome_name(result), to_text(result.change), old_and_new(time),
                    change_and_interval(time), old_and_new(result.find(metric::kPeakMemory)),
                    old_and_new(result.find(metric::kOverhead)), result.name});
    if (with_cores) {
      rows.back().insert(rows.back().begin() + kAfterChange, describe_cores(result));
    }
    if (with_throughput) {
      rows.back().insert(std::prev(rows.back().end()), describe_throughput(result));
    }
    if (needs_attention(result)) {
      details += "\n" + describe_case(result);
    }
    const auto list = [&](const char* heading, const std::string& why) {
      listed +=
          one_line(fmt::format("{}{}{}{}", heading, result.name, why.empty() ? "" : ": ", why)) +
          "\n";
    };
    if (!result.advisory.empty()) {
      list("Time is advisory in ", result.advisory);
    }
    if (result.verdict == Verdict::kSkipped && !result.message.empty()) {
      list(exit_code(result) == kExitPassed ? "Skipped " : "Skipped, which fails when strict: ",
           result.message);
    }
    if (result.launch_bound) {
      list("Launch-bound, with no kernel times: ", "a slower kernel could go unseen");
    }
  }
  const std::string table = format_table(rows);
  return defuse(fmt::format("{}{}\n{}{}\n",
                            colour && !results.empty() ? colour_verdicts(table, results) : table,
                            details, listed, describe_totals(results)));
}

std::string describe_calibration(const std::vector<CaseResult>& results) {
  std::vector<Row> rows{
      {"false alarms", "inconclusive", "slowdown", "caught", "let through", "detectable", "case"}};
  std::string details;
  Calibration total;
  for (const CaseResult& result : results) {
    if (!result.calibration) {
      details += "\n" + describe_case(result);
      continue;
    }
    const Calibration& one = *result.calibration;
    rows.push_back({describe_rate(one.false_alarms, one.runs),
                    fmt::format("{}/{}", one.inconclusive, one.runs),
                    format_change(1 + one.slowdown), describe_rate(one.caught, one.runs),
                    fmt::format("{}/{}", one.passed, one.runs), format_change(1 + one.detectable),
                    result.name});
    total.runs += one.runs;
    total.false_alarms += one.false_alarms;
    total.inconclusive += one.inconclusive;
    total.caught += one.caught;
    total.passed += one.passed;
  }
  return fmt::format(
      "{}{}\nOver all cases, with 95% bounds: false alarms {}, inconclusive {}, caught {}, let "
      "through {}\n",
      format_table(rows), details, describe_rate(total.false_alarms, total.runs),
      describe_rate(total.inconclusive, total.runs), describe_rate(total.caught, total.runs),
      describe_rate(total.passed, total.runs));
}

void print_summary(const std::vector<CaseResult>& results) {
  if (std::ranges::any_of(results,
                          [](const CaseResult& one) { return one.calibration.has_value(); })) {
    std::cout << describe_calibration(results);
  } else if (!results.empty()) {
    std::cout << describe_run(results, wants_colour(STDOUT_FILENO));
  }
}

}  // namespace perfgate
